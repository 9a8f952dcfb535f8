"""A stand-in for the GPU, which runs the `cuda` renderer's own kernels, compiled by g++.

    with on_host() as device:
        open_renderer(mesh, "cuda").count(...)
        device.batches  # the renders of each batch

Everything above `render/cuda/device.py` is the product's. Warps run in a shuffled order, new memory
holds rubbish, and a copy outside an allocation fails.
"""

import ctypes
import hashlib
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from unittest.mock import patch
from weakref import WeakSet

import numpy as np
import pytest

from objecttwin.render.backends import cuda as backend
from objecttwin.render.backends.faults import out_of_memory
from objecttwin.render.cuda import kernels, shared_gpu

_FLAGS = "-O2", "-std=c++17", "-ffp-contract=off", "-shared", "-fPIC", "-Wall", "-Werror"
_ENTRY = """
extern "C" bool run(void (*kernel)(Batch), const Batch *batch, int blocks, const long long *warps,
                    long long count) {
  return run_warps(kernel, *batch, blocks, BLOCK, warps, count);
}
"""
_GUARD_BYTES, _RUBBISH = 256, 0x3D


@cache
def host_build():
    """Compiles the kernels, once for a checkout. `HOST_DEVICE_FLAGS` may ask for a sanitizer."""
    if not shutil.which("g++"):
        pytest.skip("there is no g++ on PATH")
    source = Path(__file__).with_suffix(".h").read_text() + kernels.source() + _ENTRY
    flags = [*_FLAGS, "-Wno-unknown-pragmas", *os.environ.get("HOST_DEVICE_FLAGS", "").split()]
    digest = hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:16]
    built = Path(__file__).with_name("__pycache__") / f"host_device_{digest}.so"
    if not built.exists():
        built.parent.mkdir(exist_ok=True)
        with TemporaryDirectory(dir=built.parent) as folder:
            command = ["g++", *flags, "-x", "c++", "-", "-o", f"{folder}/new.so"]
            subprocess.run(command, input=source, text=True, check=True)
            Path(folder, "new.so").replace(built)
    library = ctypes.CDLL(str(built))
    address = ctypes.c_void_p
    library.run.argtypes = address, address, ctypes.c_int, address, ctypes.c_longlong
    library.run.restype = ctypes.c_bool
    return library


class _Memory:
    def __init__(self, size):
        self.size, self._bytes = size, np.full(size + 3 * _GUARD_BYTES, _RUBBISH, np.uint8)
        self._start = -self._bytes.ctypes.data % _GUARD_BYTES + _GUARD_BYTES
        self.ptr = self._bytes.ctypes.data + self._start

    def is_overrun(self):
        guards = self._bytes[: self._start], self._bytes[self._start + self.size :]
        return any((guard != _RUBBISH).any() for guard in guards)


class HostDevice:
    """Has `memory_bytes` in all. With `threads`, that many warps really run at once."""

    def __init__(self, budget_bytes=2**26, memory_bytes=2**40, threads=1, seed=0):
        self.budget_bytes, self.memory_bytes, self.blocks = budget_bytes, memory_bytes, 3
        self.batches, self.uploaded_bytes, self.downloaded_bytes, self.peak_bytes = [], 0, 0, 0
        self._library, self._threads, self._rng = host_build(), threads, np.random.default_rng(seed)
        self._held, self._lock = WeakSet(), Lock()

    @property
    def held_bytes(self):
        with self._lock:
            return sum(memory.size for memory in self._held)

    def allocate(self, size):
        if self.held_bytes + size > self.memory_bytes:
            raise out_of_memory("cuda")
        with self._lock:
            self._held.add(memory := _Memory(size))
        self.peak_bytes = max(self.peak_bytes, self.held_bytes)
        return memory

    def upload(self, address, array):
        self._holding(address, array)
        self.uploaded_bytes += array.nbytes
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def download(self, address, array):
        assert not self._holding(address, array).is_overrun()
        self.downloaded_bytes += array.nbytes
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def launch(self, grids, batch):
        assert batch.shape == (1,) and batch["points"][0] % 32 == batch["queue"][0] % 8 == 0
        self.batches.append(int(batch["render_count"][0]))
        for name, blocks in grids:
            assert name in kernels.NAMES and type(blocks) is int and 0 < blocks < 2**31
            kernel = ctypes.cast(getattr(self._library, name), ctypes.c_void_p)

            def run(warps, kernel=kernel, blocks=blocks):
                arguments = batch.ctypes.data, blocks, warps.ctypes.data, len(warps)
                return self._library.run(kernel, *arguments)

            warps = self._rng.permutation(blocks * kernels.BLOCK // 32)
            if self._threads == 1:
                is_in_step = run(warps)
            else:
                with ThreadPoolExecutor(self._threads) as pool:
                    is_in_step = all(pool.map(run, np.array_split(warps, self._threads)))
            assert is_in_step, f"a lane of {name} missed a shuffle"

    def _holding(self, address, array):
        assert type(address) is int and array.flags.c_contiguous
        with self._lock:
            (memory,) = (
                one for one in self._held if 0 <= address - one.ptr <= one.size - array.nbytes
            )
        return memory


@contextmanager
def on_host(**options):
    """Makes `cuda` run on a new `HostDevice`, in this process, with or without CuPy."""
    device = HostDevice(**options)
    gpu = shared_gpu.SharedGpu(device)
    with (
        patch.object(shared_gpu, "_opened", lambda: gpu),
        patch.object(backend, "is_installed", lambda: True),
    ):
        yield device
