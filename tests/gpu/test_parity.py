"""The nvdiffrast back end against geometry and against the CPU's."""

import numpy as np
import pytest
from support.rendering import (
    agreement,
    centred_camera,
    closed_box,
    lumpy_ball,
    random_camera,
    rectangle,
    triangle_soup,
)

from objecttwin import render_depth
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera, unproject
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose
from objecttwin.render import open_renderer
from objecttwin.render.interface import Target

pytestmark = pytest.mark.usefixtures("rasterizer")
MODULE = "objecttwin.render.nvdiffrast"


def render(mesh, *cameras):
    return open_renderer(mesh, "nvdiffrast").depth(cameras)


def assert_parity(mesh, *cameras):
    for pair in zip(render(mesh, *cameras), open_renderer(mesh).depth(cameras), strict=True):
        iou, errors_m = agreement(*pair)
        assert iou >= 0.999
        assert np.median(errors_m) <= 1e-4
        assert (errors_m > 1e-3).mean() <= 0.005  # on the edge of something in front


def targets_of(mesh, rng, shapes):
    """Noisy recordings with holes, each with a support that covers part of the mesh."""
    targets = []
    for shape in shapes:
        camera = random_camera(rng, 3, *shape)
        true_m = open_renderer(mesh).depth([camera])[0]
        depth_m = np.minimum(true_m, 3.5) + rng.normal(0, 0.03, shape)
        depth_m = np.where(rng.random(shape) < 0.1, 0, depth_m).astype(np.float32)
        support = np.isfinite(true_m) & (depth_m > 0) & (rng.random(shape) < 0.8)
        targets.append(Target(camera, depth_m, support))
    return targets


def placements(rng, count):
    return np.array(
        [
            affine(np.eye(3) + rng.normal(0, 0.04, (3, 3)), rng.normal(0, 0.05, 3))
            for _ in range(count)
        ]
    )


@pytest.mark.parametrize("shape", [(480, 640), (539, 957), (680, 1200), (301, 2100), (2100, 301)])
def test_skewed_off_centre_cameras_of_any_size(shape):
    rng = np.random.default_rng(shape)
    assert_parity(lumpy_ball(4), *(random_camera(rng, 3, *shape) for _ in range(2)))


def test_crossing_triangles_of_every_size_on_both_sides_of_the_camera():
    rng = np.random.default_rng(0)
    assert_parity(triangle_soup(rng, 100), *(random_camera(rng, m, 480, 640) for m in (0.5, 3)))


def test_a_furnished_room_from_inside():
    rng = np.random.default_rng(1)
    ball = lumpy_ball(3).transformed(affine(np.eye(3) * 0.4, (0.8, 0.3, -0.9)))
    room = join([closed_box(30).transformed(affine(np.diag([3, 2.5, 1.5]))), ball])
    cameras = [random_camera(rng, 0.8, 340, 600) for _ in range(4)]
    assert_parity(room, *cameras)
    assert np.isfinite(render(room, *cameras)).all()


@pytest.mark.parametrize("cells", [1, 2, 7, 40])
def test_a_camera_in_a_closed_box_sees_a_wall_at_every_pixel(cells):
    rng = np.random.default_rng(cells)
    cameras = [random_camera(rng, 0.35, 150, 203) for _ in range(12)]
    v, u = np.indices((150, 203)).reshape(2, -1)
    for camera, depth_m in zip(cameras, render(closed_box(cells), *cameras), strict=True):
        assert np.isfinite(depth_m).all()
        reach_m = np.abs(unproject(camera, u, v, depth_m.ravel().astype(float))).max(axis=1)
        assert np.median(np.abs(reach_m - 1)) < 1e-4
        np.testing.assert_allclose(reach_m, 1, atol=2e-3)


@pytest.mark.parametrize("cells", [1, 2, 20])
@pytest.mark.parametrize("shift_m", [0, NEAR_PLANE_M, 0.5])
def test_no_cracks_with_vertices_on_pixel_centres_or_the_near_or_camera_plane(cells, shift_m):
    camera = centred_camera(61, 81, 20.0, affine(translation=(0, 0, shift_m)))
    v, u = np.indices((61, 81))
    to_side_walls_m = 20 / np.maximum(np.abs(u - 40), np.abs(v - 30)).clip(1)
    expected_m = np.minimum(to_side_walls_m, 1 + shift_m)
    np.testing.assert_allclose(render(closed_box(cells), camera)[0], expected_m, rtol=3e-3)


