"""Memory, sizes and bad arguments."""

import numpy as np
import pytest
from support.rendering import centred_camera, rectangle

from objecttwin.base.errors import InputError
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.render import open_renderer
from objecttwin.render.interface import Target


def wall_target(height=48, width=64):
    shape = (height, width)
    return Target(centred_camera(*shape), np.full(shape, 2, np.float32), np.ones(shape, bool))


def test_views_and_poses_share_batches_that_shrink_with_the_budget(double, monkeypatch):
    renderer = open_renderer(rectangle(9, 9, 2), "nvdiffrast")
    arguments = [wall_target()] * 5, np.tile(np.eye(4), (60, 1, 1)), 0.05, 0.05
    assert (renderer.count(*arguments).overlap_px == 48 * 64).all()
    assert [len(pos) for pos, _, _ in double.calls] == [256, 44]

    monkeypatch.setattr("objecttwin.render.nvdiffrast._BATCH_BYTES", 50_000_000)
    renderer.count(*arguments)
    assert 1 < max(len(pos) for pos, _, _ in double.calls[2:]) < 30
    assert len({tri.data_ptr() for _, tri, _ in double.calls}) == 1, "uploaded more than once"


def test_no_targets_or_no_poses_give_empty_counts(double):
    renderer = open_renderer(rectangle(9, 9, 2), "nvdiffrast")
    assert renderer.count([], np.eye(4)[None], 0.05, 0.05).render_px.shape == (1, 0)
    assert renderer.count([wall_target()], np.empty((0, 4, 4)), 0.05, 0.05).render_px.shape == (
        0,
        1,
    )


def test_bad_arguments_are_refused(double):
    with pytest.raises(ValueError, match="vertex 3"):
        open_renderer(Mesh(np.eye(3), [[0, 1, 3]]), "nvdiffrast")
    renderer, target = open_renderer(rectangle(9, 9, 2), "nvdiffrast"), wall_target()
    with pytest.raises(ValueError, match="one image size"):
        renderer.depth([centred_camera(8, 8), centred_camera(8, 9)])
    with pytest.raises(ValueError, match="NaN"):
        renderer.count([target], np.full((1, 4, 4), np.nan), 0.05, 0.05)
    with pytest.raises(ValueError, match="its camera's shape"):
        renderer.count([Target(target.camera, target.depth_m.T, target.support)], [np.eye(4)], 1, 1)


def test_a_rasterizer_out_of_memory_is_explained(double, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("Cuda error: 2[cudaMalloc(&m_gpuPtr, bytes);]")

    monkeypatch.setattr(double, "rasterize", fail)
    with pytest.raises(InputError, match="out of memory"):
        open_renderer(rectangle(9, 9, 2), "nvdiffrast").depth([centred_camera()])


def test_cuda_draws_more_triangles_than_one_call_holds(cuda):
    mesh = join([rectangle(4, 3, 3, 2900), rectangle(0.5, 0.5, 2)])
    assert len(mesh.faces) > 2**24
    expected_m = np.full((480, 640), 3.0)
    expected_m[140:340, 220:420] = 2
    depth_m = open_renderer(mesh, "nvdiffrast").depth([centred_camera(480, 640, 400.0)])
    np.testing.assert_allclose(depth_m[0], expected_m, rtol=1e-6)


def test_cuda_counts_many_poses_of_a_large_image_in_bounded_memory(cuda):
    import torch

    renderer = open_renderer(rectangle(500, 500, 2, 500), "nvdiffrast")
    torch.cuda.reset_peak_memory_stats()
    counts = renderer.count([wall_target(3001, 4003)], np.tile(np.eye(4), (50, 1, 1)), 0.05, 0.05)
    assert (counts.overlap_px == 3001 * 4003).all()
    assert torch.cuda.max_memory_allocated() < 2**31
