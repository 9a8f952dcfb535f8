"""`cuda`: our own kernels on an NVIDIA GPU, through CuPy."""

from importlib.util import find_spec

from objecttwin.geometry.mesh import Mesh
from objecttwin.render.backends.faults import cannot_run
from objecttwin.render.interface import Backend, Renderer


def is_installed() -> bool:
    """Looks for CuPy with no import and no GPU, as on a cluster's submit host."""
    return find_spec("cupy") is not None


def _check() -> None:
    if not is_installed():
        raise cannot_run("cuda", "CuPy is not installed", "Run `pip install 'objecttwin[cuda]'`")


def _open(mesh: Mesh, _threads: int) -> Renderer:
    from objecttwin.render.cuda.renderer import CudaRenderer

    _check()
    return CudaRenderer(mesh)


RENDERER = Backend(_open, _check, extras=("cupy",), needs_gpu=True, is_exact=True)