@pytest.mark.parametrize("cells", [1, 3, 50])
@pytest.mark.parametrize(
    ("side_px", "half_px", "covered_px"),
    [(41, 7.1, 15), (41, 6.9, 13), (40, 7.6, 16), (40, 7.4, 14), (41, 0.2, 1), (1, 3, 1)],
)
def test_a_centred_square_is_symmetric(side_px, half_px, covered_px, cells):
    half_m = half_px * 0.7 / 53
    depth_m = render(rectangle(half_m, half_m, 0.7, cells), centred_camera(side_px, side_px, 53.0))
    square_m = np.full((covered_px, covered_px), 0.7)
    expected_m = np.pad(square_m, (side_px - covered_px) // 2, constant_values=np.inf)
    np.testing.assert_allclose(depth_m[0], expected_m, rtol=1e-6)


def test_a_floor_is_clipped_at_the_near_plane_and_lies_at_the_bottom():
    flat = rectangle(2, 2, 0.0031)
    depth_m = render(Mesh(flat.vertices[:, [0, 2, 1]], flat.faces), centred_camera(48, 64, 40.0))
    z_m = 0.0031 * 40 / (np.arange(48) - 23.5)
    expected_m = np.where(z_m >= NEAR_PLANE_M, z_m, np.inf)
    np.testing.assert_allclose(depth_m[0], np.tile(expected_m[:, None], 64), atol=1e-4)


def test_what_is_nearer_than_the_near_plane_hides_nothing():
    sheets = join([rectangle(0.1, 0.1, z_m) for z_m in (-1, 0, 0.0099, 0.0101, 0.05)])
    np.testing.assert_allclose(render(sheets, centred_camera()), 0.0101, rtol=1e-5)


@pytest.mark.parametrize("z_m", [5, 300, 1e6])
@pytest.mark.parametrize("order", [1, -1])
def test_the_nearer_of_two_close_sheets_wins_at_any_distance(z_m, order):
    sheets = [rectangle(z_m, z_m, z_m * factor) for factor in (1, 1.00001)]
    np.testing.assert_allclose(render(join(sheets[::order]), centred_camera()), z_m, rtol=1e-6)


def test_there_is_no_far_plane_even_behind_something_near():
    sheets = join([rectangle(1e-4, 1e-4, 0.015), rectangle(1e6, 1e6, 1e6)])
    np.testing.assert_allclose(render(sheets, centred_camera()), 1e6, rtol=1e-6)


def test_a_far_world_origin_costs_no_precision():
    camera = random_camera(np.random.default_rng(0), 3, 480, 640)
    shift_m = np.array([5e6, -3e6, 4e5])
    pose = compose(camera.camera_from_world, affine(translation=-shift_m))
    mesh = lumpy_ball(4).transformed(affine(translation=shift_m))
    assert_parity(mesh, Camera(camera.intrinsics, pose, 480, 640))


def test_render_depth_takes_the_back_end_and_meshes_with_nothing_to_draw():
    mesh, camera = rectangle(9, 9, 2), centred_camera()
    view = camera.intrinsics, np.eye(4), (48, 64)
    depth_m = render_depth(mesh.vertices, mesh.faces, *view, backend="nvdiffrast")
    assert (depth_m.shape, depth_m.dtype) == ((1, 48, 64), np.float32)
    np.testing.assert_allclose(depth_m, 2, rtol=1e-6)
    for vertices, faces in (([], []), (mesh.vertices, [[0, 0, 1]]), (-mesh.vertices, mesh.faces)):
        assert np.isinf(render_depth(vertices, faces, *view, backend="nvdiffrast")).all()


def test_an_unused_vertex_that_is_not_finite_changes_nothing():
    mesh = rectangle(9, 9, 2)
    mesh = Mesh(np.vstack([mesh.vertices, [np.nan, 0, np.inf]]), mesh.faces)
    np.testing.assert_allclose(render(mesh, centred_camera()), 2, rtol=1e-6)


@pytest.mark.parametrize("support_tolerance_m", [0.05, 1.0, np.inf])
def test_counts_in_targets_of_different_sizes_agree_with_the_cpu(support_tolerance_m):
    rng, mesh = np.random.default_rng(2), lumpy_ball(3)
    targets = targets_of(mesh, rng, [(300, 400), (333, 301), (300, 400)])
    arguments = targets, placements(rng, 3), 0.05, support_tolerance_m
    expected = open_renderer(mesh).count(*arguments)
    assert expected.overlap_px.min() > 1000
    for ours, theirs in zip(
        open_renderer(mesh, "nvdiffrast").count(*arguments), expected, strict=True
    ):
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours, theirs, rtol=0.002)


def test_batches_change_no_bit_of_a_count(monkeypatch):
    rng, mesh = np.random.default_rng(3), lumpy_ball(3)
    arguments = targets_of(mesh, rng, [(45, 61)] * 3), placements(rng, 30), 0.05, 0.2
    renderer = open_renderer(mesh, "nvdiffrast")
    together = renderer.count(*arguments)
    np.testing.assert_equal(renderer.count(*arguments), together)
    monkeypatch.setattr(f"{MODULE}._BATCH_BYTES", 1)
    np.testing.assert_equal(renderer.count(*arguments), together)


def test_an_image_in_tiles_and_a_mesh_in_parts(monkeypatch):
    monkeypatch.setattr(f"{MODULE}._TILE_PX", 170)
    monkeypatch.setattr(f"{MODULE}._PART_FACES", 500)
    rng, mesh = np.random.default_rng(4), lumpy_ball(3)
    targets = targets_of(mesh, rng, [(400, 500)] * 2)
    cameras = [target.camera for target in targets]
    assert_parity(mesh, *cameras)

    counts = open_renderer(mesh, "nvdiffrast").count(targets, np.eye(4)[None], 0.02, 0.04)
    for view, (target, depth_m) in enumerate(zip(targets, render(mesh, *cameras), strict=True)):
        behind_m = depth_m.astype(float) - target.depth_m
        rendered = (target.depth_m > 0) & (behind_m <= np.where(target.support, 0.04, 0.02))
        overlap = rendered & target.support
        expected = rendered.sum(), overlap.sum(), np.abs(behind_m[overlap]).sum()
        assert tuple(field[0, view] for field in counts) == expected
