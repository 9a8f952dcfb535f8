"""`nvdiffrast`: whether it can run, and what to tell the user where it cannot."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from threading import Lock
from typing import TYPE_CHECKING, Any

from objecttwin.base.errors import MayPass
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.backends import faults
from objecttwin.render.interface import Backend, Renderer

if TYPE_CHECKING:
    import torch

# Earlier releases leave holes along clipped edges, or crash on large images.
_OLDEST = (0, 3, 5)
_GET_TORCH = "Install a CUDA build of PyTorch (https://pytorch.org/get-started/)"
_GET_NVDIFFRAST = "Install it as https://nvlabs.github.io/nvdiffrast/ describes"
# A thread that waits for another's import gets half a module if that fails, and not the cause.
_importing = Lock()


def cannot_run(cause: str, fix: str) -> MayPass:
    return faults.cannot_run("nvdiffrast", cause, fix)


def _check() -> None:
    """Checks what can be known with no import and no GPU, as on a cluster's submit host."""
    torch_version = _installed("torch", _GET_TORCH)
    if re.search(r"\+(cpu|rocm|xpu)", torch_version):
        raise cannot_run(f"torch {torch_version} was built without CUDA", _GET_TORCH)
    found = _installed("nvdiffrast", _GET_NVDIFFRAST)
    if tuple(map(int, re.findall(r"\d+", found)[:3])) < _OLDEST:
        oldest = ".".join(map(str, _OLDEST))
        raise cannot_run(f"version {found} has faults that {oldest} mends", "Upgrade it")


@contextmanager
def _starting() -> Iterator[None]:
    """Explains a failure to start the libraries, which may be installed and yet broken."""
    try:
        yield
    except (ImportError, OSError, RuntimeError) as error:
        said = str(error).strip().partition("\n")[0]
        raise cannot_run(
            f"it failed to start ({said})",
            "Check that the GPU has free memory and nvdiffrast was built for it and this torch",
        ) from error


@_starting()
def connect() -> tuple[Any, Any, "torch.device"]:
    """Gives the module `nvdiffrast.torch`, a new rasterizer context, and the GPU that it is on."""
    import torch

    if not torch.cuda.is_available():
        raise cannot_run(f"torch {torch.__version__} finds no CUDA GPU", "Run where there is one")
    import nvdiffrast.torch as operations

    device = torch.device("cuda", torch.cuda.current_device())
    return operations, operations.RasterizeCudaContext(device), device


def _installed(distribution: str, fix: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:
        raise cannot_run(f"{distribution} is not installed", fix) from None


def _open(mesh: Mesh, _threads: int) -> Renderer:
    _check()
    with _importing, _starting():
        from objecttwin.render.nvdiffrast import NvdiffrastRenderer

    return NvdiffrastRenderer(mesh)


RENDERER = Backend(_open, _check, extras=("nvdiffrast", "torch"), needs_gpu=True)
