"""Depth rendering: one interface, and a table of back ends that are imported only when opened."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.base.errors import InputError
from objecttwin.geometry.arrays import Floats32
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import checked_cameras, checked_mesh, not_finite
from objecttwin.render.interface import Renderer


def _open_cpu(mesh: Mesh, threads: int) -> Renderer:
    from objecttwin.render.cpu import CpuRenderer

    return CpuRenderer(mesh, threads)


def _open_nvdiffrast(mesh: Mesh, _threads: int) -> Renderer:
    from objecttwin.render import nvdiffrast_setup

    nvdiffrast_setup.require_installed()
    with nvdiffrast_setup.starting():
        from objecttwin.render.nvdiffrast import NvdiffrastRenderer

    return NvdiffrastRenderer(mesh)


BACKENDS: dict[str, Callable[[Mesh, int], Renderer]] = {
    "cpu": _open_cpu,
    "nvdiffrast": _open_nvdiffrast,
}


def open_renderer(mesh: Mesh, backend: str = "cpu", threads: int = 1) -> Renderer:
    """The named back end, holding this mesh."""
    if backend not in BACKENDS:
        raise InputError(f"There is no renderer {backend!r}. Choose from: {', '.join(BACKENDS)}.")
    return BACKENDS[backend](mesh, threads)


def render_depth(
    vertices: ArrayLike,
    faces: ArrayLike,
    intrinsics: ArrayLike,
    camera_from_world: ArrayLike,
    shape: tuple[int, int],
    backend: str = "cpu",
    threads: int = 1,
) -> Floats32:
    """The camera z of the nearest surface at each pixel centre: (n, h, w), inf where empty.

    `vertices` is (v, 3) in world metres and `faces` is (m, 3) integers. `camera_from_world` is
    (n, 4, 4) in OpenCV's axes, or one (4, 4). `intrinsics` is one (3, 3) or (n, 3, 3), with integer
    (u, v) a pixel's centre. `shape` is (height, width). A bad argument raises `ValueError`.
    """
    cameras = checked_cameras(intrinsics, camera_from_world, shape)
    renderer = open_renderer(checked_mesh(vertices, faces), backend, threads)
    if not renderer.is_finite:
        raise not_finite("vertices")
    return renderer.depth(cameras) if cameras else np.empty((0, *shape), np.float32)
