from itertools import combinations

import numpy as np
import pytest
import trimesh
from support.frozen_shapes import frames_of, freeze
from support.tiny_study import INTRINSICS, SHAPE, block, looking_at, ring

from objecttwin import render_depth
from objecttwin.captures.capture import evenly_spaced
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.sampling import sample_surface
from objecttwin.protocol.views import estimate_merit

BALL = trimesh.creation.icosphere(3, 0.3).apply_translation((0, 0, 0.3))
# At 1.5 m a pixel is 1 cm: 80 columns from 40, and 40 rows from 40.
PANEL = Mesh(
    [[-0.4, -0.2, 1.5], [0.4, -0.2, 1.5], [0.4, 0.2, 1.5], [-0.4, 0.2, 1.5]], [[0, 1, 2], [0, 2, 3]]
)


def from_side(angle_deg, distance_m):
    angle = np.radians(angle_deg)
    return looking_at((distance_m * np.cos(angle), distance_m * np.sin(angle), 0.3), (0, 0, 0.3))


def roles(poses, **options):
    frozen = freeze(BALL, frames_of(BALL, poses, options.pop("photographs", None)), **options)
    return {view.frame: view.role for view in frozen.instance.views}


def test_views_keep_their_distance_from_each_other():
    views = freeze(BALL, frames_of(BALL, ring(120, 1.5))).instance.views
    assert sorted(view.role for view in views) == ["evidence"] * 3 + ["novel"] * 4 + ["source"]
    for one, other in combinations(views, 2):
        a, b = (view.camera.position_m - [0, 0, 0.3] for view in (one, other))
        angle_deg = np.degrees(np.arccos(a @ b / np.linalg.norm(a) / np.linalg.norm(b)))
        assert angle_deg >= (5 if "evidence" in (one.role, other.role) else 10)


def test_frames_are_taken_by_merit_and_a_near_one_is_only_evidence():
    poses = [from_side(0, 4), from_side(90, 1.2), from_side(97, 1.6), from_side(180, 2.5)]
    assert roles(poses, views=2, evidence_views=1) == {1: "source", 3: "novel", 2: "evidence"}


def test_a_tie_goes_to_the_lower_frame():
    assert roles([from_side(0, 2)] * 3) == {0: "source"}


def test_the_source_is_the_sharpest_view_near_the_best_merit():
    noise = np.random.default_rng(0).integers(0, 255, (*SHAPE, 3), dtype=np.uint8)
    poses = [from_side(0, 1.5), from_side(90, 1.55), from_side(180, 4)]
    assert roles(poses, photographs=[noise // 8, noise // 4, noise])[1] == "source"


def test_an_instance_under_a_thousandth_of_every_image_is_not_frozen():
    # The ball's radius is 45 / distance pixels, and a thousandth of the image is 19.2 pixels.
    assert freeze(BALL, frames_of(BALL, [from_side(0, 16)])) is not None
    assert freeze(BALL, frames_of(BALL, [from_side(0, 21)])) is None


def test_merit_is_seen_share_times_root_support():
    depth_m = np.full(SHAPE, 1.5, np.float32)
    depth_m[:, :60] = 1  # hides a quarter of the panel
    camera = Camera(INTRINSICS, np.eye(4), *SHAPE)
    depth = DepthImage((depth_m * 4000).astype(np.uint16), 4000)
    merit = estimate_merit(sample_surface(PANEL, 8192), camera, depth, 0.05, Protocol())
    assert merit == pytest.approx(0.75 * np.sqrt(2400), rel=0.03)


def test_evenly_spaced_frames_span_the_capture():
    assert evenly_spaced(range(9), 5) == [0, 2, 4, 6, 8]
    assert evenly_spaced(range(3), 300) == [0, 1, 2]


def panel_crop(depth_m, panel=PANEL, up=(0, -1, 0), scale=1):
    height, width = SHAPE[0] * scale, SHAPE[1] * scale
    rows, columns = np.mgrid[:height, :width]
    photograph = np.stack([rows // scale, columns // scale, rows * 0], axis=2).astype(np.uint8)
    return freeze(panel, frames_of(depth_m[None], [np.eye(4)], [photograph]), up).crop


def test_the_cutout_has_no_hole_where_depth_is_missing_but_one_where_it_is_hidden():
    depth_m = np.full(SHAPE, 1.5)
    depth_m[50:60, 50:60] = 0
    depth_m[60:80, 60:80] = 1
    crop = panel_crop(depth_m)
    assert crop.cutout.shape == (96, 96, 4)
    assert np.count_nonzero(crop.cutout[..., 3]) == 3200 - 400
    assert crop.cutout[28, 8].tolist() == [40, 40, 0, 255]
    expected = {
        "box_px": [40, 40, 120, 80],
        "hidden_share": 0.125,
        "cut_share": 0,
        "accepted": True,
    }
    assert expected.items() <= crop.provenance.items()


def test_the_cutout_is_at_the_colour_cameras_size():
    depth_m = np.full(SHAPE, 1.5)
    depth_m[60:80, 60:80] = 1
    crop = panel_crop(depth_m, scale=2)
    assert crop.provenance["box_px"] == [80, 80, 240, 160]
    assert crop.provenance["hidden_share"] == 0.125


@pytest.mark.parametrize(
    ("up", "channel", "top_value"),
    [((0, -1, 0), 0, 40), ((0, 1, 0), 0, 79), ((1, 0, 0), 1, 119), ((-1, 0, 0), 1, 40)],
)
def test_up_is_up_in_the_cutout(up, channel, top_value):
    cutout = panel_crop(np.full(SHAPE, 1.5), up=up).cutout
    top_row = cutout[np.flatnonzero(cutout[..., 3].any(axis=1))[0]]
    assert set(top_row[top_row[:, 3] > 0, channel]) == {top_value}


def test_the_filter_gives_its_reasons_and_keeps_the_instance():
    off_to_the_right = Mesh(PANEL.vertices + np.array([1.0, 0, 0]), PANEL.faces)
    provenance = panel_crop(np.full(SHAPE, 1.5), off_to_the_right).provenance
    assert (provenance["accepted"], provenance["cut_share"]) == (False, 0.75)
    assert provenance["reason"] == "40 px across, 75% cut by the border"


def test_support_is_where_the_scan_alone_agrees_with_the_depth():
    scene = trimesh.util.concatenate([BALL, block((0.1, 0.2, 2), (0.6, 0, 0))])
    pose = from_side(0, 1.5)
    (view,) = freeze(BALL, frames_of(scene, [pose])).instance.views
    alone, together = (
        render_depth(mesh.vertices, mesh.faces, INTRINSICS, pose, SHAPE)[0]
        for mesh in (BALL, scene)
    )
    assert 0 < view.support.sum() < np.isfinite(alone).sum()
    np.testing.assert_array_equal(view.support, np.isfinite(alone) & (alone == together))
