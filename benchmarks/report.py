"""The report of 2,000 objects and 5 generators: its first screen's size, and its CPU time.

Scoring 10,000 assets takes an hour, so one scene is run in full and the rest follows from it:

- scoring costs that scene's time an asset, less the first job's, which loads the kernels;
- every asset that gets a model is charged as if it got pictures too, which overstates them;
- the page, its data, the main table and the choice of objects are timed on 2,000 objects, whose
  rows are that scene's with noise. The scene's own report is added, for what does not grow.
"""

import json
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import numpy as np
import trimesh
from playwright.sync_api import sync_playwright
from render_scenes import bumpy_sphere
from rooms import DOMAIN, pieces, write_scenes
from timing import report

from objecttwin.formats.job_names import REPORT
from objecttwin.formats.layout import Layout
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Report, Statistics
from objecttwin.formats.tables.files import as_table, read_table, write_table
from objecttwin.jobs.job import Job
from objecttwin.jobs.records import read_record
from objecttwin.report.objects import MODELS_PER_PICTURE, Basis, to_model, to_picture, worst_first
from objecttwin.report.page import write_report
from objecttwin.report.paper.main_table import write_main_table
from objecttwin.report.results import Results
from objecttwin.stats.compute import all_statistics, ranking_statistics
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_job, tune_process

OBJECTS, SCENES, ASSET_TRIANGLES = 10, 200, 50_000
GENERATORS = {
    "a": (1, 1, 1),
    "b": (0.8, 1.2, 0.9),
    "c": (1.3, 0.8, 1),
    "d": (1, 1, 1.5),
    "e": (2, 1, 1),
}
SCORINGS = {"default": {}, "paper's": {"fitted": False, "surface": False}}
MOST_FIRST_SCREEN_MB = 2


def write_inputs(folder: Path) -> None:
    write_scenes(folder / "captures", pieces(OBJECTS, 5_000, 170_000), {"0": 40})
    ball = bumpy_sphere(ASSET_TRIANGLES).mesh
    colours = np.rint(127 + 127 * np.sin(9 * ball.vertices)).astype(np.uint8)
    for name, scales in GENERATORS.items():
        mesh = trimesh.Trimesh(ball.vertices * scales, ball.faces, vertex_colors=colours)
        (folder / name).mkdir()
        for instance in range(2, OBJECTS + 2):
            mesh.export(folder / name / f"{instance}.glb")


