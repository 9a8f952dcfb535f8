"""How kernels are compiled and cached. One may use only its own folder's code and `geometry`'s."""

import hashlib
import inspect
import os
import stat
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import config, njit, types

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
        compiler = njit(nogil=True, cache=True, **_OPTIONS, **options)
        try:
            dispatcher = compiler(function)
        except RuntimeError:  # neither the install nor the home folder can be written
            config.CACHE_DIR = _private_folder()
            dispatcher = compiler(function)
        hasten_loading(dispatcher)
        if arguments:
            dispatcher.compile(arguments)
            dispatcher.disable_compile()
        return dispatcher

    return compiled


def _private_folder() -> str:
    """Gives a temporary folder for compiled kernels, which no other user may have written to."""
    folder = Path(tempfile.gettempdir(), f"objecttwin-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    is_ours = status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700
    return str(folder) if is_ours else tempfile.mkdtemp()


@cache
def _digest(folder: Path) -> str:
    files = {*folder.glob("*.py"), *_GEOMETRY.glob("*.py"), *Path(__file__).parent.glob("*.py")}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:12]


def read(dtype: Any) -> Any:
    """Gives the type of a contiguous 2-D array that is only read, and may be write-protected."""
    return types.Array(dtype, 2, "C", readonly=True)


def written(dtype: Any) -> Any:
    return types.Array(dtype, 2, "C")
