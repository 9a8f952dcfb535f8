"""The kernels against two independent renderers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.reference_render import reference_depth
from support.rendering import agreement, closed_box, lumpy_ball, random_camera, triangle_soup

from objecttwin.geometry.mesh import join
from objecttwin.geometry.transforms import affine
from objecttwin.render import open_renderer


def assert_matches_reference(mesh, camera):
    expected_m = reference_depth(mesh, camera)
    assert np.isfinite(expected_m).any()
    np.testing.assert_allclose(open_renderer(mesh).depth([camera])[0], expected_m, rtol=2e-5)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([0, 1, 3]), st.sampled_from([0.03, 1, 100]))
def test_crossing_triangles_match_the_reference(seed, distance, scale_m):
    rng = np.random.default_rng(seed)
    mesh, camera = triangle_soup(rng, 130), random_camera(rng, distance)
    camera.camera_from_world[:3, 3] *= scale_m
    assert_matches_reference(mesh.transformed(affine(np.eye(3) * scale_m)), camera)


@pytest.mark.parametrize("seed", range(4))
def test_surfaces_that_nearly_hide_one_another_match_the_reference(seed):
    ball = lumpy_ball(3)
    shell = ball.transformed(affine(np.eye(3) * 1.001)).select(np.arange(1280) % 50 > 0)
    assert_matches_reference(join([shell, ball]), random_camera(np.random.default_rng(seed), 2))


@pytest.mark.parametrize(
    ("mesh", "distance_m"),
    [(lumpy_ball(1), 3), (lumpy_ball(7), 3), (lumpy_ball(5), 1.9), (closed_box(90), 0)],
)
def test_agrees_with_open3d_ray_casting(mesh, distance_m):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    scene = open3d.t.geometry.RaycastingScene(nthreads=1)
    scene.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    camera = random_camera(np.random.default_rng(1), distance_m, 480, 640)
    half_pixel = np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])
    rays = scene.create_rays_pinhole(
        camera.intrinsics + half_pixel, camera.camera_from_world, camera.width, camera.height
    )
    cast_m = scene.cast_rays(rays, nthreads=1)["t_hit"].numpy()

    iou, errors_m = agreement(open_renderer(mesh).depth([camera])[0], cast_m)
    assert iou >= 0.9999
    assert np.quantile(errors_m, 0.9999) <= 1e-4
