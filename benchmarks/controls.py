"""The pose controls' accuracy and cost, against their targets. Exits with 1 on a miss.

python benchmarks/controls.py [--only planted|cost] [--instances N] [--study STUDY]

With --study, it also runs the four searches on that study and prints every change. If the study
has the cell ycbv/sam3d, that cell's MaskIoU at `best_pose` is a target too.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from timing import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.planted import ANGULAR, Planted, dense_sofa
from support.tiny_study import read_rows, run_in_process

from objecttwin import load_mesh
from objecttwin.steps import planner
from objecttwin.study.loading import load_study
from objecttwin.study.model import Study

SEARCHES = ("hybrid", "one_view_fit", "best_pose", "best_stretch")
NEAR = 0.03


def judged(name: str, value: float, target: float, *, at_most: bool = False) -> bool:
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"  {name:<58}{value:6.3f} ({bound} {target:g}): {'ok' if met else 'MISSED'}", flush=True)
    return met


def wrong_yaws(count: int) -> list[bool]:
    recovered, fails_exact = [], []
    for seed in range(count):
        piece = Planted(seed, ANGULAR)
        correct_iou = piece.score(piece.mesh, piece.truth).mask_iou
        placed = piece.wrong_yaw()
        outcome = piece.run("hybrid", piece.mesh, placed)
        iou = piece.score(piece.mesh, outcome.world_from_asset).mask_iou
        recovered.append(iou >= correct_iou - NEAR)
        # From the true pose there is nothing to gain, so the gate must refuse.
        outcome = piece.run("hybrid", piece.mesh, dict.fromkeys(placed, piece.truth))
        fails_exact.append(
            outcome.verdict == "FAIL" and np.array_equal(outcome.world_from_asset, piece.truth)
        )
    return [
        judged("hybrid: share of wrong yaws brought within 0.03", np.mean(recovered), 0.9),
        judged("hybrid: share of FAILs that equal the anchor", np.mean(fails_exact), 1),
    ]


def decompositions(count: int) -> list[bool]:
    gaps: dict[str, list[float]] = {"tilted": [], "stretched": [], "other_shape": []}
    for seed in range(count):
        piece = Planted(seed)
        for error, found in gaps.items():
            scores = piece.decompose(getattr(piece, error)(), stretch=error != "tilted")
            last = scores["best_pose" if error == "tilted" else "best_stretch"]
            found.append(piece.scan_iou - last.mask_iou)
    for error, found in gaps.items():
        print(f"  {error}: gaps of {min(found):.3f} to {max(found):.3f}, mean {np.mean(found):.3f}")
    tilted, stretched, other = gaps.values()
    return [
        judged("tilted: largest gap after best_pose", max(tilted), NEAR, at_most=True),
        judged("stretched: largest gap after best_stretch", max(stretched), NEAR, at_most=True),
        judged("another shape: mean shape term", np.mean(other), 0.1),
    ]


def costs(folder: Path) -> list[bool]:
    """In CPU time on one thread. Each control loads the asset and scores it, as its job does."""
    piece, path = Planted(0, ANGULAR), folder / "asset.glb"
    dense = dense_sofa(piece.random)
    surface = trimesh.Trimesh(dense.vertices, dense.faces)
    surface.export(path)
    placed = piece.anchors(load_mesh(path))

    def control(name: str) -> None:
        mesh = load_mesh(path)
        placed[name] = piece.run(name, mesh, dict(placed)).world_from_asset
        piece.score(mesh, placed[name])

    work = {"anchor": lambda: piece.scorer.score(load_mesh(path), up="z")}
    work |= {name: lambda name=name: control(name) for name in SEARCHES}
    seconds = dict.fromkeys(work, np.inf)
    for name in [*work] * 3:
        start = time.process_time()
        work[name]()
        seconds[name] = min(seconds[name], time.process_time() - start)
    print(f"  {len(surface.faces):,} triangles:", *(f"{k} {s:.2f} s" for k, s in seconds.items()))
    both = seconds["best_pose"] + seconds["best_stretch"]
    return [
        report("hybrid", seconds["hybrid"] / seconds["anchor"], 10, at_most=True),
        report("the decomposition", both / seconds["anchor"], 30, at_most=True),
    ]


def real_study(file: Path, results: Path) -> list[bool]:
    searches = Study.model_validate({"domains": load_study(file).domains, "controls": [*SEARCHES]})
    planner.load_study = lambda path: load_study(path).model_copy(
        update={"controls": searches.controls}
    )
    run_in_process(file, results)
    where = {"measure": "mask_iou", "population": "conditional"}
    scores = {
        (row["domain"], row["generator"], row["endpoint"]): row["score"]
        for row in read_rows(results / "tables/scores.parquet", **where)
    }
    for row in read_rows(results / "tables/controls.parquet", measure="mask_iou", views="all"):
        key = row["domain"], row["generator"], row["endpoint"]
        if row["n_instances"]:
            interval = (
                "" if row["ci_low"] is None else f"[{row['ci_low']:+.3f}, {row['ci_high']:+.3f}]"
            )
            print(
                f"  {'/'.join(key):<40} n={row['n_instances']:<3} {scores[key]:.3f} "
                f"{row['change']:+.3f} {interval}"
            )
    for row in read_rows(results / "tables/control_gates.parquet"):
        print(f"  {row['domain']}/{row['generator']}: {row['n_pass']} of {row['n_instances']} PASS")
    best = scores.get(("ycbv", "sam3d", "best_pose"))
    return [] if best is None else [judged("ycbv/sam3d: MaskIoU at best_pose", best, 0.88)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("planted", "cost", "study"))
    parser.add_argument("--instances", type=int, default=50)
    parser.add_argument("--study", type=Path)
    asked, met = parser.parse_args(), []
    if asked.only == "study" and not asked.study:
        parser.error("give --study too")
    with TemporaryDirectory() as scratch:
        if asked.only in (None, "planted"):
            print(f"Planted errors, {asked.instances} instances each")
            met += wrong_yaws(asked.instances) + decompositions(asked.instances)
        if asked.only in (None, "cost"):
            print("Cost, against loading the asset and scoring it once at the anchor")
            met += costs(Path(scratch))
        if asked.only in (None, "study") and asked.study:
            print(f"{asked.study}: MaskIoU, and its change from the anchor")
            met += real_study(asked.study, Path(scratch))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
