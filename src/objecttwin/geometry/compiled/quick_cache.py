"""Loads cached kernels quickly. This is the one module that uses numba's private names.

To load a kernel from its disk cache, numba first refreshes its target context, which readies the
whole compiler and scipy's BLAS: 0.3 s a process. A compiled kernel needs only numba's runtime.
Where the names below are absent or have changed, kernels load as under plain `cache=True`.
"""

from contextlib import suppress
from typing import Any


def hasten_loading(dispatcher: Any) -> None:
    """Has a function that was compiled with `cache=True` skip that refresh."""

    def load(*arguments: Any, **options: Any) -> Any:
        try:
            from numba.core.runtime import rtsys

            rtsys.initialize(arguments[1])
            return cache._load_overload(*arguments, **options)
        except Exception:  # numba's own way raises again what is truly wrong
            return plain_load(*arguments, **options)

    with suppress(AttributeError):
        cache = dispatcher._cache
        plain_load, cache.load_overload = cache.load_overload, load
