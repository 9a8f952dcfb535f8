"""The surface measures on squares seen head-on, where each value can be worked out by hand."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.frozen_shapes import frames_of, freeze
from support.tiny_study import block, chair, looking_at, ring

from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, invert, yaw
from objecttwin.protocol.scoring import Scorer

GROUPS = ("surface", "whole")
DISTANCES = ("accuracy_m", "completeness_m", "chamfer_m")
SHARES = ("fscore", "fine_fscore", "normal_consistency")
LOST = dict.fromkeys(DISTANCES) | dict.fromkeys(SHARES, 0)


def square(z_m=1.5, left_m=-0.2, right_m=0.2):
    corners = [[left_m, -0.2, z_m], [right_m, -0.2, z_m], [right_m, 0.2, z_m], [left_m, 0.2, z_m]]
    return Mesh(corners, [[0, 1, 2], [0, 2, 3]])


def recorded():
    """A pixel is 0.5 cm at the square, so that each cell of 1 cm holds some."""
    depth_m = np.full((1, 120, 160), 3.0)
    depth_m[0, 20:100, 40:120] = 1.5
    return depth_m


def head_on(depth_m, occlusion="recorded"):
    lens = np.array([[300.0, 0, 79.4], [0, 300.0, 59.4], [0, 0, 1]])
    frames = frames_of(depth_m, [np.eye(4)], intrinsics=lens)
    return Scorer(freeze(square(), frames, (0, -1, 0)).instance, occlusion, GROUPS)


@pytest.fixture(scope="module")
def scorer():
    return head_on(recorded())


def score(scorer, mesh, placement=None):
    return scorer.score_placed(mesh, [np.eye(4) if placement is None else placement])[0]


def seen(score, role=""):
    return {name: score.measures[role + name] for name in DISTANCES + SHARES}


def test_the_scan_matches_itself_but_for_the_whole_surfaces_sampling(scorer):
    own = score(scorer, square())
    assert (
        seen(own) == seen(own, "source_") == dict.fromkeys(DISTANCES, 0) | dict.fromkeys(SHARES, 1)
    )
    assert set(seen(own, "novel_").values()) == {None}
    # The mean distance to the nearest of random points is half their spacing.
    assert own.whole_chamfer_m == pytest.approx(np.sqrt(0.16 / 20_000) / 2, rel=0.05)
    assert own.whole_fscore == 1


@pytest.mark.parametrize(
    ("offset_m", "fscore", "fine"), [(0.015, 1, 1), (0.025, 1, 0), (-0.045, 1, 0), (-0.055, 0, 0)]
)
def test_a_parallel_square_is_as_far_as_its_offset(scorer, offset_m, fscore, fine):
    offset = score(scorer, square(1.5 + offset_m))
    for name in (*DISTANCES, "whole_chamfer_m"):
        assert offset.measures[name] == pytest.approx(abs(offset_m), abs=4e-4)
    assert (offset.fscore, offset.whole_fscore, offset.fine_fscore) == (fscore, fscore, fine)
    assert offset.normal_consistency == pytest.approx(1)


def test_half_a_square_is_accurate_and_incomplete(scorer):
    half = score(scorer, square(right_m=0))
    assert half.accuracy_m < 3e-4
    assert half.completeness_m == pytest.approx(0.1 / 2, abs=0.003)
    assert half.chamfer_m == (half.accuracy_m + half.completeness_m) / 2
    for value, recall in ((half.fscore, 0.25 / 0.4), (half.fine_fscore, 0.22 / 0.4)):
        assert value == pytest.approx(2 * recall / (1 + recall), abs=0.02)


def test_what_sits_too_deep_is_measured_inside_the_support_under_either_occlusion(scorer):
    stepped = join([square(right_m=0), square(left_m=0).transformed(affine(np.eye(3) * 1.2))])
    deep = score(scorer, stepped)
    assert deep.coverage == 0.5
    # At 1.8 m the same pixels cover 1.44 times the area, and lie 0.3 m behind the scan.
    assert deep.accuracy_m == pytest.approx(0.3 * 1.44 / 2.44, abs=0.005)
    assert seen(score(head_on(recorded(), "others"), stepped)) == seen(deep)


def test_unmeasured_and_occluded_pixels_count_for_neither_side():
    depth_m = recorded()
    depth_m[0, :, 80:100], depth_m[0, :, 100:] = 0, 1.0
    partly_seen = head_on(depth_m)
    for asset in (square(right_m=0), square(right_m=0.35)):
        assert score(partly_seen, asset).chamfer_m == pytest.approx(0, abs=1e-6)


def test_hidden_faces_cost_and_gain_nothing_but_in_the_whole_measures(scorer):
    backed = score(scorer, join([square(), square(1.6)]))
    assert seen(backed) == seen(score(scorer, square()))
    assert backed.whole_chamfer_m == pytest.approx(0.1 / 4, abs=0.002)
    assert backed.whole_fscore == pytest.approx(2 / 3, abs=0.001)
    front, padded = score(scorer, square(1.4)), score(scorer, join([square(1.4), square()]))
    assert seen(padded) == seen(front)
    assert (front.whole_fscore, padded.whole_fscore) == (0, pytest.approx(2 / 3, abs=0.001))


@pytest.mark.parametrize("scales", [(1, 1, 1), (-1, 1, 1), (1, 1, 0.25), (0.5, 1, -2), (1, 1, 0)])
def test_normals_are_those_of_the_placed_faces(scorer, scales):
    ramp = Mesh(square(0).vertices @ [[1, 0, 0.5], [0, 1, 0], [0, 0, 0]], square().faces)
    placed = score(scorer, ramp, affine(np.diag(scales), (0, 0, 1.5)))
    slope = 0.5 * scales[2] / scales[0]
    assert placed.normal_consistency == pytest.approx(1 / np.hypot(1, slope))


def test_a_camera_inside_the_asset_sees_its_inner_wall(scorer):
    room = block((9, 9, 2), (0, 0, 0))
    inside = score(scorer, Mesh(room.vertices, room.faces))
    assert inside.completeness_m == pytest.approx(0.5, abs=1e-4)
    assert (inside.fscore, inside.normal_consistency) == (0, pytest.approx(1))


@pytest.mark.parametrize("far_m", [1e3, 1e9, 1e30])
def test_a_far_part_is_measured_and_overflows_nothing(scorer, far_m):
    backdrop = square(left_m=0).transformed(affine(np.eye(3) * far_m / 1.5))
    far = score(scorer, join([square(right_m=0), backdrop]))
    assert far.completeness_m == pytest.approx(0.1 / 2, abs=0.003)
    assert min(far_m, 1e16) / 1000 < far.accuracy_m < far_m
    assert np.isfinite([value for value in far.measures.values() if value is not None]).all()


def test_a_lost_object_has_no_distance_and_no_share(scorer):
    lost = [score(scorer, square(z_m)) for z_m in (-1, 1.6)] + [scorer.unscored("missing", "")]
    assert [one.status for one in lost] == ["out_of_view", "out_of_view", "missing"]
    for one in lost:
        assert seen(one) == seen(one, "source_") == LOST
        assert (one.whole_chamfer_m, one.whole_fscore, one.novel_fscore) == (None, 0, None)


def test_views_of_a_role_that_show_nothing_of_the_asset_score_it_as_lost():
    cube = block((0.4, 0.4, 0.4), (0, 0, 0))
    # The second camera sees only the cube's back, and of that only the part with y < 0.
    poses = [looking_at((1.5, 0, 0), (0, 0, 0)), looking_at((-2.5, 0, 0), (0, -1.35, 0))]
    scorer = Scorer(freeze(cube, frames_of(cube, poses)).instance, "recorded", GROUPS)
    lid = block((0.01, 0.1, 0.1), (0.2, 0.1, 0))
    one_sided = score(scorer, Mesh(lid.vertices, lid.faces))
    assert seen(one_sided, "novel_") == LOST
    assert one_sided.source_accuracy_m < 0.01
    assert one_sided.accuracy_m == one_sided.source_accuracy_m
    assert one_sided.completeness_m > one_sided.source_completeness_m + 0.05


def test_a_change_of_world_frame_changes_nothing():
    def measures(new_from_world):
        scan = chair().apply_transform(new_from_world)
        poses = [pose @ invert(new_from_world) for pose in ring(3, 1.8)]
        frames = frames_of(depths_m, poses)
        instance = freeze(scan, frames, new_from_world[:3, 2]).instance
        placement = new_from_world @ yaw(0.3)
        return score(Scorer(instance, "recorded", GROUPS), asset, placement).measures

    asset = Mesh(chair(0.3).vertices, chair(0.3).faces)
    depths_m = np.array([one.read_depth().values for one in frames_of(chair(), ring(3, 1.8))])
    turn = Rotation.from_rotvec([0.7, -1.9, 0.4]).as_matrix()
    plain, moved = measures(np.eye(4)), measures(affine(turn, (31.234, -7.5, 102.001)))
    assert 0.01 < plain["novel_chamfer_m"] < 0.1
    assert moved == pytest.approx(plain, abs=1e-6)