def run_one_scene(folder: Path, layout: Layout, scoring: dict) -> tuple[float, float, float]:
    """Gives the CPU seconds of scoring an asset, of its pictures and model, and of the page."""
    study = {
        "domains": {"d": DOMAIN | {"root": "captures"}},
        "generators": {name: {"assets": f"{name}/{{instance}}.glb"} for name in GENERATORS},
        "scoring": scoring,
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    layout.root.mkdir()
    planner, seconds = Planner(folder / "study.yaml", layout), defaultdict(list)
    planner.plan(REPORT)
    for name, plan in planner.plans.items():
        start_s = time.process_time()
        run_job(Job(layout, plan))
        if plan.task.get("generator") != "scan":
            seconds[name.step].append(time.process_time() - start_s)
    drawing_s = seconds["pictures"][0] / OBJECTS / len(GENERATORS)
    return fmean(seconds["score"][1:]) / OBJECTS, drawing_s, seconds["report"][0]


def enlarged(small: Layout, folder: Path) -> Results:
    shutil.copytree(small.tables, folder)
    rng, scenes, tables = np.random.default_rng(0), [str(n) for n in range(SCENES)], {}
    for name in ("instances", "views", "inventory"):
        rows = read_table(name, small.tables).to_pylist()
        tables[name] = [
            row | {key: scene for key in ("scene", "scene_group") if key in row}
            for scene in scenes
            for row in rows
        ]
    for row in tables["instances"]:
        for name in ("mask_iou", "fscore", "coverage"):
            if row["generator"] != "scan" and row[name]:
                row[name] *= rng.uniform(0.4, 1)
    instances = as_table("instances", tables["instances"])
    tables |= all_statistics(instances, Statistics())
    tables |= ranking_statistics(instances, Statistics(), Ranking())
    for name, rows in tables.items():
        write_table(name, rows, folder)
    ids = {row["instance"] for row in tables["inventory"]}
    facts = {
        "agreement": None,
        "tolerance_m": 0.05,
        "occlusion": "recorded",
        "crops": dict.fromkeys(ids, "frame 0, 200 px across, 0% hidden; accepted by the filter"),
        "extents_m": dict.fromkeys(ids, 1.0),
        "assets": {name: {one: f"{name}/{one}.glb" for one in ids} for name in GENERATORS},
    }
    summary = json.loads(small.summary.read_text())
    return Results(folder, summary, {}, [], {"d": dict.fromkeys(scenes, facts)})


def write_page(small: Layout, results: Results, folder: Path) -> float:
    """Gives its CPU seconds. Each pictured object borrows its original's pictures."""
    stems = {
        tuple(one[2:4]): one[4] for one in read_record(small.provenance("pictures"))["pictures"]
    }
    start_s, most = time.process_time(), Report().pictures
    basis = Basis.of(results.rows("ranking"))
    objects = worst_first(read_table("instances", results.folder).to_pylist(), basis, [], [])
    pictured = to_picture(objects, basis, [], most)
    drawn = (
        {(*one.place, by): stems[one.place[2], by] for one in own for by in ("scan", *GENERATORS)}
        for own in (pictured, to_model(objects, pictured, most))
    )
    (folder / "paper").mkdir(parents=True)
    write_main_table(folder / "paper", results)
    write_report(folder, results, *drawn)
    seconds = time.process_time() - start_s
    shutil.copytree(small.report / "pictures", folder / "pictures")
    return seconds


def loaded_mb(folder: Path, address: str) -> float:
    with sync_playwright() as driver:
        page, files = (
            driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            set(),
        )
        page.on(
            "request", lambda request: files.add(request.url.removeprefix(f"{folder.as_uri()}/"))
        )
        page.goto((folder / "index.html").as_uri() + address, wait_until="networkidle")
    return sum((folder / name).stat().st_size for name in files) / 1e6


def measure(folder: Path) -> bool:
    write_inputs(folder)
    n_assets, n_drawn = OBJECTS * SCENES * len(GENERATORS), MODELS_PER_PICTURE * Report().pictures
    met = []
    for n, (title, scoring) in enumerate(SCORINGS.items()):
        small, page = Layout(folder / f"small_{n}"), folder / f"report_{n}"
        scoring_s, drawing_s, page_s = run_one_scene(folder, small, scoring)
        page_s += write_page(small, enlarged(small, folder / f"tables_{n}"), page)
        print(f"{OBJECTS * SCENES:,} objects, {len(GENERATORS)} generators, the {title} scoring:")
        print(f"  scoring {n_assets * scoring_s:,.0f} s of CPU, from {scoring_s:.3f} s an asset")
        print(f"  pictures and models {n_drawn * drawing_s:.0f} s, from {drawing_s:.3f} s an asset")
        print(f"  page, data and figures {page_s:.1f} s")
        ratio = (n_drawn * drawing_s + page_s) / (n_assets * scoring_s)
        met.append(report("report against scoring", ratio, 1, at_most=True))
        first_mb = loaded_mb(page, "")
        met.append(first_mb < MOST_FIRST_SCREEN_MB)
        verdict = "ok" if met[-1] else "MISSED"
        print(f"  first screen {first_mb:.2f} MB (under {MOST_FIRST_SCREEN_MB}): {verdict}")
        print(f"  opened at the list of objects, {loaded_mb(page, '#objects'):.2f} MB")
    return all(met)


if __name__ == "__main__":
    tune_process()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch)) else 1)
