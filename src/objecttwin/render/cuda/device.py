"""All that the back end asks of CuPy. Tests put the host in its place.

Copies and kernels go on the default stream, so they run in the order that they were asked for.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import gettempdir
from typing import Any, Protocol

from numpy.typing import NDArray

from objecttwin.base.errors import told
from objecttwin.render.backends.faults import ONE_AT_A_TIME, cannot_run, out_of_memory
from objecttwin.render.cuda import kernels

# Jobs that start together all see the same free memory, so each takes a small share of it.
_MOST_BYTES, _SHARES = 2**30, 16
# Of the CUDA runtime: cudaErrorStubLibrary and cudaErrorInsufficientDriver; cudaErrorNoDevice.
_NO_DRIVER, _NO_GPU = (34, 35), 100
_TAKEN = 46  # cudaErrorDevicesUnavailable
# cudaErrorMemoryAllocation, and the driver's CUDA_ERROR_OUT_OF_MEMORY.
_NO_MEMORY = 2


class Memory(Protocol):
    """Memory on the device, which lasts as long as this object."""

    ptr: int


class Device:
    """The current GPU, with the kernels compiled for it."""

    def __init__(self) -> None:
        # Importing CuPy makes a folder for its kernels in the home folder, which may be read-only.
        home = os.path.expanduser("~")  # noqa: PTH111 (pathlib raises for a user with none)
        if "CUPY_CACHE_DIR" not in os.environ and not os.access(home, os.W_OK):
            os.environ.update(CUPY_CACHE_DIR=gettempdir(), CUPY_CACHE_IN_MEMORY="1")
        with _explained():
            import cupy

            self._cuda, self._gpu = cupy.cuda, cupy.cuda.Device()
            module = cupy.RawModule(code=kernels.source(), options=kernels.OPTIONS)
            self._kernels = {name: module.get_function(name) for name in kernels.NAMES}
            self._pool = cupy.cuda.MemoryPool()
            # For a batch, and as much again for the targets that are kept.
            self.budget_bytes: int = min(_MOST_BYTES, self._gpu.mem_info[0] // _SHARES)
            # Enough to fill the GPU, for the kernels that loop over work of unknown size.
            self.blocks: int = 8 * self._gpu.attributes["MultiProcessorCount"]

    def allocate(self, size: int) -> Memory:
        with _explained(), self._gpu, self._cuda.Stream.null:
            if self._pool.free_bytes() > self.budget_bytes:
                self._pool.free_all_blocks()
            return self._pool.malloc(size)

    def upload(self, address: int, array: NDArray[Any]) -> None:
        """Copies a contiguous array, which may then be changed at once."""
        runtime = self._cuda.runtime
        with _explained(), self._gpu:
            runtime.memcpy(address, array.ctypes.data, array.nbytes, runtime.memcpyHostToDevice)

    def download(self, address: int, array: NDArray[Any]) -> None:
        """Waits for the kernels, and fills a contiguous array."""
        runtime = self._cuda.runtime
        with _explained(), self._gpu:
            runtime.memcpy(array.ctypes.data, address, array.nbytes, runtime.memcpyDeviceToHost)

    def launch(self, grids: Sequence[tuple[str, int]], batch: NDArray[Any]) -> None:
        """Starts each named kernel on its number of blocks. CuPy passes one record by value."""
        with _explained(), self._gpu, self._cuda.Stream.null:
            for name, blocks in grids:
                self._kernels[name]((blocks,), (kernels.BLOCK,), (batch,))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # CuPy's have no base in common, and none is a mesh's fault
        status = getattr(error, "status", None)
        if isinstance(error, MemoryError) or status == _NO_MEMORY:
            raise out_of_memory("cuda") from error
        if status in _NO_DRIVER:
            cause = "there is no NVIDIA driver, or it is too old for this CuPy"
            raise cannot_run("cuda", cause, "Run where there is one") from error
        if status == _NO_GPU:
            raise cannot_run("cuda", "CuPy finds no GPU", "Run where there is one") from error
        if status == _TAKEN:
            raise cannot_run("cuda", "another process has the GPU", ONE_AT_A_TIME) from error
        if isinstance(error, OSError) and error.errno:
            cause = f"CuPy cannot keep its kernels ({told(error).rstrip('.')})"
            raise cannot_run("cuda", cause, "Set CUPY_CACHE_DIR to another folder") from error
        said = next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
        fix = "Check the GPU and `pip install 'objecttwin[cuda]'`"
        raise cannot_run("cuda", f"CuPy failed ({said.strip()})", fix) from error
