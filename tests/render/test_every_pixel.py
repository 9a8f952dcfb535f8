"""Culling only spares work: a render has the bits of the formula at every pixel of every face."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rendering import lumpy_ball, random_camera, rectangle, triangle_soup

from objecttwin.geometry.camera import NEAR_PLANE_M, Camera, unproject
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import Shot, Target
from objecttwin.render.projections import projections_of

seeds = st.integers(0, 2**32)


def by_the_formula(mesh, camera, placement):
    """Gives the depth and the first nearest face, as docs/rendering.md defines them."""
    matrix, (x, y, z) = projections_of([camera], placement[None])[0], mesh.vertices.T
    uz, vz, z = (row[0] * x + row[1] * y + row[2] * z + row[3] for row in matrix[:3])
    inverse = 1 / z
    u, v = (
        ((np.rint(along * inverse * 2**28) + np.rint(centre * 2**28)) / 2**28)[mesh.faces.T, None]
        - pixels.ravel()
        for along, centre, pixels in zip(
            (uz, vz), matrix[3], np.indices((camera.height, camera.width))[::-1], strict=False
        )
    )
    areas = u[[1, 2, 0]] * v[[2, 0, 1]] - v[[1, 2, 0]] * u[[2, 0, 1]]
    areas, weights = np.sort(areas, 0), np.sort(areas * inverse[mesh.faces.T, None], 0)
    with np.errstate(all="ignore"):
        z_m = (areas[0] + areas[2] + areas[1]) / (weights[0] + weights[2] + weights[1])
        z_m = z_m.astype(np.float32)
    z_m[~(((weights[0] >= 0) | (weights[2] <= 0)) & (z_m >= np.float32(NEAR_PLANE_M)))] = np.inf
    is_off_box = (u.min(0) > 0) | (u.max(0) < 0) | (v.min(0) > 0) | (v.max(0) < 0)
    z_m[is_off_box & (z[mesh.faces] > 0).all(axis=1)[:, None]] = np.inf
    depth_m = z_m.min(axis=0).reshape(camera.height, camera.width)
    return depth_m, np.where(depth_m < np.inf, z_m.argmin(axis=0).reshape(depth_m.shape), -1)


def rendered(mesh, camera, placement):
    seen, shape = CpuRenderer(mesh).faces_seen(camera, placement), (camera.height, camera.width)
    depth_m, faces = np.full(shape, np.inf, np.float32), np.full(shape, -1)
    depth_m[seen.rows, seen.columns], faces[seen.rows, seen.columns] = seen.depth_m, seen.faces
    return depth_m, faces


@given(seeds, st.sampled_from([1, 4, 20]), st.sampled_from([0, 1e-7, 1e-4]), st.booleans())
def test_corners_on_or_a_hair_off_pixel_centres(seed, size_px, hair_px, is_far):
    rng = np.random.default_rng(seed)
    camera = random_camera(rng, 2, 12, 40)
    corners = rng.integers(0, (40, 12), (70, 1, 2)) + rng.integers(
        -size_px, size_px + 1, (70, 3, 2)
    )
    u, v = (corners + rng.normal(size=corners.shape) * hair_px).reshape(-1, 2).T
    shift_m = rng.normal(size=3) * 5e6 * is_far
    vertices = unproject(camera, u, v, rng.uniform(1, 1.2, len(u))) + shift_m
    arguments = Mesh(vertices, np.arange(210).reshape(-1, 3)), camera, affine(translation=-shift_m)
    np.testing.assert_equal(rendered(*arguments), by_the_formula(*arguments))


@given(seeds, st.sampled_from([0, 1, 3]), st.sampled_from([1e-20, 1, 1e20]))
def test_faces_of_every_size_and_place_in_any_unit(seed, distance_m, unit_m):
    rng = np.random.default_rng(seed)
    soup, camera = triangle_soup(rng, 70), random_camera(rng, distance_m, 12, 40)
    arguments = Mesh(soup.vertices / unit_m, soup.faces), camera, affine(np.eye(3) * unit_m)
    np.testing.assert_equal(rendered(*arguments), by_the_formula(*arguments))


@pytest.mark.parametrize("hole", [(0, 0), (0, 39), (5, 15), (6, 16), (10, 32), (11, 39)])
def test_a_cluster_shows_through_one_pixel_of_a_wall_under_a_skewed_mirror(hole):
    lens = np.array([[-50, 9, 20], [0, 70, 6], [0, 0, 1.0]])
    camera, placement = Camera(lens, np.eye(4), 12, 40), affine(np.diag([-3, 0.01, 40]))
    wall = np.delete(np.argwhere(np.ones((12, 40))), hole[0] * 40 + hole[1], axis=0)
    # A face round each other pixel, one repeated to fill the last cluster, and a large one behind.
    near = wall[[*range(len(wall)), *[0] * 33], None] + [[-0.4, -0.4], [0.4, -0.4], [0, 0.4]]
    v, u = np.vstack([*near, [[-1, -1], [30, -1], [-1, 100]]]).T
    z_m = np.repeat([1.0, 2.0], [3 * len(near), 3])
    mesh = Mesh(unproject(camera, u, v, z_m), np.arange(len(u)).reshape(-1, 3))
    arguments = mesh.transformed(np.linalg.inv(placement)), camera, placement
    depth_m, faces = rendered(*arguments)
    assert np.argwhere(faces >= len(near)).tolist() == [[*hole]]
    np.testing.assert_equal((depth_m, faces), by_the_formula(*arguments))


def test_a_regrouped_mesh_still_shows_the_first_of_its_equal_faces():
    ball, rng = lumpy_ball(4), np.random.default_rng(0)
    mesh = Mesh(ball.vertices, rng.permutation(np.vstack([ball.faces, ball.faces[:, [1, 0, 2]]])))
    arguments = mesh, random_camera(rng, 3, 7, 9), np.eye(4)
    depth_m, faces = by_the_formula(*arguments)
    assert (faces >= 0).sum() > 10
    np.testing.assert_equal(rendered(*arguments), (depth_m, faces))


@pytest.mark.parametrize("threads", [1, 3])
def test_poses_that_are_drawn_together_give_what_each_does_alone(threads):
    rng, renderer = np.random.default_rng(1), CpuRenderer(lumpy_ball(2), threads)
    recorded_m, support = np.full((48, 64), 3, np.float32), rng.random((48, 64)) < 0.5
    targets = [Target(random_camera(rng, 4, 48, 64), recorded_m, support) for _ in range(2)]
    poses = np.array([affine(translation=shift_m) for shift_m in rng.normal(0, 2, (70, 3))])
    alone = np.hstack([renderer.count(targets, pose[None], 1, 2) for pose in poses])
    assert 20 < np.count_nonzero(alone[0]) < 140
    np.testing.assert_array_equal(renderer.count(targets, poses, 1, 2), alone)
    shots = [Shot(target.camera, pose) for pose in poses for target in targets]
    np.testing.assert_equal(renderer.windows(shots), [renderer.window(*shot) for shot in shots])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_bad_values_are_found_in_a_mesh_that_is_regrouped_first(value):
    wall, rng = rectangle(2, 2, 2, cells=60), np.random.default_rng(0)
    vertices = np.vstack([wall.vertices, np.full(3, value)])
    faces = rng.permutation(np.vstack([wall.faces, np.full((50, 3), len(wall.vertices))]))
    assert not CpuRenderer(Mesh(vertices, faces)).is_finite
    faces[0, 0] = 2**31 - 1
    with pytest.raises(ValueError, match="vertex 2147483647"):
        CpuRenderer(Mesh(vertices, faces))


def on_pixels(corners_px, z_m, height, width):
    """Gives the arguments that render faces with these (n, 3, 2) corners (u, v), at (n,) depths."""
    camera = Camera(np.diag([64.0, 64, 1]), np.eye(4), height, width)
    u, v = np.reshape(corners_px, (-1, 2)).T
    vertices = unproject(camera, u, v, np.repeat(z_m, 3))
    return Mesh(vertices, np.arange(len(u)).reshape(-1, 3)), camera, np.eye(4)


@pytest.mark.parametrize("unit_m", [1e-300, 1e300])
def test_small_faces_in_units_near_the_ends_of_float64(unit_m):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 12, (70, 1, 2)) + rng.normal(size=(70, 3, 2))
    mesh, camera, _ = on_pixels(corners, np.ones(70), 12, 12)
    arguments = Mesh(mesh.vertices / unit_m, mesh.faces), camera, affine(np.eye(3) * unit_m)
    np.testing.assert_equal(rendered(*arguments), by_the_formula(*arguments))


def test_a_sliver_does_not_show_at_a_pixel_that_it_points_at():
    # All three corners are so nearly in line with the pixel (0, 0) that two areas come out as zero.
    tip = np.array([2**20, 2**20 + 1])
    corners = np.array([tip, tip * 300_004, tip * 400_001 + 1]) / 2**28
    # The second face puts that pixel in the window.
    arguments = on_pixels([corners, [[-1, -1], [2, -1], [-1, 2]]], [1, 2], 4, 4)
    depth_m, faces = by_the_formula(*arguments)
    assert faces[0, 0] == 1
    np.testing.assert_equal(rendered(*arguments), (depth_m, faces))
