"""Measures the memory and time of freezing one large scene, and exits 1 on a miss."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from render_scenes import HEIGHT, WIDTH
from rooms import DOMAIN, Cost, apart, cost_of, pieces, write_scenes
from timing import report

from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.steps.planner import Planner
from objecttwin.workflow.batching import Batcher

INSTANCES, INSTANCE_TRIANGLES, ROOM_TRIANGLES = 60, 25_000, 510_000
FRAME_COUNTS = (200, 2000, 20_000)
PEAK_TARGET_GB, TIME_TARGET = 1.5, 1.5


def write_captures(folder: Path) -> None:
    """One study for each of `FRAME_COUNTS`."""
    meshes = pieces(INSTANCES, INSTANCE_TRIANGLES, ROOM_TRIANGLES)
    write_scenes(folder, meshes, {str(count): count for count in FRAME_COUNTS})
    for count in FRAME_COUNTS:
        study = {"domains": {"room": DOMAIN | {"root": str(count)}}}
        (folder / f"{count}.yaml").write_text(json.dumps(study))
    triangles = sum(len(mesh.faces) for mesh in meshes)
    print(f"{triangles:,} triangles, {INSTANCES} instances, frames of {WIDTH}x{HEIGHT}")


def freeze(folder: Path, count: int) -> Cost:
    """Plans the job and runs it in a process of its own, as the workflow does, with no cache."""
    layout = Layout(folder / "results")
    shutil.rmtree(layout.root, ignore_errors=True)
    layout.root.mkdir()
    start_s = time.process_time()
    planner = Planner(folder / f"{count}.yaml", layout)
    batch = Batcher(planner).named(job_name("freeze", "room", str(count)))
    batch.write(layout)
    planning_s = time.process_time() - start_s
    command = [sys.executable, "-m", "objecttwin.steps", str(layout.root), batch.name, "1"]
    cost = cost_of(command)
    if len(SceneIndex(layout.frozen("room", str(count))).instances) != INSTANCES:
        raise SystemExit(f"not every instance was frozen from {count} frames")
    return cost._replace(cpu_s=planning_s + cost.cpu_s)


def measure(folder: Path, rounds: int) -> bool:
    apart(write_captures, folder)
    runs = [{count: freeze(folder, count) for count in FRAME_COUNTS} for _ in range(rounds)]
    seconds = {count: min(run[count].cpu_s for run in runs) for count in FRAME_COUNTS}
    met = []
    for count in FRAME_COUNTS:
        peak_gb = max(run[count].peak_gb for run in runs)
        met.append(peak_gb < PEAK_TARGET_GB)
        print(
            f"{count:,} frames: {seconds[count]:.1f} s of CPU, peak {peak_gb:.2f} GB "
            f"(under {PEAK_TARGET_GB}): {'ok' if met[-1] else 'MISSED'}"
        )
        if fewer := seconds.get(count // 10):
            name = f"time against {count // 10:,} frames"
            met.append(report(name, seconds[count] / fewer, TIME_TARGET, at_most=True))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="each time is the best of this many")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch), parser.parse_args().rounds) else 1)
