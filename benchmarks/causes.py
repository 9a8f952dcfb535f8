"""How often the report names the cause that was planted, as a confusion table.

python benchmarks/causes.py [--rooms N] [--first N] [--frozen FOLDER]

The rooms are procedural. --frozen names a results folder's `frozen` that already holds them.
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import faults
from support.tiny_study import run_in_process

from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.demo import furniture
from objecttwin.demo.writing import DOMAINS, demo_room, write_demo_data
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.transforms import compose
from objecttwin.protocol.reading import FrozenScene
from objecttwin.report.faults import KINDS, cause_of

EXPECTED = {
    "true mesh": None,
    "no file": "missing",
    "shifted and turned": "badly placed",
    "lying on its side": "badly placed",
    "stretched": "wrong proportions",
    "another shape": "wrong shape",
    "on a slab": "extra geometry",
    "with a blob": "extra geometry",
    "scan cut short": "poor scan",
    "scan crumpled": "poor scan",
}
OTHERS = furniture.CHAIR, furniture.ARMCHAIR, furniture.TABLE, furniture.SHELF, furniture.VASE


def frozen_rooms(folder: Path, first: int, count: int) -> Path:
    write_demo_data(folder / "demo", scenes=count, first=first)
    study = folder / "config/study.yaml"
    study.parent.mkdir()
    study.write_text(DEMO_STUDY.read_text())
    run_in_process(study, folder / "results", "inventory")
    return folder / "results/frozen"


def planted(scorer, piece, random):
    """Yields each fault's name, the mesh's rows by endpoint, and the scan's row."""
    mesh, pose, scan = piece.shape.mesh(), piece.world_from_piece, faults.scan_row(scorer)
    other = random.choice([one.build for one in OTHERS if one.build is not piece.kind.build])
    true = faults.rows_of(scorer, mesh)
    yield "true mesh", true, scan
    yield "no file", {"anchor": faults.row_of(scorer.unscored("missing", "no file"))}, scan
    (moved,) = scorer.score_placed(mesh, [compose(pose, faults.misplaced(mesh, random))])
    yield "shifted and turned", true | {"as_given": faults.row_of(moved)}, scan
    yield "lying on its side", true | faults.lying_down(scorer, mesh), scan
    for name, wrong in (
        ("stretched", faults.stretched(mesh, random)),
        ("another shape", other(furniture.Size(*piece.size), random).mesh()),
        ("on a slab", faults.with_slab(mesh, random)),
        ("with a blob", faults.with_blob(mesh, random)),
    ):
        yield name, faults.rows_of(scorer, wrong), scan
    for name, damage in (("scan cut short", faults.cut_short), ("scan crumpled", faults.crumpled)):
        if damaged := faults.with_scan(scorer, damage(scorer.scan, random)):
            yield name, faults.rows_of(damaged, mesh), faults.scan_row(damaged)


def cases(frozen: Path, first: int, count: int):
    for domain in DOMAINS:
        for number in range(first, first + count):
            index = SceneIndex(frozen / domain / f"room_{number + 1}")
            pieces, random = demo_room(domain, number)[0].pieces, np.random.default_rng(number)
            for name, scorer in FrozenScene(index, groups=["surface"]).items():
                yield from planted(scorer, pieces[name], random)


def print_confusion(found) -> None:
    counts = defaultdict(Counter)
    for name, rows, scan in found:
        counts[name][cause_of(rows, scan).kind] += 1
    print(f"| Planted | Cases | {' | '.join(KINDS)} | none |\n{'|---' * (len(KINDS) + 3)}|")
    for name, expected in EXPECTED.items():
        own = counts[name]
        cells = (f"**{own[one]}**" if one == expected else own[one] or "" for one in (*KINDS, None))
        print(f"| {name} | {own.total()} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=5, help="in each of the two domains")
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--frozen", type=Path)
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch:
        frozen = asked.frozen or frozen_rooms(Path(scratch), asked.first, asked.rooms)
        print_confusion(cases(frozen, asked.first, asked.rooms))
