"""`cpu`: our own rasterizer, which needs no extra."""

from objecttwin.geometry.mesh import Mesh
from objecttwin.render.interface import Backend, Renderer


def _open(mesh: Mesh, threads: int) -> Renderer:
    from objecttwin.render.cpu import CpuRenderer

    return CpuRenderer(mesh, threads)


RENDERER = Backend(_open, is_exact=True)
