"""Aligning and matching a method's scene, against the targets. Exits with 1 on a miss.

python benchmarks/scenes.py [--only cost|CASE ...] [--rooms N] [--frozen FOLDER]

The rooms are procedural, and not the demo's. --frozen names the `frozen/` folder of a run on rooms
that `write_demo_data` wrote, and saves making them.
"""

import argparse
import resource
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from controls import judged
from timing import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.method_scenes import CASES, Written, lookalike, scene_of, split, thing
from support.tiny_study import run_in_process

from objecttwin.assets.scenes.interface import Stated, Unaligned
from objecttwin.assets.scenes.solving import solve
from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.transforms import affine
from objecttwin.protocol.fitting.fit import fit
from objecttwin.protocol.fitting.sighting import Sighting
from objecttwin.protocol.scoring import Scorer
from objecttwin.protocol.stored import StoredInstances

FIRST_ROOM, NEAR, OBJECTS = 300, 0.02, 30
# The mean error of the vertices up to which a scene is aligned: of true meshes, and of lookalikes.
TRUE_M, ALIKE_M = 0.05, 0.25


def freeze_rooms(folder: Path, count: int) -> Path:
    write_demo_data(folder / "demo", scenes=-(-count // len(DOMAINS)), first=FIRST_ROOM)
    study = folder / "config/study.yaml"
    study.parent.mkdir()
    study.write_text(DEMO_STUDY.read_text())
    run_in_process(study, folder / "results", "inventory")
    return folder / "results/frozen"


def rooms_in(frozen: Path, count: int):
    """Yields each room's number, its truth and its instances, from the domains in turn."""
    numbers = sorted(int(path.name[5:]) for path in (frozen / DOMAINS[0]).glob("room_*"))
    for at, (number, domain) in enumerate([(n, d) for n in numbers for d in DOMAINS][:count]):
        index = SceneIndex(frozen / domain / f"room_{number}")
        stored = StoredInstances(index)
        yield at, demo_room(domain, number - 1)[0], [stored.read(one) for one in index.instances]


def gains(scene: Written, solution, room, instances) -> list[float]:
    """Each true mesh's MaskIoU once aligned and matched, less that of its true pose."""
    found = []
    for instance in instances:
        if any(match.instance == instance.id for match in solution.matches):
            scorer, truth = Scorer(instance, "recorded"), room.pieces[instance.id].placed().mesh()
            (best,) = scorer.score_placed(truth, [np.eye(4)])
            given = scene.mesh_of(solution, instance.id)
            (score,) = scorer.score_placed(given, [solution.world_from_scene])
            found.append(score.mask_iou - best.mask_iou)
    return found


def accuracy(frozen: Path, count: int, case: str) -> list[bool]:
    """A room is right if it is aligned, and its objects, floor and invention are all told."""
    is_true, right, refused, doubted = case != "lookalikes", 0, 0, 0
    errors_m, unflagged_m, gained = [], [], []
    for at, room, instances in rooms_in(frozen, count):
        scene = scene_of(room, instances, np.random.default_rng([at, CASES.index(case)]), case)
        try:
            solution = solve(scene.parts, instances, Stated())
        except Unaligned:
            refused += 1
            continue
        errors_m.append(scene.error_m(solution))
        is_aligned = errors_m[-1] < (TRUE_M if is_true else ALIKE_M)
        right += is_aligned and not scene.mistakes(solution)
        doubted += solution.doubt is not None
        if not (is_aligned or solution.doubt):
            unflagged_m.append(errors_m[-1])
        if is_aligned and is_true:
            gained.append(gains(scene, solution, room, instances))
    total = len(errors_m) + refused
    print(f"  {right} of {total} wholly right; {refused} refused; {doubted} with a doubt")
    print(f"  median error {np.median(errors_m):.4f} m")
    print(f"  misaligned with no doubt, by so many metres: {np.sort(unflagged_m).round(2)}")
    if is_true:
        signed = np.concatenate(gained)
        each = np.abs(signed)
        over = f"of {len(each)} objects, over {NEAR}: {np.sort(signed[each > NEAR]).round(3)}"
        print(f"  MaskIoU off the truth: mean {each.mean():.4f}, most {each.max():.4f}, {over}")
    if case != "true":
        return []
    return [
        judged("share wholly right", right / total, 0.95),
        judged("most MaskIoU off the truth", each.max(), NEAR, at_most=True),
    ]


def other_rooms(frozen: Path, count: int) -> list[bool]:
    """Gives each room the scene of the one before it. Half are of the same use."""
    scene, outcomes = None, []
    for at, room, instances in rooms_in(frozen, count):
        if scene:
            try:
                outcomes.append(
                    "doubted" if solve(scene.parts, instances, Stated()).doubt else "taken"
                )
            except Unaligned:
                outcomes.append("refused")
        scene = scene_of(room, instances, np.random.default_rng(at))
    print(
        "  " + ", ".join(f"{outcomes.count(one)} {one}" for one in ("refused", "doubted", "taken"))
    )
    return []


def hall(frozen: Path):
    """Yields the pieces and instances of several rooms, moved to stand three abreast."""
    for at, room, instances in rooms_in(frozen, OBJECTS):
        shift_m = np.array([5.6 * (at % 3), 4.8 * (at // 3), 0])
        there, back = affine(translation=shift_m), affine(translation=-shift_m)
        for one in instances:
            piece, scan = room.pieces[one.id], one.anchor.scan
            cameras = [
                replace(v.camera, camera_from_world=v.camera.camera_from_world @ back)
                for v in one.views
            ]
            yield (
                replace(piece, world_from_piece=there @ piece.world_from_piece),
                replace(
                    one,
                    id=f"{one.id}_{at}",
                    scan=one.scan.transformed(there),
                    anchor=replace(
                        one.anchor, scan=replace(scan, centroid=scan.centroid + shift_m)
                    ),
                    views=[replace(v, camera=c) for v, c in zip(one.views, cameras, strict=True)],
                ),
            )


def cost(frozen: Path) -> list[bool]:
    """In CPU time on one thread, with the frame unknown. The fit is without its scoring."""
    pieces, instances = zip(*list(hall(frozen))[:OBJECTS], strict=True)
    random, met = np.random.default_rng(0), []

    def seconds(work, *arguments) -> float:
        took = []
        for _ in range(2):
            start = time.process_time()
            work(*arguments)
            took.append(time.process_time() - start)
        return min(took)

    def fit_all(meshes) -> None:
        for instance, mesh in zip(instances, meshes, strict=True):
            fit(Sighting(instance), mesh, False)

    def solving_s(things) -> float:
        scene = Written(things, random)
        mistakes = scene.mistakes(solve(scene.parts, instances, Stated()))
        took = seconds(solve, scene.parts, instances, Stated())
        faces = sum(len(one.mesh.faces) for one in things)
        print(
            f"  {len(things)} parts, {faces:,} triangles: {took:.2f} s, {len(mistakes)} mismatched"
        )
        return took

    for name, make in (
        ("lookalikes", lambda piece: lookalike(piece, random)),
        ("dense meshes", lambda piece: piece.placed().subdivided(0.012).mesh()),
        ("true meshes", lambda piece: piece.placed().subdivided(0.1).mesh()),
    ):
        things = [thing(make(piece), one.id) for piece, one in zip(pieces, instances, strict=True)]
        whole_s, fit_s = solving_s(things), seconds(fit_all, [one.mesh for one in things])
        met.append(report(f"{name}, to the fit", whole_s / fit_s, 1, at_most=True))
    split_s = solving_s([bit for one in things for bit in split(one, 10, random)])
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [
        *met,
        report("ten times the parts", split_s / whole_s, 10, at_most=True),
        judged("the process's peak, in GB", peak_gb, 1.5, at_most=True),
    ]


def main() -> int:
    names = ["cost", *CASES, "other"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=names, nargs="+", default=names)
    parser.add_argument("--rooms", type=int, default=100)
    parser.add_argument("--frozen", type=Path)
    asked, met = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        frozen = asked.frozen or freeze_rooms(Path(scratch), max(asked.rooms, 8))
        for name in asked.only:
            print(name, flush=True)
            if name == "cost":
                met += cost(frozen)
            elif name == "other":
                met += other_rooms(frozen, asked.rooms)
            else:
                met += accuracy(frozen, asked.rooms, name)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
