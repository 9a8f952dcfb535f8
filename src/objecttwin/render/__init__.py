"""Depth rendering: one interface, and a table of back ends that are imported only when opened."""

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.base.errors import InputError
from objecttwin.base.plugins import Table
from objecttwin.geometry.arrays import Floats32
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import checked_cameras, checked_mesh, not_finite
from objecttwin.render.interface import Backend, Renderer

RENDERERS: Table[Backend] = Table(
    "RENDERER",
    "objecttwin.render.backends.cpu",
    "objecttwin.render.backends.cuda",
    "objecttwin.render.backends.nvdiffrast",
)


def open_renderer(mesh: Mesh, backend: str = "cpu", threads: int = 1) -> Renderer:
    """Opens the named back end on this mesh."""
    if backend not in RENDERERS:
        raise InputError(f"There is no renderer {backend!r}. Choose from: {', '.join(RENDERERS)}.")
    return RENDERERS[backend].open(mesh, threads)


def same_bits_as(backend: str) -> str:
    """Names the back end whose results these are: `cpu`, for each that gives the CPU's bits."""
    return "cpu" if backend in RENDERERS and RENDERERS[backend].is_exact else backend


def render_depth(
    vertices: ArrayLike,
    faces: ArrayLike,
    intrinsics: ArrayLike,
    camera_from_world: ArrayLike,
    shape: tuple[int, int],
    backend: str = "cpu",
    threads: int = 1,
) -> Floats32:
    """Gives the camera z of the nearest surface at each pixel centre: (n, h, w), inf where empty.

    `vertices` is (v, 3) in world metres and `faces` is (m, 3) integers. `camera_from_world` is
    (n, 4, 4) in OpenCV's axes, or one (4, 4). `intrinsics` is one (3, 3) or (n, 3, 3), with integer
    (u, v) a pixel's centre. `shape` is (height, width). A bad argument raises `ValueError`.
    """
    cameras = checked_cameras(intrinsics, camera_from_world, shape)
    renderer = open_renderer(checked_mesh(vertices, faces), backend, threads)
    if not renderer.is_finite:
        raise not_finite("vertices")
    return renderer.depth(cameras) if cameras else np.empty((0, *shape), np.float32)
