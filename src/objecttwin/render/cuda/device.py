"""All that the back end asks of CuPy. Tests put the host in its place.

Copies and kernels go on the default stream, so they run in the order that they were asked for.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from numpy.typing import NDArray

from objecttwin.render.backends.faults import cannot_run, out_of_memory
from objecttwin.render.cuda import kernels

_MOST_BYTES = 2**30
# Of the CUDA runtime: cudaErrorStubLibrary and cudaErrorInsufficientDriver; cudaErrorNoDevice.
_NO_DRIVER, _NO_GPU = (34, 35), 100
# cudaErrorMemoryAllocation, and the driver's CUDA_ERROR_OUT_OF_MEMORY.
_NO_MEMORY = 2


class Memory(Protocol):
    """Memory on the device, which lasts as long as this object."""

    ptr: int


class Device:
    """The current GPU, with the kernels compiled for it."""

    def __init__(self) -> None:
        with _explained():
            import cupy

            self._cuda, self._gpu = cupy.cuda, cupy.cuda.Device()
            module = cupy.RawModule(code=kernels.source(), options=kernels.OPTIONS)
            self._kernels = {name: module.get_function(name) for name in kernels.NAMES}
            self._pool = cupy.cuda.MemoryPool()
            # For a batch, and as much again for the targets that are kept.
            self.budget_bytes: int = min(_MOST_BYTES, self._gpu.mem_info[0] // 8)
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
        said = next((line for line in str(error).splitlines() if line.strip("= ")), repr(error))
        fix = "Check the GPU and `pip install 'objecttwin[cuda]'`"
        raise cannot_run("cuda", f"CuPy failed ({said.strip()})", fix) from error
