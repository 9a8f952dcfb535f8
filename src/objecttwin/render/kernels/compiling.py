"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit, types

from objecttwin.geometry.camera import NEAR_PLANE_M

# Numba's disk cache watches only a kernel's own file, though its code comes from several. The
# cache files are named for the kernel, so a digest in that name retires them on any change.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
_DIGEST = hashlib.sha256(repr((_SOURCES, NEAR_PLANE_M)).encode()).hexdigest()[:12]

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

# For functions that only kernels call.
helper = njit(no_cpython_wrapper=True, **_OPTIONS)
inlined = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def kernel(*arguments: Any, **options: Any) -> Callable[[Any], Any]:
    """Compiles a function for exactly these argument types, to run without the GIL."""

    def compiled(function: Any) -> Any:
        function.__qualname__ += f"_{_DIGEST}"
        return njit(arguments, cache=True, nogil=True, **_OPTIONS, **options)(function)

    return compiled


def read(dtype: Any) -> Any:
    """The type of a contiguous 2-D array that is only read, so that it may be write-protected."""
    return types.Array(dtype, 2, "C", readonly=True)


def written(dtype: Any) -> Any:
    return types.Array(dtype, 2, "C")
