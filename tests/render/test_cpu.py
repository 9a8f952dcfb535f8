"""Windows and counts, against plain numpy on whole images."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.rendering import centred_camera, lumpy_ball, random_camera, rectangle, triangle_soup

from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, yaw
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import Target


@given(st.integers(0, 2**32), st.sampled_from([-3, 0, 1, 5]), st.sampled_from([1, 3]))
def test_a_window_holds_the_whole_render(seed, distance_m, threads):
    rng = np.random.default_rng(seed)
    mesh, camera = triangle_soup(rng, 70), random_camera(rng, distance_m, 150, 200)
    window = CpuRenderer(mesh, threads).window(camera)
    image_m = np.full((150, 200), np.inf, np.float32)
    image_m[window.rows, window.columns] = window.depth_m
    np.testing.assert_array_equal(image_m, CpuRenderer(mesh).depth([camera])[0])


def test_a_window_on_a_vast_canvas_is_only_as_large_as_the_mesh():
    square = rectangle(0.105, 0.105, 1, cells=9)
    with_unused_vertex = Mesh(np.vstack([square.vertices, [900, 900, 1]]), square.faces)
    window = CpuRenderer(with_unused_vertex).window(centred_camera(200_001, 200_001, 100.0))
    assert window.rows == window.columns == slice(99_990, 100_011)
    np.testing.assert_array_equal(window.depth_m, np.ones((21, 21)))


def test_a_window_stays_small_for_a_mesh_that_passes_the_camera():
    rod = Mesh([[0.0105, -0.0105, -5], [0.0105, 0.0105, -5], [0.0105, 0, 5]], [[0, 1, 2]])
    window = CpuRenderer(rod).window(centred_camera(9001, 9001, 100.0))
    assert window.columns == slice(4501, 4606)
    assert window.rows == slice(4448, 4553)


@pytest.mark.parametrize("shift_m", [(0, 0, -3), (90, 0, 3), (0, -90, 3)])
def test_a_mesh_out_of_view_has_an_empty_window(shift_m):
    camera = centred_camera(camera_from_world=affine(translation=shift_m))
    assert CpuRenderer(lumpy_ball(2), threads=2).window(camera).depth_m.shape == (0, 0)


def noisy_target(rng, mesh, height, width):
    camera = random_camera(rng, 3, height, width)
    true_m = CpuRenderer(mesh).depth([camera])[0]
    recorded_m = np.minimum(true_m, 3) + rng.normal(0, 0.05, true_m.shape).astype(np.float32)
    recorded_m[rng.random(true_m.shape) < 0.1] = 0
    return Target(camera, recorded_m, np.abs(true_m - recorded_m) < 0.07)


@pytest.mark.parametrize("threads", [1, 2, 40])
@pytest.mark.parametrize("support_tolerance_m", [0.05, 0.4, np.inf])
def test_counts_match_numpy(threads, support_tolerance_m):
    rng, mesh = np.random.default_rng(5), lumpy_ball(3)
    targets = [noisy_target(rng, mesh, *shape) for shape in [(60, 80), (97, 53), (60, 80)]]
    poses = [
        np.eye(4),
        compose(affine(np.diag([1.3, 0.8, -1]), (0.2, 0, 0.1)), yaw(0.4)),
        affine(translation=(500, 0, 0)),
    ]
    counts = CpuRenderer(mesh, threads).count(targets, np.array(poses), 0.05, support_tolerance_m)

    for at in np.ndindex(3, 3):
        target = targets[at[1]]
        z_m = CpuRenderer(mesh.transformed(poses[at[0]])).depth([target.camera])[0]
        behind_m = z_m.astype(float) - target.depth_m
        allowed_m = np.where(target.support, support_tolerance_m, 0.05)
        rendered = np.isfinite(z_m) & (target.depth_m > 0) & (behind_m <= allowed_m)
        overlap = rendered & target.support
        expected = rendered.sum(), overlap.sum(), np.abs(behind_m[overlap]).sum()
        assert tuple(table[at] for table in counts) == expected
    assert (counts.render_px[:2] > counts.overlap_px[:2]).all()
    assert counts.overlap_px[:2].all()


def test_the_tolerance_is_inclusive():
    target = Target(centred_camera(), np.full((48, 64), 2, np.float32), np.ones((48, 64), bool))
    poses = np.array([affine(translation=(0, 0, z_m)) for z_m in (0.25, 0.250001)])
    counts = CpuRenderer(rectangle(9, 9, 2)).count([target], poses, 0, 0.25)
    assert [table.tolist() for table in counts] == [[[3072], [0]], [[3072], [0]], [[768], [0]]]


@pytest.mark.parametrize("unit_m", [1e-9, 1e-3, 1e6])
def test_a_mesh_may_be_in_any_unit(unit_m):
    mesh = lumpy_ball(3)
    targets = [noisy_target(np.random.default_rng(2), mesh, 90, 120)]
    expected = CpuRenderer(mesh).count(targets, np.eye(4)[None], 0.05, 0.05)
    in_units = CpuRenderer(Mesh(mesh.vertices / unit_m, mesh.faces))
    counts = in_units.count(targets, affine(np.eye(3) * unit_m)[None], 0.05, 0.05)
    np.testing.assert_allclose(counts, expected, rtol=1e-7)


def test_no_poses_or_no_targets_give_empty_counts():
    renderer = CpuRenderer(lumpy_ball(1), threads=2)
    target = noisy_target(np.random.default_rng(0), lumpy_ball(1), 9, 9)
    assert renderer.count([], np.eye(4)[None], 0.1, 0.1).render_px.shape == (1, 0)
    assert renderer.count([target], np.empty((0, 4, 4)), 0.1, 0.1).render_px.shape == (0, 1)


def test_what_would_read_outside_an_array_is_refused():
    with pytest.raises(ValueError, match="vertex 3"):
        CpuRenderer(Mesh(np.eye(3), [[0, 1, 3]]))
    too_small = Target(centred_camera(), np.ones((4, 4), np.float32), np.ones((4, 4), bool))
    with pytest.raises(ValueError, match="camera's shape"):
        CpuRenderer(lumpy_ball(1)).count([too_small], np.eye(4)[None], 0.1, 0.1)


def test_a_placement_that_is_not_finite_is_refused():
    target = noisy_target(np.random.default_rng(0), lumpy_ball(1), 9, 9)
    with pytest.raises(ValueError, match="NaN"):
        CpuRenderer(lumpy_ball(1)).count([target], np.full((1, 4, 4), np.nan), 0.1, 0.1)
