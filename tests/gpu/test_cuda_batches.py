"""What `cuda` asks of its device: batches, copies and memory."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.host_device import on_host
from support.rendering import centred_camera, rectangle

from objecttwin.base.errors import MayPass
from objecttwin.geometry.mesh import Mesh
from objecttwin.render import open_renderer
from objecttwin.render.cuda.kernels import RENDER
from objecttwin.render.cuda.shared_gpu import shared_gpu
from objecttwin.render.interface import Shot, Target

WALL, UNMOVED = rectangle(9, 9, 2), np.eye(4)[None]


def wall_target(height=48, width=64):
    shape = (height, width)
    return Target(centred_camera(*shape), np.full(shape, 2, np.float32), np.ones(shape, bool))


def overlap_px(renderer, targets, poses=1):
    return renderer.count(targets, UNMOVED.repeat(poses, 0), 0.05, 0.05).overlap_px


def test_poses_and_image_sizes_share_a_batch_and_only_the_renders_are_sent_again():
    with on_host() as device:
        renderer, targets = open_renderer(WALL, "cuda"), [wall_target(), wall_target(9, 7)]
        assert (overlap_px(renderer, targets, 10) == [48 * 64, 9 * 7]).all()
        before = device.uploaded_bytes
        overlap_px(renderer, targets, 10)
    assert device.batches == [20, 20]
    assert device.uploaded_bytes - before == device.downloaded_bytes / 2 == 20 * RENDER.itemsize


def test_only_a_window_comes_back():
    with on_host() as device:
        shot = Shot(centred_camera(480, 640), np.eye(4))
        (window,) = open_renderer(rectangle(0.5, 0.25, 2), "cuda").windows([shot])
    assert window[:2] == (slice(235, 245), slice(310, 330))
    assert device.downloaded_bytes == RENDER.itemsize + 10 * 20 * 4


def test_memory_stays_within_the_budget_however_many_poses_and_targets():
    budget = 400_000
    with on_host(budget_bytes=budget) as device:
        renderer, targets = open_renderer(WALL, "cuda"), [wall_target() for _ in range(60)]
        assert (overlap_px(renderer, targets[:1], 30) == 48 * 64).all()
        assert len(device.batches) > 5 and max(device.batches) > 1
        assert all(overlap_px(renderer, [target]) == 48 * 64 for target in targets)
        assert device.peak_bytes < 2 * budget + 20_000  # the mesh, and a target on its way in
        del renderer, targets
        assert device.held_bytes <= budget


def test_the_room_for_a_render_beyond_the_budget_is_given_back():
    with on_host(budget_bytes=200_000) as device:
        renderer = open_renderer(WALL, "cuda")
        assert (renderer.depth([centred_camera(300, 400, 400.0)]) == 2).all()
        renderer.depth([centred_camera()])
        assert device.held_bytes < 201_000 < device.peak_bytes


@pytest.mark.parametrize("first_try_fails", [False, True])
def test_calls_that_meet_a_busy_device_go_together(first_try_fails, monkeypatch):
    with on_host() as device, ThreadPoolExecutor(4) as pool:
        launch, calls, faults = device.launch, [], [MayPass("no")] * first_try_fails

        def call(cells):
            renderer = open_renderer(rectangle(9, 9, 2, cells), "cuda")
            return overlap_px(renderer, [wall_target(cells, 10)], cells).tolist()

        def busy_until_all_wait(*arguments):
            if not calls:
                calls.extend(pool.submit(call, cells) for cells in (2, 3, 4))
                deadline = time.monotonic() + 30
                while len(shared_gpu()._waiting) < 3 and time.monotonic() < deadline:
                    time.sleep(0.001)
            elif faults:
                raise faults.pop()
            launch(*arguments)

        monkeypatch.setattr(device, "launch", busy_until_all_wait)
        assert call(1) == [[10]]
        ended = [(cells, one) for cells, one in enumerate(calls, 2) if not one.exception(30)]
    assert len(ended) == 3 - first_try_fails
    assert all(one.result() == [[10 * cells]] * cells for cells, one in ended)
    assert first_try_fails or device.batches == [1, 2 + 3 + 4]


def test_a_call_works_after_one_that_ran_out_of_memory():
    with on_host(memory_bytes=1_000_000):
        renderer = open_renderer(WALL, "cuda")
        with pytest.raises(MayPass, match="out of memory"):
            renderer.depth([centred_camera(600, 600)])
        assert overlap_px(renderer, [wall_target()]) == 48 * 64


def test_bad_arguments_are_refused():
    with on_host() as device:
        for index in (3, -1):
            with pytest.raises(ValueError, match=f"vertex {index}"):
                open_renderer(Mesh(np.eye(3), [[0, 1, index]]), "cuda")
        renderer, target = open_renderer(WALL, "cuda"), wall_target()
        with pytest.raises(ValueError, match="one image size"):
            renderer.depth([centred_camera(8, 8), centred_camera(8, 9)])
        with pytest.raises(ValueError, match="NaN"):
            renderer.count([target], UNMOVED * np.nan, 0.05, 0.05)
        with pytest.raises(ValueError, match="its camera's shape"):
            overlap_px(renderer, [Target(target.camera, target.depth_m.T, target.support)])
    assert not device.batches
