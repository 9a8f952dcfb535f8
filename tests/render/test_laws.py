"""What any render must obey, with expected values from geometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rendering import (
    agreement,
    centred_camera,
    closed_box,
    lumpy_ball,
    random_camera,
    rectangle,
    triangle_soup,
)

from objecttwin.geometry.camera import NEAR_PLANE_M, Camera, unproject
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose
from objecttwin.render.cpu import CpuRenderer

seeds = st.integers(0, 2**32)


def render(mesh, camera, threads=1):
    return CpuRenderer(mesh, threads).depth([camera])[0]


@given(seeds, st.sampled_from([1, 2, 7, 60]))
def test_a_camera_in_a_closed_box_sees_a_wall_at_every_pixel(seed, cells):
    camera = random_camera(np.random.default_rng(seed), distance_m=0.35)
    depth_m = render(closed_box(cells), camera)
    v, u = np.indices(depth_m.shape).reshape(2, -1)
    seen_m = unproject(camera, u, v, depth_m.ravel().astype(float))
    np.testing.assert_allclose(np.abs(seen_m).max(axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("cells", [1, 2, 20, 40, 120])
@pytest.mark.parametrize("shift_m", [0, NEAR_PLANE_M, NEAR_PLANE_M - 1, 1 - 1e-9])
def test_no_cracks_with_vertices_on_pixel_centres_or_the_near_or_camera_plane(cells, shift_m):
    camera = centred_camera(61, 81, 20.0, affine(translation=(0, 0, shift_m)))
    v, u = np.indices((61, 81))
    with np.errstate(divide="ignore"):
        to_side_walls_m = 20 / np.maximum(np.abs(u - 40), np.abs(v - 30))
    expected_m = np.minimum(to_side_walls_m, 1 + shift_m)
    np.testing.assert_allclose(render(closed_box(cells), camera), expected_m, rtol=1e-6)


@given(seeds)
def test_no_crack_at_the_hub_of_a_fan_that_lies_on_a_pixel_ray(seed):
    rng = np.random.default_rng(seed)
    camera = random_camera(rng, distance_m=2)
    angles = (np.arange(12) + rng.uniform(0, 0.9, 12)) * np.pi / 6
    reach_px = 10 ** rng.uniform(-2, 4)
    u, v = np.append(
        [[30], [20]], [30 + reach_px * np.cos(angles), 20 + reach_px * np.sin(angles)], 1
    )
    depth_m = rng.uniform(1, 3, 13)
    faces = [[0, 1 + spoke, 1 + (spoke + 1) % 12] for spoke in range(12)]
    fan = Mesh(unproject(camera, u, v, depth_m), faces)
    assert render(fan, camera)[20, 30] == pytest.approx(depth_m[0], rel=1e-6)


@pytest.mark.parametrize("cells", [1, 3, 50])
@pytest.mark.parametrize(
    ("side_px", "half_px", "covered_px"),
    [(41, 7, 15), (41, 7.3, 15), (41, 6.999, 13), (40, 7.5, 16), (40, 7, 14), (41, 0.1, 1)],
)
def test_a_centred_square_is_symmetric_and_owns_its_edges(side_px, half_px, covered_px, cells):
    half_m = half_px * 0.7 / 53  # not exact in binary
    depth_m = render(rectangle(half_m, half_m, 0.7, cells), centred_camera(side_px, side_px, 53.0))
    square_m = np.full((covered_px, covered_px), 0.7, np.float32)
    expected_m = np.pad(square_m, (side_px - covered_px) // 2, constant_values=np.inf)
    np.testing.assert_array_equal(depth_m, expected_m)


@pytest.mark.parametrize("cells", [1, 31])
def test_a_floor_is_clipped_at_the_near_plane_and_perspective_correct(cells):
    height_m = 0.0031
    flat = rectangle(50, 50, height_m, cells)
    depth_m = render(Mesh(flat.vertices[:, [0, 2, 1]], flat.faces), centred_camera(48, 64, 40.0))
    z_m = height_m * 40 / (np.arange(48) - 23.5)
    expected_m = np.where(z_m >= NEAR_PLANE_M, z_m, np.inf)
    assert np.isfinite(expected_m).sum() == 12
    np.testing.assert_allclose(depth_m, np.tile(expected_m[:, None], 64), rtol=1e-5)


def test_what_is_nearer_than_the_near_plane_hides_nothing():
    sheets = [rectangle(9, 9, z_m) for z_m in (-1, 0, 0.0099, 2, 3)]
    assert (render(join(sheets), centred_camera()) == 2).all()


@pytest.mark.parametrize("cells", [1, 12, 90])
def test_a_surface_barely_in_front_of_one_drawn_earlier_is_not_taken_for_hidden(cells):
    # A near face, out of view, gets the first cluster drawn first; copies fill that cluster.
    near = rectangle(0.1, 0.1, 1).transformed(affine(translation=(50, 0, 0)))
    mesh = join([near, *[rectangle(2, 2, 2)] * 31, rectangle(2, 2, 1.999999, cells)])
    assert (render(mesh, centred_camera()) == np.float32(1.999999)).all()


def test_triangles_of_no_area_draw_nothing():
    on_a_row_of_pixels = [[-1, 0, 2], [0, 0, 2], [1, 0, 2], [0, 0, -1], [0.5, 0, 5]]
    faces = [[0, 1, 2], [1, 1, 1], [0, 0, 2], [0, 2, 3], [0, 2, 4]]
    assert np.isinf(render(Mesh(on_a_row_of_pixels, faces), centred_camera(41, 41))).all()


@given(seeds, st.sampled_from([0, 3]))
def test_the_order_of_faces_corners_and_vertices_changes_no_bit(seed, distance_m):
    rng = np.random.default_rng(seed)
    mesh, camera = join([lumpy_ball(3), triangle_soup(rng, 50)]), random_camera(rng, distance_m)
    order = rng.permutation(len(mesh.vertices))
    faces = rng.permuted(rng.permutation(np.argsort(order)[mesh.faces]), axis=1)
    shuffled = Mesh(mesh.vertices[order], faces)
    np.testing.assert_array_equal(render(shuffled, camera), render(mesh, camera))


@pytest.mark.parametrize("mesh", [lumpy_ball(6), closed_box(70), rectangle(1, 1, 0, 150)])
@pytest.mark.parametrize("distance_m", [0.5, 3])
def test_a_fine_mesh_is_the_nearest_of_its_parts_in_any_order(mesh, distance_m):
    """A part is sparse and hides nothing, so this holds the skipping of hidden faces to account."""
    rng = np.random.default_rng(3)
    camera, order = random_camera(rng, distance_m, 150, 200), rng.permutation(len(mesh.faces))
    parts = [Mesh(mesh.vertices, mesh.faces[part]) for part in np.array_split(order, 40)]
    expected_m = np.min([render(part, camera) for part in parts], axis=0)
    assert np.isfinite(expected_m).sum() > 1000
    np.testing.assert_array_equal(render(mesh, camera), expected_m)
    np.testing.assert_array_equal(
        render(Mesh(mesh.vertices, mesh.faces[order]), camera), expected_m
    )


@pytest.mark.parametrize("threads", [2, 3, 7, 100])
@pytest.mark.parametrize("views", [1, 2, 5])
def test_threads_change_no_bit(threads, views):
    rng = np.random.default_rng(views)
    mesh, cameras = lumpy_ball(6), [random_camera(rng, 3) for _ in range(views)]
    one, many = CpuRenderer(mesh), CpuRenderer(mesh, threads)
    np.testing.assert_array_equal(many.depth(cameras), one.depth(cameras))
    np.testing.assert_equal(many.window(cameras[0]), one.window(cameras[0]))


@pytest.mark.parametrize("origin_m", [3e3, 5e6])
def test_a_far_world_origin_costs_no_precision(origin_m):
    mesh, camera = lumpy_ball(4), random_camera(np.random.default_rng(0), 3, 200, 300)
    shift_m = np.array([1, -0.7, 0.1]) * origin_m
    pose = compose(camera.camera_from_world, affine(translation=-shift_m))
    far_m = render(
        mesh.transformed(affine(translation=shift_m)), Camera(camera.intrinsics, pose, 200, 300)
    )
    iou, errors_m = agreement(far_m, render(mesh, camera))
    assert iou == 1
    assert errors_m.max() < 2e-6
