"""`cuda` gives the CPU's bits: on the host's build of its kernels, and on a GPU if there is one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
from support import hard_faces
from support.host_device import on_host
from support.rendering import (
    centred_camera,
    closed_box,
    lumpy_ball,
    random_camera,
    rectangle,
    triangle_soup,
)

from objecttwin import render_depth
from objecttwin.base.errors import InputError
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose
from objecttwin.render import open_renderer
from objecttwin.render.cuda.shared_gpu import shared_gpu
from objecttwin.render.interface import Shot, Target

BALL = lumpy_ball(3)


@pytest.fixture(params=["host", "gpu"], autouse=True)
def device(request):
    """Gives the host's stand-in, or None on a GPU."""
    if request.param == "gpu":
        try:
            open_renderer(BALL, "cuda")
        except InputError as error:
            pytest.skip(str(error))
    with on_host() if request.param == "host" else nullcontext() as device:
        yield device


def both(mesh):
    return open_renderer(mesh, "cuda"), open_renderer(mesh, "cpu")


def same_depth(mesh, *cameras):
    ours, theirs = (renderer.depth(cameras) for renderer in both(mesh))
    assert ours.dtype == theirs.dtype
    np.testing.assert_array_equal(ours, theirs)
    return ours


def same_counts(mesh, *arguments):
    ours, theirs = (renderer.count(*arguments) for renderer in both(mesh))
    for field, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(field, expected, strict=True)
    return ours


def targets_of(mesh, rng, shapes, distance_m=3):
    """Noisy recordings with holes, each with a support that covers part of the mesh."""
    targets = []
    for shape in shapes:
        camera = random_camera(rng, distance_m, *shape)
        true_m = open_renderer(mesh).depth([camera])[0]
        depth_m = np.minimum(true_m, 3.5) + np.abs(rng.normal(0, 0.03, shape))
        depth_m = np.where(rng.random(shape) < 0.1, 0, depth_m).astype(np.float32)
        support = np.isfinite(true_m) & (depth_m > 0) & (rng.random(shape) < 0.8)
        targets.append(Target(camera, depth_m, support))
    return targets


def placements(rng, count):
    linear, shifts = rng.normal(0, 0.04, (count, 3, 3)), rng.normal(0, 0.05, (count, 3))
    return np.array([affine(np.eye(3) + one, at) for one, at in zip(linear, shifts, strict=True)])


def whole(window, camera):
    image_m = np.full((camera.height, camera.width), np.inf, np.float32)
    image_m[window.rows, window.columns] = window.depth_m
    return image_m


@pytest.mark.parametrize("faces_of", hard_faces.MAKERS)
def test_hard_faces(faces_of, device):
    hits = 0
    for seed in range(50 if device else 1000):
        rng = np.random.default_rng(seed)
        shape = rng.integers(1, 90, 2).tolist()
        # The centred camera's arithmetic is exact, so corners land where they were aimed.
        camera = random_camera(rng, 1, *shape) if seed % 2 else centred_camera(*shape, 32.0)
        mesh = faces_of(rng, camera, rng.choice([1, 3, 20, 200]))
        hits += np.isfinite(same_depth(mesh, camera)).sum()
    assert hits > 100


@pytest.mark.parametrize("seed", range(4))
def test_meshes_of_many_blocks_from_inside_near_and_far(seed):
    rng = np.random.default_rng(seed)
    mesh = join([lumpy_ball(4), triangle_soup(rng, 60)])
    mesh = Mesh(mesh.vertices, rng.permutation(mesh.faces))
    cameras = [random_camera(rng, distance_m, 101, 150) for distance_m in (0, 0.9, 3, 40)]
    assert np.isfinite(same_depth(mesh, *cameras)).any(axis=(1, 2)).all()


