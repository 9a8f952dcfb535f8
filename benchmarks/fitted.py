"""The endpoint `fitted`'s accuracy and cost, against its targets. Exits with 1 on a miss.

python benchmarks/fitted.py [--only rooms|real|cost|demo] [--rooms N] [--bop FOLDER]

The rooms are procedural, and not the demo's. With --bop, a data set whose images have world poses
and `mask_visib`, it also fits the true models to scans that are cut from the recorded depth.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
import yaml
from controls import judged
from rooms import cost_of
from timing import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fitting import (
    at_random,
    cut_from_depth,
    fitted,
    stretched,
    with_faces_doubled,
    without_undersides,
)
from support.planted import ANGULAR, Planted, dense_sofa
from support.tiny_study import run_in_process

from objecttwin import load_mesh
from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.measures.table import MEASURES
from objecttwin.protocol.reading import FrozenScene
from objecttwin.protocol.scoring import Scorer

FIRST_ROOM, NEAR = 200, 0.01
UP = np.array([0, 0, 1])


def spread(losses: list[float]) -> str:
    over = np.greater(losses, NEAR).sum()
    return (
        f"mean {np.mean(losses):.4f}, most {max(losses):.4f}, {over} of {len(losses)} over {NEAR}"
    )


def pieces_in(folder: Path, count: int):
    """Yields each piece's domain, its scorer, its true mesh, and that mesh in the room."""
    write_demo_data(folder / "demo", scenes=count, first=FIRST_ROOM)
    study = folder / "config/study.yaml"
    study.parent.mkdir()
    study.write_text(DEMO_STUDY.read_text())
    run_in_process(study, folder / "results", "inventory")
    for domain in DOMAINS:
        for number in range(FIRST_ROOM, FIRST_ROOM + count):
            index = SceneIndex(folder / f"results/frozen/{domain}/room_{number + 1}")
            pieces = demo_room(domain, number)[0].pieces
            for name, scorer in FrozenScene(index, groups=["surface"]).items():
                yield domain, scorer, pieces[name].shape.mesh(), pieces[name].placed().mesh()


def rooms(folder: Path, count: int) -> list[bool]:
    """With exact depth, the loss is against the scan. In noise, it is against the true pose."""
    random, losses, wins = np.random.default_rng(FIRST_ROOM), defaultdict(list), defaultdict(list)
    for domain, scorer, mesh, in_room in pieces_in(folder, count):
        plain = Scorer(scorer.instance, "recorded")
        reference = plain.score_placed(plain.scan if domain == "clean" else in_room, [np.eye(4)])[0]
        if domain == "clean":
            at_truth = plain.score_placed(in_room, [np.eye(4)])[0]
            losses[domain, "at its true pose"].append(reference.mask_iou - at_truth.mask_iou)
        perfect = fitted(scorer, at_random(mesh, random))
        losses[domain, "turned"].append(reference.mask_iou - perfect.mask_iou)
        for name, same in (
            ("no undersides", without_undersides(mesh, UP)),
            ("faces doubled", with_faces_doubled(mesh)),
        ):
            score = fitted(plain, at_random(same, random))
            losses[domain, name].append(reference.mask_iou - score.mask_iou)
        wrong = fitted(scorer, at_random(stretched(mesh, random.integers(3)), random))
        for name in ("mask_iou", "fscore", "fine_fscore", "chamfer_m"):
            wins[domain, name].append(
                MEASURES[name].lead(wrong.measures[name], perfect.measures[name])
            )
    met = []
    for (domain, name), found in losses.items():
        print(f"  {domain}, {name}: {spread(found)}")
        met.append(judged("  mean MaskIoU lost", np.mean(found), NEAR, at_most=True))
    for (domain, name), leads in wins.items():
        won = np.greater(leads, 0)
        print(
            f"  {domain}: a 10% stretch wins by {name} on {won.sum()}, by at most {max(leads):.4f}"
        )
    won = np.greater([lead for domain in DOMAINS for lead in wins[domain, "mask_iou"]], 0)
    return [*met, judged("share on which it wins by MaskIoU", won.mean(), 0.02, at_most=True)]


def real(root: Path) -> list[bool]:
    random, met = np.random.default_rng(0), []
    for scene in sorted(path.name for path in (root / "test").iterdir()):
        scores = np.array(
            [
                (
                    scorer.score_placed(model, [truth])[0].mask_iou,
                    fitted(scorer, at_random(model, random)).mask_iou,
                )
                for image in range(3)
                for scorer, model, truth in cut_from_depth(root, scene, image)
            ]
        )
        at_truth, at_fitted = scores.mean(axis=0)
        print(f"  {scene}: {at_truth:.3f} at the true pose, {at_fitted:.3f} at fitted")
        print(f"    loss: {spread(list(scores[:, 0] - scores[:, 1]))}")
        met.append(judged("  mean MaskIoU lost", at_truth - at_fitted, NEAR, at_most=True))
    return met


def cost(folder: Path) -> list[bool]:
    """In CPU time on one thread. Each loads the asset, and starts from a scorer that is new."""
    piece, path = Planted(1, ANGULAR), folder / "asset.glb"
    dense = dense_sofa(piece.random)
    trimesh.Trimesh(dense.vertices, dense.faces).export(path)

    def anchored() -> None:
        Scorer(piece.instance, "recorded").score(load_mesh(path), up="z")

    at_anchor = piece.scorer.score(dense, up="z")

    def with_measures() -> None:
        Scorer(piece.instance, "recorded", ["surface"]).score_fitted(load_mesh(path), at_anchor)

    seconds = dict.fromkeys((anchored, with_measures), np.inf)
    for work in [*seconds] * 5:
        start = time.process_time()
        work()
        seconds[work] = min(seconds[work], time.process_time() - start)
    unit_s, fitted_s = seconds.values()
    print(f"  {len(dense.faces):,} triangles: anchor {unit_s:.3f} s, fitted {fitted_s:.3f} s")
    return [report("fitted with its surface measures", fitted_s / unit_s, 15, at_most=True)]


def demo(folder: Path) -> list[bool]:
    """The whole command, with its kernels compiled, against itself with both turned off."""
    seconds = {}
    for name, scoring in (("off", {"fitted": False, "surface": False}), ("on", {})):
        (folder / name / "demo").mkdir(parents=True)
        start = time.perf_counter()
        write_demo_data(folder / name / "demo")
        study = folder / name / "demo/study.yaml"
        study.write_text(
            yaml.safe_dump(yaml.safe_load(DEMO_STUDY.read_text()) | {"scoring": scoring})
        )
        results = ["--results", str(folder / name / "results")]
        cost_of([sys.executable, "-m", "objecttwin", "run", str(study), *results])
        seconds[name] = time.perf_counter() - start
    print(f"  {seconds['on']:.0f} s, against {seconds['off']:.0f} s with both off")
    return [report("the demo", seconds["on"] / seconds["off"], 1.5, at_most=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("rooms", "real", "cost", "demo"))
    parser.add_argument("--rooms", type=int, default=10, help="in each of the two domains")
    parser.add_argument("--bop", type=Path)
    asked, met = parser.parse_args(), []
    if asked.only == "real" and not asked.bop:
        parser.error("give --bop too")
    with TemporaryDirectory() as scratch:
        parts = {
            "rooms": lambda: rooms(Path(scratch), asked.rooms),
            "real": lambda: real(asked.bop) if asked.bop else [],
            "cost": lambda: cost(Path(scratch)),
            "demo": lambda: demo(Path(scratch)),
        }
        for name in [asked.only] if asked.only else parts:
            print(name)
            met += parts[name]()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
