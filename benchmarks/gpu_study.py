"""A cold study of the published size with `fitted`, by the clock: on a GPU, and on the cores."""

import json
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from gpu_views import verdict
from rooms import apart, cost_of
from study import GENERATORS, STUDIES, write_inputs
from timing import report

CORES, TARGETS = 16, {"cuda": 3, "nvdiffrast": 1}  # times the speed of so many cores
SCORING = {"fitted": True, "surface": False}


def run(folder: Path, study: str, renderer: str, cores: int, threads: int | None = None) -> float:
    """Gives the seconds that `objecttwin run` takes. Its results are in `folder / renderer`."""
    content = json.loads((folder / f"{study}.yaml").read_text())
    file, results = folder / f"{renderer}.yaml", folder / renderer
    file.write_text(json.dumps(content | {"renderer": renderer, "scoring": SCORING}))
    shutil.rmtree(results, ignore_errors=True)
    command = [sys.executable, "-m", "objecttwin", "run", str(file), "--results", str(results)]
    command += ["--cores", str(cores)]
    command += ["--set-threads", f"score_scene={threads}"] if threads else []
    start_s = time.perf_counter()
    cost_of(command)
    return time.perf_counter() - start_s


def tables(results: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (results / "tables").glob("*.parquet")}


def race(folder: Path, backends: Sequence[str], cores: int, rounds: int) -> Iterator[bool]:
    """Yields whether each claim holds."""
    apart(partial(write_inputs, studies=["few", "published"]), folder)
    for renderer in ("cpu", *backends):
        run(folder, "few", renderer, cores)  # which compiles the kernels
    # By itself, a study this small keeps only a core for each domain and generator busy.
    threads = max(cores // (len(STUDIES["published"]) * len(GENERATORS)), 2)
    peers = {"cpu": ("cpu", cores), f"cpu, {threads} threads a job": ("cpu", cores, threads)}
    runs = peers | {backend: (backend, cores) for backend in backends}
    turns = [{name: run(folder, "published", *runs[name]) for name in runs} for _ in range(rounds)]
    seconds = {name: min(turn[name] for turn in turns) for name in runs}
    print(f"A study of the published size with fitted, cold, on {cores} cores:")
    for name, taken in seconds.items():
        print(f"  {name:<28}{taken:9.1f} s")
    peer_s = min(seconds[name] for name in peers)
    if cores < CORES:
        print(f"NOT MEASURED: the study's targets, which are against {CORES} cores.")
    else:
        for name in backends:
            yield report(f"{name} against the faster", peer_s / seconds[name], TARGETS[name])
    if "cuda" in backends:
        on_cpu = tables(folder / "cpu")
        yield verdict("cuda's tables are the CPU's", on_cpu and tables(folder / "cuda") == on_cpu)