@pytest.mark.parametrize("cells", [1, 2, 20])
@pytest.mark.parametrize("shift_m", [0, NEAR_PLANE_M, NEAR_PLANE_M - 1, 1 - 1e-9])
def test_a_closed_box_with_vertices_on_pixel_centres_and_the_near_or_camera_plane(cells, shift_m):
    camera = centred_camera(61, 81, 20.0, affine(translation=(0, 0, shift_m)))
    assert np.isfinite(same_depth(closed_box(cells), camera)).all()


@pytest.mark.parametrize("shape", [(1, 1), (2, 2500), (2500, 2), (1, 2**20 + 40)])
def test_images_of_extreme_shapes(shape):
    camera = centred_camera(*shape, focal_px=max(shape) / 2)
    target = Target(camera, np.full(shape, 2.25, np.float32), np.ones(shape, bool))
    counts = same_counts(rectangle(2.1, 2.1, 2, 3), [target], np.eye(4)[None], 0.05, 0.05)
    assert [one.item() for one in counts] == [np.prod(shape), np.prod(shape), np.prod(shape) / 4]


def test_a_far_world_origin():
    camera, shift_m = random_camera(np.random.default_rng(0), 3), np.array([5e6, -3e6, 4e5])
    pose = compose(camera.camera_from_world, affine(translation=-shift_m))
    mesh = BALL.transformed(affine(translation=shift_m))
    assert np.isfinite(same_depth(mesh, Camera(camera.intrinsics, pose, 45, 61))).any()


def test_unused_vertices_that_are_not_finite_change_nothing():
    strays = [[np.nan, 0, 1], [0, 0, np.inf], [-np.inf, np.inf, 2], [1e308, 0, 1e-3]]
    mesh = Mesh(np.vstack([BALL.vertices, strays]), BALL.faces)
    camera = random_camera(np.random.default_rng(0), 3)
    np.testing.assert_array_equal(same_depth(mesh, camera), same_depth(BALL, camera))
    assert [open_renderer(one, "cuda").is_finite for one in (BALL, mesh)] == [True, False]


def test_meshes_with_nothing_to_draw():
    sheet, camera = rectangle(1, 1, 2), centred_camera()
    target = Target(camera, np.ones((48, 64), np.float32), np.ones((48, 64), bool))
    aside, behind = sheet.vertices + np.array([50, 0, 0]), -sheet.vertices
    for parts in (([], []), (sheet.vertices, []), (aside, sheet.faces), (behind, sheet.faces)):
        view = camera.intrinsics, np.eye(4), (48, 64)
        assert np.isinf(render_depth(*parts, *view, backend="cuda")).all()
        assert not np.any(same_counts(Mesh(*parts), [target], np.eye(4)[None], 9, 9))


def test_no_targets_poses_or_shots():
    targets = targets_of(BALL, np.random.default_rng(0), [(9, 9)])
    assert same_counts(BALL, [], np.eye(4)[None], 1, 1).render_px.shape == (1, 0)
    assert same_counts(BALL, targets, np.empty((0, 4, 4)), 1, 1).render_px.shape == (0, 1)
    assert open_renderer(BALL, "cuda").windows([]) == []
    assert same_depth(BALL).shape == (0, 0, 0)


@pytest.mark.parametrize("support_tolerance_m", [0, 0.05, np.inf])
@pytest.mark.parametrize("distance_m", [0.2, 3])
def test_counts_in_targets_of_several_sizes(distance_m, support_tolerance_m):
    rng = np.random.default_rng(2)
    targets = targets_of(BALL, rng, [(70, 100), (133, 31), (7, 9)], distance_m)
    poses = np.vstack([[np.eye(4)], placements(rng, 3)])
    counts = same_counts(BALL, targets, poses, 0.02, support_tolerance_m)
    assert (counts.render_px[0] >= counts.overlap_px[0]).all() and counts.overlap_px[0].all()


