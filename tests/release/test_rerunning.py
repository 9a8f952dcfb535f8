"""Running again in what the release stored. Later code has other keys, and so computes anew."""

import shutil
from pathlib import Path

import numpy as np
from release.kept import file_bytes, file_losses, launch, losses, objecttwin, read, snakemake

# Rounding can move one of the points that scenes are aligned by: see docs/scene-bench.md.
BENCH_TOLERANCE = 0.002
FROM_FROZEN = """\
domains:
  room: {format: frozen, root: results/frozen/room}
generators:
  listed: {assets: listed/meshes.csv}
"""


def arrays(path):
    with np.load(path) as content:
        return {name: content[name].astype(float).ravel().tolist() for name in content}


def frozen_losses(old, new, **limit):
    """File digests are left out, since they show a last bit; the arrays are compared instead."""
    found = []
    for folder in sorted(old.glob("frozen/room/*")):
        place = folder.relative_to(old)
        for name, digests in {"scene.json": "files", "study.json": "scene_sha256"}.items():
            record = read(folder / name)
            del record[digests]
            found += losses(record, read(new / place / name), str(place / name), **limit)
        for name in (path.relative_to(old) for path in folder.glob("*/*.npz")):
            found += losses(arrays(old / name), arrays(new / name), str(name), **limit)
    return found


def summary_losses(old, new):
    summary = read(old / "summary.json")
    if frozen_losses(old, new, tolerance=0):
        del summary["frozen_sha256"]  # this machine's last bits differ
    return losses(summary, read(new / "summary.json"), "summary.json")


def bought(results):
    return {path.parent.name: path.read_bytes() for path in results.glob("store/paid/**/result.*")}


def test_the_study_gives_the_stored_values_and_makes_no_mesh_again(copy, stored, requests):
    old, new = stored / "results", copy / "results"
    (new / "summary.json").unlink()
    launch("run", "study.yaml", "--sensitivity", "--fail-above", 0.99, "--cores", 2)
    assert requests == []
    assert bought(new) == bought(old)
    assert Path("calls.txt").read_text() == (stored / "calls.txt").read_text()
    for folder in ("assets", "completed"):
        assert file_bytes(old / folder).items() <= file_bytes(new / folder).items()
    tables = "tables/*", "cells/*/*/*", "sensitivity/*", "inputs/**/*.csv"
    assert file_losses(old, new, *tables) == []
    assert frozen_losses(old, new) == []
    assert summary_losses(old, new) == []
    for folder in ("inputs", "report/figures", "report/tables", "twin"):
        assert file_bytes(old / folder).keys() <= file_bytes(new / folder).keys()
    assert (new / "report/index.html").is_file()
    objecttwin("audit", "results", "--lock", "room.lock.json", "--compare", old)
    objecttwin("export", "results", "--best", "--out", "again")
    assert file_losses(old / "twin/best", "again", "*.csv") == []

    # Forcing its rule is what does run the program again. Here it is cheap: the store is current.
    flags = "--cell", "room/local", "--forcerun", "generate_scene", "--fail-above", 0.01
    launch("run", "study.yaml", *flags, "-c1", status=3)
    assert requests == []
    assert Path("calls.txt").read_text() == 2 * (stored / "calls.txt").read_text()


def test_a_lost_store_is_refilled_from_the_results(copy, stored, requests):
    shutil.rmtree("results/store")
    launch("run", "study.yaml", "--until", "order_from_services", "-c1")
    assert requests == []
    assert bought(copy / "results") == bought(stored / "results")


def test_snakemake_scores_a_cell_from_the_frozen_scenes_alone(copy, stored):
    shutil.rmtree("captures")
    Path("frozen.yaml").write_text(FROM_FROZEN)
    config = "--config", "results=laptop", "store=cache", "rebuy=changed,unknown,failed"
    snakemake("--configfile", "frozen.yaml", *config, "--", "laptop/cells/room/listed/gaps.parquet")
    assert file_bytes("cache")
    for table in ("instances", "views", "gaps"):
        name = f"cells/room/listed/{table}.parquet"
        rows = [row for row in read(stored / "results" / name) if row["endpoint"] != "best_pose"]
        assert losses(rows, read(f"laptop/{name}"), name) == []


def test_the_scene_benchmark_gives_the_stored_values(copy, stored):
    old, new = stored / "scene_results", copy / "scene_results"
    (new / "results_summary.json").unlink()
    launch(
        *("scene-bench", "--data_root", "scene_data", "--track_manifest", "track.jsonl"),
        *("--models", "careful", "hasty", "--metrics", "geometry", "photometric_loss"),
        *("--protocol", "protocol.json", "--check_sha256", "--cores", 1),
    )
    files = "results_*", "samples/*/*/run_config.json", "samples/*/*/reports/final_report.json"
    assert file_losses(old, new, *files, tolerance=BENCH_TOLERANCE) == []
    assert file_bytes(old / "samples").keys() <= file_bytes(new / "samples").keys()
    assert (new / "report/index.html").is_file()
    objecttwin("audit", "scene_results")


def test_the_scene_benchmarks_defaults_stay(copy, stored):
    shutil.rmtree("scene_data/careful/moving")
    launch(
        *("scene-bench", "--data_root", "scene_data", "--models", "careful"),
        *("--metrics", "scene_iou_aabb", "--out_root", "scores", "--allow_partial"),
        *("--store", "scene_results/store", "-c1"),
    )
    settings = read(stored / "scene_results/results_summary.json")["settings"]
    del settings["renderer"]  # none is needed for geometry
    expected = {"settings": settings | {"resolution": 512, "frames": 8}, "complete": False}
    assert losses(expected, read("scores/results_summary.json")) == []
