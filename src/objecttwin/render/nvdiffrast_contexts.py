"""nvdiffrast's contexts, which the process keeps, and which its threads take in turn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from objecttwin.render.backends import nvdiffrast as backend
from objecttwin.render.backends.faults import out_of_memory

# Lighter meshes, such as a search's, have a context of their own, whose buffers stay small.
_LIGHT_FACES = 2**15
_turn = Lock()


class Context:
    """A rasterizer.

    For every image of a call it reserves what the largest mesh and image that it has met needed,
    and it allocates anew whenever the number of images changes.
    """

    def __init__(self, operations: Any, own: Any, device: torch.device) -> None:
        self._operations, self._own, self.device = operations, own, device
        self._most_faces = self._most_px = 0

    def reserved_bytes(self, faces: int, pixels: int) -> int:
        """Gives the size of its buffers for each image, rounded up."""
        return 48 * max(self._most_faces, faces) + 5 * max(self._most_px, pixels) + 2**21

    def rasterize(self, clip: Tensor, faces: Tensor, shape: tuple[int, int]) -> Tensor:
        """Gives (images, rows, columns, 4): two corners' weights, z/w, and the face plus 1."""
        self._most_faces = max(self._most_faces, len(faces))
        self._most_px = max(self._most_px, shape[0] * shape[1])
        return self._operations.rasterize(self._own, clip, faces, shape, grad_db=False)[0]

    def interpolate(self, values: Tensor, found: Tensor, faces: Tensor) -> Tensor:
        """Gives the values at any pixels of `rasterize`'s. Where a pixel lies plays no part."""
        return self._operations.interpolate(values, found, faces)[0]


@lru_cache(2)
def _kept(connect: Callable[[], tuple[Any, Any, torch.device]], _is_light: bool) -> Context:
    return Context(*connect())


@contextmanager
def context_for(faces: int) -> Iterator[Context]:
    """Lends the context for a mesh of so many faces, once no other thread is using the GPU."""
    with _turn:
        try:
            yield _kept(backend.connect, faces <= _LIGHT_FACES)
        except RuntimeError as error:
            _kept.cache_clear()  # a context that failed to allocate goes on with a null buffer
            # nvdiffrast allocates for itself, and reports the call that failed.
            if "out of memory" in str(error) or "cudaMalloc" in str(error):
                raise out_of_memory("nvdiffrast") from error
            if "cuda error" in str(error).lower():
                cause = f"the GPU failed ({str(error).splitlines()[0]})"
                raise backend.cannot_run(cause, "Check the GPU and its driver") from error
            raise
