"""How kernels are compiled and cached. One may use only its own folder's code and `geometry`'s."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit, types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_GEOMETRY = Path(__file__).parents[1]
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

# For functions that only kernels call.
helper = njit(no_cpython_wrapper=True, **_OPTIONS)
inlined = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba's own readies the whole compiler, and scipy's BLAS, to load a kernel: 0.3 s a job."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(*arguments: Any, **options: Any) -> Callable[[Any], Any]:
    """Compiles a function to run without the GIL: now, for exactly these argument types, or if
    none are given, when it is first called."""

    def compiled(function: Any) -> Any:
        # Numba's disk cache watches only a kernel's own file, though its code comes from several.
        # The cache files are named for the kernel, so a digest in that name retires them.
        function.__qualname__ += f"_{_digest(Path(inspect.getfile(function)).parent)}"
        dispatcher = njit(nogil=True, **_OPTIONS, **options)(function)
        dispatcher._cache = _QuickCache(function)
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
    """The type of a contiguous 2-D array that is only read, so that it may be write-protected."""
    return types.Array(dtype, 2, "C", readonly=True)


def written(dtype: Any) -> Any:
    return types.Array(dtype, 2, "C")
