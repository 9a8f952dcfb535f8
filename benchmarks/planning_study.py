"""A study of many scenes, which are all links to one, and stand-in results for them."""

import json
import sys
from pathlib import Path

from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import begin, finish
from objecttwin.jobs.records import read_record, write_record
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_job

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.tiny_study import chair, frames_domain, posed, ring, write_asset, write_scene

GENERATORS = ["one", "two", "three"]
INSTANCES, FRAMES = 20, 20
_FIRST = "scene_00000"


def write_study(folder: Path, scenes: int) -> Path:
    chairs = {
        f"chair_{n}": posed(chair(), n, (0.4 * (n % 5 - 2), 0.4 * (n // 5 - 1.5), 0), scale=0.45)
        for n in range(INSTANCES)
    }
    write_scene(folder / "captures" / _FIRST, chairs, ring(FRAMES))
    for number, generator in enumerate(GENERATORS):
        for instance in chairs:
            write_asset(folder / generator / _FIRST / f"{instance}.glb", chair(0.2 + number / 10))
    for part in ("captures", *GENERATORS):
        for number in range(1, scenes):
            (folder / part / f"scene_{number:05}").symlink_to(_FIRST)
    generators = {name: {"assets": f"{name}/{{scene}}/{{instance}}.glb"} for name in GENERATORS}
    study = folder / "study.yaml"
    study.write_text(json.dumps({"domains": {"rooms": frames_domain()}, "generators": generators}))
    return study


def fill_scene_results(planner: Planner) -> None:
    """Freezes and scores the first scene, and copies its records to the others."""
    layout, records = planner.layout, {}
    for job in planner.plans.values():
        if not (scene := job.task.get("scene")):
            continue
        if scene == _FIRST:
            run_job(Job(layout, job))
            record = read_record(layout.provenance(job.name))
            del record["seal"]
            records[job.name] = json.dumps(record)
            continue
        if not (frozen := layout.frozen(job.task["domain"], scene)).exists():
            frozen.symlink_to(_FIRST)
        copy = records[job.name.replace(scene, _FIRST)].replace(_FIRST, scene)
        write_record(layout.provenance(job.name), json.loads(copy))
        finish(layout, job, begin(layout, job), [])
