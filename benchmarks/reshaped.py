"""The control `reshaped`'s accuracy and cost, against its targets. Exits with 1 on a miss.

python benchmarks/reshaped.py [--only rooms|cost] [--rooms N] [--made FOLDER]

The rooms are procedural, and not those that it was tuned on. --made takes them from a folder that
has the demo's `demo/assets` and `results/frozen`.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import trimesh
from controls import judged
from timing import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planted import ANGULAR, Planted, dense_sofa
from support.reshaping import asymmetry_m, chamfer_m, intrusion, warping_m
from support.tiny_study import run_in_process

from objecttwin import load_mesh
from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.controls.cases import make_case
from objecttwin.controls.interface import Context
from objecttwin.controls.reshaped import Reshaped, fit
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.simplifying import simplified
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.reading import FrozenScene
from objecttwin.protocol.scoring import Scorer

FIRST_ROOM = 124
TRUE, LOOKALIKE = "true_mesh", "other_proportions"


class Tried:
    """An asset at `fitted` and at `reshaped`, with the CPU time of each part on one thread."""

    def __init__(self, instance, path: Path, up: str = "y") -> None:
        self.unit_s = np.inf
        for _ in range(2):
            start = time.process_time()
            at_anchor = Scorer(instance, "recorded").score(load_mesh(path), up)
            self.unit_s = min(self.unit_s, time.process_time() - start)
        self.asset = load_mesh(path)
        self.fitted = Scorer(instance, "recorded").score_fitted(self.asset, at_anchor)
        placed = {"anchor": at_anchor.world_from_asset, "fitted": self.fitted.world_from_asset}
        start = time.process_time()
        surface = Appearance(load_mesh(path))
        self.pose = pose = fit(
            make_case(instance, surface, placed, False)[0], Reshaped(), Context()
        )
        mesh = (pose.deformation.applied(surface) if pose.deformation else surface).mesh
        scorer = Scorer(instance, "recorded", ["surface"])
        (self.reshaped,) = scorer.score_placed(mesh, [pose.world_from_asset])
        self.seconds = time.process_time() - start
        self.before = self.asset.transformed(self.fitted.world_from_asset)
        self.after = mesh.transformed(pose.world_from_asset)


def make_rooms(folder: Path, count: int) -> Path:
    write_demo_data(folder / "demo", scenes=count, first=FIRST_ROOM)
    study = folder / "config/study.yaml"
    study.parent.mkdir()
    study.write_text(DEMO_STUDY.read_text())
    run_in_process(study, folder / "results", "inventory")
    return folder


def figures_of(instance, path: Path, truth: Mesh) -> dict:
    one = Tried(instance, path)
    stored = one.pose.deformation.as_text() if one.pose.deformation else ""
    return {
        "iou": [score.measures["novel_mask_iou"] for score in (one.fitted, one.reshaped)],
        "chamfer_m": [chamfer_m(mesh, truth) for mesh in (one.before, one.after)],
        "intrusion": [intrusion(instance, mesh) for mesh in (one.before, one.after)],
        "warping_m": warping_m(one.asset, one.after),
        "asymmetry_m": asymmetry_m(one.asset, one.after),
        "seconds": [one.unit_s, one.seconds],
        "kind": one.pose.evidence["kind"],
        "bytes": len(stored),
    }


def described(name: str, found: list[dict]) -> dict:
    """Prints a group's figures, and gives the means of those that are before and after."""
    pairs = ("iou", "chamfer_m", "intrusion", "seconds")
    means = {key: np.mean([one[key] for one in found], axis=0) for key in pairs}
    print(f"  {name}: {len(found)} objects, {dict(Counter(one['kind'] for one in found))}")
    for key in pairs[:3]:
        changes = [one[key][1] - one[key][0] for one in found]
        spread = f"changes from {min(changes):+.3f} to {max(changes):+.3f}"
        print(f"    {key}: {means[key][0]:.4f} at fitted, {means[key][1]:.4f} reshaped; {spread}")
    for key in ("warping_m", "asymmetry_m"):
        values = np.array([one[key] for one in found if one[key] is not None])
        kept = (values < 1e-3).sum()
        print(f"    {key}: {kept} of {len(values)} under 1 mm, most {max(values):.4f}")
    print(f"    stored: at most {max(one['bytes'] for one in found):,} bytes")
    return means


def rooms(folder: Path, count: int) -> list[bool]:
    met = []
    for domain in DOMAINS:
        found = defaultdict(list)
        for number in range(FIRST_ROOM, FIRST_ROOM + count):
            scene, pieces = f"{domain}/room_{number + 1}", demo_room(domain, number)[0].pieces
            for name, scorer in FrozenScene(SceneIndex(folder / "results/frozen" / scene)).items():
                paths = {
                    by: folder / f"demo/assets/{by}/{scene}/{name}.glb" for by in (TRUE, LOOKALIKE)
                }
                if paths[LOOKALIKE].exists() and len(scorer.instance.scoring_views) > 1:
                    for by, path in paths.items():
                        found[by].append(
                            figures_of(scorer.instance, path, pieces[name].placed().mesh())
                        )
        true, like = (described(f"{domain}, {by}", found[by]) for by in (TRUE, LOOKALIKE))
        behind, lost = true["iou"].max() - like["iou"][1], true["iou"][0] - true["iou"][1]
        (unit_s, seconds), (before_m, after_m) = like["seconds"], like["chamfer_m"]
        met += [
            judged(
                "  lookalikes' novel MaskIoU behind the true mesh's", behind, 0.05, at_most=True
            ),
            judged("  their Chamfer, beside fitted's", after_m / before_m, 0.5, at_most=True),
            judged("  novel MaskIoU that the true mesh loses", lost, 0.01, at_most=True),
            report(
                f"their {seconds:.3f} s, beside one anchor's", seconds / unit_s, 40, at_most=True
            ),
        ]
    return met


def cost(folder: Path) -> list[bool]:
    """A sofa of other proportions, at several sizes of file."""
    piece, path, met = Planted(1, ANGULAR), folder / "asset.glb", []
    dense = dense_sofa(piece.random)
    for mesh in (simplified(dense, 40), simplified(dense, 110), dense):
        trimesh.Trimesh(mesh.vertices, mesh.faces).export(path)
        tries = [Tried(piece.instance, path, "z") for _ in range(3)]
        unit_s, seconds = np.min([(one.unit_s, one.seconds) for one in tries], axis=0)
        before, after = (
            one.measures["novel_mask_iou"] for one in (tries[0].fitted, tries[0].reshaped)
        )
        print(
            f"  {len(mesh.faces):,} triangles: anchor {unit_s:.3f} s, reshaped {seconds:.3f} s; "
            f"novel MaskIoU from {before:.3f} to {after:.3f}"
        )
        met.append(report("reshaped with its surface measures", seconds / unit_s, 40, at_most=True))
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("rooms", "cost"))
    parser.add_argument("--rooms", type=int, default=12, help="in each of the two domains")
    parser.add_argument("--made", type=Path)
    asked, met = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        parts = {
            "cost": lambda: cost(Path(scratch)),
            "rooms": lambda: rooms(
                asked.made or make_rooms(Path(scratch), asked.rooms), asked.rooms
            ),
        }
        for name in [asked.only] if asked.only else parts:
            print(name)
            met += parts[name]()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