def test_a_target_of_other_types_and_layouts_with_odd_depths():
    recorded_m = np.resize([2, 0, -1, np.nan, 1.75, np.nextafter(np.float32(1.75), 0), 3], (64, 48))
    support = np.resize(np.uint8([0, 255, 1]), (64, 48))
    target = Target(centred_camera(), recorded_m.T, support.T)
    counts = same_counts(rectangle(9, 9, 2), [target], np.eye(4)[None], 0.25, 0.25)
    assert counts.render_px == np.isin(recorded_m, [2, 1.75, 3]).sum()


def test_windows_hold_the_cpus_pixels_and_little_else():
    rng = np.random.default_rng(3)
    cameras = [random_camera(rng, 9, *shape) for shape in ((90, 120), (55, 41), (90, 120))]
    poses = [*placements(rng, 2), affine(translation=(0, 99, 0)), np.diag([-1.0, 1, 1, 1])]
    shots = [Shot(camera, pose) for pose in poses for camera in cameras]
    shots += [shots[at] for at in rng.permutation(len(shots))]
    ours, theirs = (renderer.windows(shots) for renderer in both(BALL))
    for shot, window, expected in zip(shots, ours, theirs, strict=True):
        np.testing.assert_array_equal(whole(window, shot.camera), whole(expected, shot.camera))
    assert 0 < np.isfinite(ours[0].depth_m).sum() > ours[0].depth_m.size / 2


def test_a_placement_that_is_stored_by_columns():
    rng = np.random.default_rng(6)
    camera, (pose,) = random_camera(rng, 3), placements(rng, 1)
    mesh = hard_faces.at_a_tie(rng, camera, 50).transformed(np.linalg.inv(pose))
    ours, theirs = (one.windows([Shot(camera, np.asfortranarray(pose))])[0] for one in both(mesh))
    np.testing.assert_array_equal(whole(ours, camera), whole(theirs, camera))


@pytest.mark.parametrize("budget_bytes", [1, 400_000])
def test_a_small_budget_changes_no_bit(budget_bytes, monkeypatch):
    monkeypatch.setattr(shared_gpu()._device, "budget_bytes", budget_bytes)
    rng = np.random.default_rng(4)
    targets = targets_of(BALL, rng, [(45, 61), (80, 70), (45, 61)])
    assert same_counts(BALL, targets, placements(rng, 5), 0.05, 0.2).overlap_px.all()
    same_depth(BALL, *[targets[0].camera, targets[2].camera] * 4)


def test_threads_with_meshes_of_their_own_get_their_own_results():
    def search(backend, seed):
        rng = np.random.default_rng(seed)
        mesh = join([BALL, triangle_soup(rng, 1 + 90 * seed)])
        renderer, found = open_renderer(mesh, backend), []
        targets = targets_of(mesh, rng, rng.integers(10, 50, (2, 2)).tolist())
        for count in range(1, 4):
            poses, camera = placements(rng, count), targets[0].camera
            found.append(tuple(renderer.count(targets, poses, 0.01 * seed, 0.1)))
            found.append(whole(renderer.windows([Shot(camera, poses[0])])[0], camera))
        return found

    with ThreadPoolExecutor(6) as pool:
        ours = list(pool.map(partial(search, "cuda"), range(6)))
    np.testing.assert_equal(ours, [search("cpu", seed) for seed in range(6)])


def test_large_meshes_and_images_again_and_again(device):
    if device:
        pytest.skip("only a GPU can show its races, and this would be slow without one")
    rng = np.random.default_rng(5)
    mesh = join([lumpy_ball(7), closed_box(3).transformed(affine(np.eye(3) * 5))])
    targets = targets_of(mesh, rng, [(680, 1200), (3001, 4003), (480, 640)])
    arguments = targets, placements(rng, 30), 0.05, 0.05
    expected, renderer = same_counts(mesh, *arguments), open_renderer(mesh, "cuda")
    for _ in range(20):
        np.testing.assert_equal(renderer.count(*arguments), expected)
