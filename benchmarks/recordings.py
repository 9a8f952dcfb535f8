"""Freezes a recording in each format, and one ten times as long, and exits 1 if memory grows."""

import argparse
import json
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from recording_files import FORMS, OBJECTS
from rooms import Cost, apart, cost_of
from timing import report

from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.steps.planner import Planner
from objecttwin.workflow.batching import Batcher

# Both are over `max_frames`. The longer one's depth alone, if loaded, would miss the target.
FRAME_COUNTS = (480, 4800)
TARGET = 1.5


def write(form: str, folder: Path) -> None:
    for count in FRAME_COUNTS:
        domain = FORMS[form](folder / str(count), count)
        (folder / f"{count}.yaml").write_text(json.dumps({"domains": {"d": domain}}, default=str))


def freeze(folder: Path, count: int) -> Cost:
    """Runs the job in a process of its own, as the workflow does, with no cache."""
    layout = Layout(folder / f"results_{count}")
    layout.root.mkdir()
    planner = Planner(folder / f"{count}.yaml", layout)
    (scene,) = planner.scenes("d").used
    batch = Batcher(planner).named(job_name("freeze", "d", scene))
    batch.write(layout)
    cost = cost_of([sys.executable, "-m", "objecttwin.steps", str(layout.root), batch.name, "1"])
    if len(SceneIndex(layout.frozen("d", scene)).instances) != len(OBJECTS):
        raise SystemExit(f"not every instance was frozen from {count} frames")
    return cost


def measure(form: str, folder: Path) -> bool:
    folder.mkdir()
    apart(partial(write, form), folder)
    short, long = (freeze(folder, count) for count in FRAME_COUNTS)
    shutil.rmtree(folder)
    for count, cost in zip(FRAME_COUNTS, (short, long), strict=True):
        print(f"{form}, {count:,} frames: {cost.peak_gb * 1000:.0f} MB, {cost.cpu_s:.1f} s of CPU")
    return report("peak memory", long.peak_gb / short.peak_gb, TARGET, at_most=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=[*FORMS])
    with tempfile.TemporaryDirectory() as scratch:
        met = [measure(form, Path(scratch) / form) for form in parser.parse_args().forms]
        sys.exit(0 if all(met) else 1)
