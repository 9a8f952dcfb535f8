"""How kernels are compiled and cached. One may use only its own folder's code and `geometry`'s."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, types

from objecttwin.geometry.compiled.quick_cache import hasten_loading

_GEOMETRY = Path(__file__).parents[1]
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

# For functions that only kernels call.
helper = njit(no_cpython_wrapper=True, **_OPTIONS)
inlined = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


def kernel(*arguments: Any, **options: Any) -> Callable[[Any], Any]:
    """Compiles a function to run without the GIL: now, for exactly these argument types, or if
    none are given, when it is first called."""

    def compiled(function: Any) -> Any:
        # Numba's disk cache watches only a kernel's own file, though its code comes from several.
        # The cache files are named for the kernel, so a digest in that name retires them.
        function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)).parent)}"
        dispatcher = njit(nogil=True, cache=True, **_OPTIONS, **options)(function)
        hasten_loading(dispatcher)
        if arguments:
            dispatcher.compile(arguments)
            dispatcher.disable_compile()
        return dispatcher

    return compiled


@cache
def _digest(folder: Path) -> str:
    files = {*folder.glob("*.py"), *_GEOMETRY.glob("*.py"), *Path(__file__).parent.glob("*.py")}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:12]


def read(dtype: Any) -> Any:
    """Gives the type of a contiguous 2-D array that is only read, and may be write-protected."""
    return types.Array(dtype, 2, "C", readonly=True)


def written(dtype: Any) -> Any:
    return types.Array(dtype, 2, "C")
