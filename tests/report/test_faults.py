import numpy as np
import pytest
import trimesh
from support import faults
from support.frozen_shapes import scorer_of
from support.instance_rows import instance_row
from support.tiny_study import block, chair

from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.protocol.scoring import Scorer
from objecttwin.report.faults import cause_of


def as_mesh(shape):
    return Mesh(np.array(shape.vertices), np.array(shape.faces))


CHAIR = as_mesh(chair())
ROOM = as_mesh(chair() + block((6, 6, 0.1), (0, 0, -0.05)))


@pytest.fixture(scope="module")
def scorer():
    return Scorer(scorer_of(CHAIR, ROOM).instance, "recorded", ["surface"])


@pytest.fixture(scope="module")
def true(scorer):
    return faults.rows_of(scorer, CHAIR), faults.scan_row(scorer)


def test_the_true_mesh_has_no_fault_and_its_scan_no_cut(true):
    assert cause_of(*true).kind is None
    assert true[1]["cut_edge_share"] < 0.01


def test_a_mesh_that_is_shifted_or_lies_on_its_side_is_badly_placed(scorer, true):
    rows, scan = true
    (shifted,) = scorer.score_placed(CHAIR, [affine(np.eye(3), (0.25, 0.1, 0))])
    own = cause_of(rows | {"as_given": faults.row_of(shifted)}, scan, {"height_m": -0.08})
    assert own.sentence.endswith("It was sunk 8 cm into what should hold it.")
    assert own.kind == "badly placed" and f"F-score {shifted.fscore:.2f}" in own.sentence
    assert cause_of(rows | faults.lying_down(scorer, CHAIR), scan).kind == "badly placed"


@pytest.mark.parametrize("height", [1.6, 0.55])  # only the anchor's pose leads to the second
def test_a_stretch_is_named_with_its_size(scorer, true, height):
    rows = faults.rows_of(scorer, CHAIR.transformed(affine(np.diag([1, 1, height]))))
    assert cause_of(rows, true[1]).kind == "wrong proportions"
    assert rows["fitted"]["stretch"] == pytest.approx(max(height, 1 / height), abs=0.1)


@pytest.mark.parametrize(
    ("mesh", "kind"),
    [
        (as_mesh(trimesh.creation.torus(0.4, 0.08)), "wrong shape"),
        (faults.with_slab(CHAIR, np.random.default_rng(0)), "extra geometry"),
        (faults.with_blob(CHAIR, np.random.default_rng(0)), "extra geometry"),
    ],
    ids=["ring", "slab", "blob"],
)
def test_a_fault_in_the_mesh(scorer, true, mesh, kind):
    assert cause_of(faults.rows_of(scorer, mesh), true[1]).kind == kind


@pytest.mark.parametrize("damage", [faults.cut_short, faults.crumpled])
def test_a_damaged_scan_is_not_blamed_on_the_true_mesh(scorer, damage):
    fine = as_mesh(chair().subdivide_to_size(0.06))
    damaged = faults.with_scan(scorer, damage(fine, np.random.default_rng(1)))
    assert cause_of(faults.rows_of(damaged, CHAIR), faults.scan_row(damaged)).kind == "poor scan"


def made_up(**scores):
    """Rows by endpoint, from a MaskIoU or from columns."""
    columns = {
        at: one if isinstance(one, dict) else {"mask_iou": one} for at, one in scores.items()
    }
    return {
        at: instance_row("s", 1, endpoint=at, **{"note": None, "debris": None} | own)
        for at, own in columns.items()
    }


LOST = {"mask_iou": 0, "status": "missing"}
FAILED = {"mask_iou": 0.2, "status": "failed", "note": "it is a needle"}


@pytest.mark.parametrize(
    ("rows", "kind", "told"),
    [
        (made_up(anchor=LOST), "missing", "gave no mesh for this object, so"),
        (made_up(anchor=LOST | {"status": "invalid", "note": "is empty"}), "missing", "(is empty)"),
        (made_up(anchor=LOST | {"in_frame": False}), "missing", "not in the one image"),
        (made_up(anchor=0.5), "unclear", "overlap 50%"),
        (made_up(anchor=0.5, bounds_anchor=0.9), None, "overlap 90%"),
        (made_up(anchor=0.2, fitted=FAILED), "wrong shape", "it is a needle"),
        (made_up(anchor=0.4, best_pose=0.6, best_stretch=0.9), "wrong proportions", "90%"),
        (made_up(anchor=0.4, as_given=0.1, fitted=0.7), "badly placed", "shape is off too"),
        (made_up(anchor=0.9, as_given=0.5, fitted=0.6), "wrong shape", "overlap 60%"),
    ],
)
def test_what_the_rows_alone_decide(rows, kind, told):
    found = cause_of(rows, instance_row("s", 1, "scan", 1))
    assert (found.kind, told in found.sentence) == (kind, True)
