"""Times the dry run of a large study against a bare Snakefile, and how the work grows with it."""

import argparse
import logging
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from planning_study import GENERATORS, fill_scene_results, write_study
from timing import report

from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.formats.job_names import TABLES
from objecttwin.formats.layout import Layout
from objecttwin.steps.planner import Planner
from objecttwin.workflow.batching import Batcher

DRY_RUN_TARGET = 3
MEMORY_TARGET_MB = 1000
# Time a scene, at ten times the scenes. Work that grew with their square would give 10.
GROWTH_TARGET = 1.5

BARE_SNAKEFILE = """
rule all:
    input: "tables"
rule freeze:
    output: "frozen/{scene}"
    shell: "true"
rule score:
    input: "frozen/{scene}"
    output: "scored/{scene}/{by}"
    shell: "true"
rule inventory:
    input: expand("frozen/{scene}", scene=SCENES)
    output: "inventory"
    shell: "true"
rule cell:
    input: expand("scored/{scene}/{by}", scene=SCENES, by=["scan", "{generator}"])
    output: "cells/{generator}"
    shell: "true"
rule tables:
    input: "inventory", expand("cells/{generator}", generator=GENERATORS)
    output: "tables"
    shell: "true"
"""
# A process's peak memory starts from its parent's, so a small one stands between.
METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stderr=subprocess.STDOUT)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


class Cost(NamedTuple):
    cpu_s: float  # not wall time, which other programs on the machine would add to
    peak_mb: float
    output: str

    def __str__(self) -> str:
        return f"{self.cpu_s:.1f} s, {self.peak_mb:.0f} MB"


def cost_of(*arguments: object, cwd: Path) -> Cost:
    """Of `python -m ARGUMENTS`, in a process of its own."""
    command = [sys.executable, "-m", *map(str, arguments)]
    run = subprocess.run(
        [sys.executable, "-c", METER, *command], cwd=cwd, capture_output=True, text=True
    )
    if run.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{run.stdout[-2000:]}")
    cpu_s, peak = map(float, run.stderr.split())
    return Cost(cpu_s, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, run.stdout)


def against_bare(study: Path, scenes: int) -> Iterator[bool]:
    """Compares the first dry run with that of a Snakefile that has a job for each scene."""
    folder = study.parent / "bare"
    folder.mkdir()
    names = f"SCENES, GENERATORS = range({scenes}), {GENERATORS}"
    (folder / "Snakefile").write_text(names + BARE_SNAKEFILE)
    bare = cost_of("snakemake", "-n", cwd=folder)
    flags = "--configfile", study, "--directory", study.parent / "dry"
    ours = cost_of("snakemake", "-n", *flags, cwd=WORKFLOW_ROOT)
    our_jobs, bare_jobs = (
        int(re.findall(r"total\s+(\d+)", one.output)[-1]) for one in (ours, bare)
    )
    print(f"dry run: ours, of {our_jobs:,} batches, {ours}; bare, of {bare_jobs:,} jobs, {bare}")
    yield report("against the bare one", ours.cpu_s / bare.cpu_s, DRY_RUN_TARGET, at_most=True)
    yield report(f"of {MEMORY_TARGET_MB} MB", ours.peak_mb / MEMORY_TARGET_MB, 1, at_most=True)


def stage_seconds(study: Path, scenes: int) -> dict[str, float]:
    layout = Layout(study.parent / "results")
    layout.root.mkdir()
    start = time.process_time()
    planner = Planner(study, layout)
    planner.plan(TABLES)
    seconds = {"planning": time.process_time() - start}
    fill_scene_results(planner)
    print(f"{scenes:,} scenes: planning {seconds['planning']:.1f} s", end="")
    batcher = Batcher(planner)
    for job in planner.plans.values():
        if "scene" not in job.task:
            batcher.named(job.name).write(layout)
            cost = cost_of("objecttwin.steps", ".", job.name, 1, cwd=layout.root)
            step = job.name.step
            seconds[step] = seconds.get(step, 0) + cost.cpu_s
            print(f"; {job.name} {cost}", end="", flush=True)
    print()
    return seconds


def measure(folder: Path, scenes: int) -> Iterator[bool]:
    counts = scenes // 10, scenes
    studies = [write_study(folder / str(count), count) for count in counts]
    yield from against_bare(studies[1], scenes)
    few, many = map(stage_seconds, studies, counts)
    for stage in many:
        growth = (many[stage] / counts[1]) / (few[stage] / counts[0])
        yield report(f"{stage}, time a scene", growth, GROWTH_TARGET, at_most=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=1500, help="growth is from a tenth of these")
    logging.disable(logging.INFO)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all([*measure(Path(scratch), parser.parse_args().scenes)]) else 1)
