"""A square seen head-on, where every count can be worked out by hand."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from support.frozen_shapes import frames_of, freeze

from objecttwin.assets.baselines import BASELINES
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.measures.interface import Placed, ViewScore
from objecttwin.measures.score import placed_score
from objecttwin.measures.table import MEASURES
from objecttwin.protocol.scoring import Scorer

UP = (0, -1, 0)
# At 1.5 m a pixel is 1 cm, so this covers columns 60 to 99 and rows 40 to 79.
SQUARE = Mesh(
    [[-0.2, -0.2, 1.5], [0.2, -0.2, 1.5], [0.2, 0.2, 1.5], [-0.2, 0.2, 1.5]], [[0, 1, 2], [0, 2, 3]]
)


def recorded():
    depth_m = np.full((1, 120, 160), 3.0)
    depth_m[0, 40:80, 60:100] = 1.51
    return depth_m


def scorer(depth_m, occlusion="recorded"):
    return Scorer(freeze(SQUARE, frames_of(depth_m, [np.eye(4)]), UP).instance, occlusion)


def score(depth_m, placement, occlusion="recorded"):
    return scorer(depth_m, occlusion).score_placed(SQUARE, [placement])[0]


def test_a_shift_of_a_quarter_side():
    shifted = score(recorded(), affine(translation=(0.1, 0, 0)))
    assert shifted.mask_iou == 1200 / 2000
    assert shifted.coverage == 1200 / 1600
    assert shifted.depth_l1_m == pytest.approx(0.01, abs=1e-6)


def test_unmeasured_and_occluded_pixels_count_for_neither_side():
    depth_m = recorded()
    depth_m[0, 40:50] = 0
    depth_m[0, 70:80] = 1.0
    (view,) = score(depth_m, np.eye(4)).views
    assert (view.support_px, view.render_px, view.overlap_px) == (800, 800, 800)


def test_a_scan_that_juts_out_in_front_of_the_depth_loses_iou_but_no_coverage():
    depth_m = recorded()
    depth_m[0, 40:50] = 3.0
    own = score(depth_m, np.eye(4))
    assert (own.mask_iou, own.coverage) == (0.75, 1)


def test_a_mesh_too_deep_is_hidden_by_the_object_unless_only_others_occlude():
    deeper = affine(np.eye(3) * 1.2)  # the same silhouette, 0.3 m further off
    hidden = score(recorded(), deeper)
    assert (hidden.status, hidden.mask_iou, hidden.depth_l1_m) == ("out_of_view", 0, None)
    shown = score(recorded(), deeper, "others")
    assert (shown.status, shown.mask_iou) == ("visible", 1)
    assert shown.depth_l1_m == pytest.approx(0.29, abs=1e-6)
    # Past the scan's extent of 0.57 m it is hidden under either rule.
    assert score(recorded(), affine(np.eye(3) * 1.5), "others").status == "out_of_view"


def test_iou_is_a_mean_over_views_while_coverage_and_depth_are_pooled():
    views = ViewScore(0, "source", 100, 100, 100, 1.0), ViewScore(1, "novel", 900, 300, 200, 5.0)
    columns = placed_score(Placed(views, SQUARE, np.eye(4), SQUARE, 0.05)).measures
    assert (columns["mask_iou"], columns["coverage"], columns["depth_l1_m"]) == (0.6, 0.3, 0.02)
    assert (columns["source_mask_iou"], columns["novel_mask_iou"]) == (1, 0.2)
    assert placed_score(Placed(views[:1], SQUARE, np.eye(4), SQUARE, 0.05)).novel_coverage is None


def test_each_measure_is_named_as_its_module():
    assert [measure.name for measure in MEASURES.values()] == list(MEASURES)


def test_a_score_survives_pickling_and_has_no_other_attributes():
    own = pickle.loads(pickle.dumps(score(recorded(), np.eye(4))))
    assert (own.mask_iou, hasattr(own, "mask_iuo")) == (1, False)


@pytest.mark.parametrize(
    ("vertices", "faces", "reason"),
    [
        (np.zeros((0, 3)), np.zeros((0, 3)), "no triangles"),
        (np.ones((3, 3)), [[0, 1, 2]], "no area"),
        ([[0, 0, 0], [1, 0, 0], [0, np.nan, 0]], [[0, 1, 2]], "not finite"),
        (np.eye(3), [[0, 1, 3]], "does not exist"),
        (np.eye(3) * 1e60, [[0, 1, 2]], "range"),
        ([[1e308, 0, 0], [1e308, 10, 0], [1e308, 0, 10]], [[0, 1, 2]], "range"),
        (np.eye(3) * 1e-70, [[0, 1, 2]], "no area"),
        (np.eye(3) + 1e10, [[0, 1, 2]], "from its origin"),
    ],
)
def test_a_broken_mesh_in_memory_scores_zero_as_invalid(vertices, faces, reason):
    broken = scorer(recorded()).score(Mesh(vertices, faces))
    assert (broken.status, broken.mask_iou, broken.coverage) == ("invalid", 0, 0)
    assert reason in broken.note


def with_faces(faces):
    return scorer(recorded()).score(SimpleNamespace(vertices=SQUARE.vertices, faces=faces), UP)


@pytest.mark.parametrize("odd", [2.5, -0.5, np.nan])
def test_fractional_faces_are_refused(odd):
    with pytest.raises(ValueError, match=f"faces must be whole numbers, not such as {odd}"):
        with_faces([[0, 1, 2], [0, odd, 3]])


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.uint8, np.int64])
def test_whole_faces_score_alike_in_any_type(kind):
    assert with_faces(SQUARE.faces.astype(kind)).measures == with_faces(SQUARE.faces).measures


@pytest.mark.parametrize("far", [2**32 + 2, np.inf])
def test_an_index_beyond_32_bits_does_not_wrap(far):
    assert "does not exist" in with_faces([[0, 1, far]]).note


@pytest.mark.parametrize(
    ("name", "thickness_m"),
    [("box", 0.004 * np.sqrt(2)), ("hull", 0.004 * np.sqrt(2)), ("extrusion", 0.4 * 1.51 / 1.5)],
)
def test_baselines_of_a_flat_square(name, thickness_m):
    baseline = BASELINES[name](scorer(recorded()).instance)
    side_m = thickness_m if name == "extrusion" else 0.4
    np.testing.assert_allclose(np.ptp(baseline.vertices, axis=0), [side_m, thickness_m, side_m])
    area = np.linalg.norm(baseline.area_normals(), axis=1).sum()
    assert area == pytest.approx(2 * side_m**2 + 4 * side_m * thickness_m)
