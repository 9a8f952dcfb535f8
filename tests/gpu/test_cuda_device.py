"""`cuda` and the real CuPy, as far as they go with no GPU."""

import errno
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pytest
from support.host_device import HostDevice
from support.rendering import centred_camera, rectangle

from objecttwin.base.errors import InputError, MayPass
from objecttwin.jobs import code
from objecttwin.render import RENDERERS, open_renderer
from objecttwin.render.cuda import kernels, shared_gpu
from objecttwin.render.cuda.device import Device

WALL = rectangle(9, 9, 2)


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy", exc_type=ImportError)


def test_nvrtc_compiles_the_kernels_and_fuses_no_float64(cupy):
    nvrtc = cupy.cuda.nvrtc
    program = nvrtc.createProgram(kernels.source(), "kernels.cu", (), ())
    cupys_own = "--std=c++17", "-ftz=true", "--device-as-default-execution-space", "-arch=sm_90"
    try:
        nvrtc.compileProgram(program, (*kernels.OPTIONS, *cupys_own))
    finally:
        assert not nvrtc.getProgramLog(program).strip("\0\n ")
    assert nvrtc.getCUBIN(program).startswith(b"\x7fELF")
    ptx = nvrtc.getPTX(program).decode()
    entries = re.findall(r"\.entry (\w+)\(\s*\.param \.align 8 \.b8 \w+\[(\d+)\]\s*\)", ptx)
    assert sorted(entries) == sorted((name, str(kernels.BATCH.itemsize)) for name in kernels.NAMES)
    # An operation with no `.rn` is one that the assembler may yet fuse.
    arithmetic = set(re.findall(r"\s((?:add|sub|mul|div|rcp|fma|mad)[.\w]*\.f(?:32|64))", ptx))
    assert arithmetic == {f"{one}.rn.f64" for one in ("add", "sub", "mul", "div", "rcp")}


def test_the_device_layer_renders_through_cupys_interface(cupy, monkeypatch):
    """CuPy's calls that need a GPU go to the host's stand-in."""
    host, runtime = HostDevice(), cupy.cuda.runtime

    def memcpy(to, source, size, kind):
        assert kind in (runtime.memcpyHostToDevice, runtime.memcpyDeviceToHost)
        is_upload = kind == runtime.memcpyHostToDevice
        on_device, on_host = (to, source) if is_upload else (source, to)
        array = np.ctypeslib.as_array(
            (np.ctypeslib.as_ctypes_type("u1") * size).from_address(on_host)
        )
        (host.upload if is_upload else host.download)(on_device, array)

    def kernel(name):
        def launch(grid, block, arguments):
            assert block == (kernels.BLOCK,)
            host.launch([(name, *grid)], *arguments)

        return launch

    for name in ("Device", "MemoryPool", "Stream"):
        real = getattr(cupy.cuda, name)
        monkeypatch.setattr(cupy.cuda, name, MagicMock(real, return_value=MagicMock(real)))
    gpu, pool = cupy.cuda.Device(), cupy.cuda.MemoryPool()
    gpu.mem_info, gpu.attributes = (2**30, 2**31), {"MultiProcessorCount": 1}
    pool.malloc.side_effect, pool.free_bytes.return_value = host.allocate, 2**40
    module = MagicMock(cupy.RawModule, **{"get_function.side_effect": kernel})
    monkeypatch.setattr(cupy, "RawModule", lambda *, code, options: module)
    monkeypatch.setattr(runtime, "memcpy", memcpy)
    monkeypatch.setattr(shared_gpu, "_opened", lambda: shared_gpu.SharedGpu(Device()))
    assert (open_renderer(WALL, "cuda").depth([centred_camera()]) == 2).all()


def test_a_machine_with_no_gpu_is_told_so(cupy):
    if cupy.is_available():
        pytest.skip("there is a GPU")
    RENDERERS["cuda"].check()
    with pytest.raises(MayPass, match=r"no NVIDIA driver|finds no GPU"):
        open_renderer(WALL, "cuda")


def test_cupy_starts_where_the_home_folder_cannot_be_written(cupy, tmp_path):
    (tmp_path / "file").touch()  # no folder can be made under it, even by root
    env = {name: value for name, value in os.environ.items() if not name.startswith("CUPY_")}
    env["HOME"] = str(tmp_path / "file" / "home")
    command = [sys.executable, "-c", "from objecttwin.render.cuda.device import Device; Device()"]
    run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert not run.returncode or re.search("no NVIDIA driver|finds no GPU", run.stderr), run.stderr


@pytest.mark.parametrize(
    ("error_of", "cause"),
    [
        (lambda cuda: cuda.runtime.CUDARuntimeError(100), "finds no GPU"),
        (lambda cuda: cuda.runtime.CUDARuntimeError(2), "out of memory"),
        (lambda cuda: cuda.memory.OutOfMemoryError(9, 9), "out of memory"),
        (lambda cuda: cuda.runtime.CUDARuntimeError(46), "another process.*--resources gpu=1"),
        (lambda cuda: cuda.runtime.CUDARuntimeError(803), r"\(cudaErrorSystemDriverMismatch"),
        (lambda _: OSError(errno.EDQUOT, "Full", "/a/.cupy"), r"/a/.cupy: Full\). Set CUPY_CACHE"),
        (lambda _: ImportError("\n====\nFailed to import CuPy.\n\nMore"), r"\(Failed to import"),
    ],
)
def test_cupys_errors_become_one_line(cupy, monkeypatch, error_of, cause):
    monkeypatch.setattr(cupy, "RawModule", MagicMock(side_effect=error_of(cupy.cuda)))
    monkeypatch.setattr(cupy.cuda, "Device", MagicMock())
    with pytest.raises(MayPass, match=cause) as caught:
        Device()
    assert "\n" not in str(caught.value)


def test_an_absent_cupy_is_told_before_freezing(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    tiny.content["renderer"] = "cuda"
    with pytest.raises(MayPass, match=r"pip install 'objecttwin\[cuda\]'"):
        open_renderer(WALL, "cuda")
    with pytest.raises(InputError, match="CuPy is not installed"):
        tiny.run()
    assert not (tiny.results / "frozen").exists()


def test_each_file_of_kernels_is_in_the_codes_digest(tmp_path, monkeypatch):
    folder = tmp_path / "objecttwin" / "render" / "cuda"
    shutil.copytree(Path(kernels.__file__).parent, folder)
    monkeypatch.setattr(code, "_file_of", lambda _: folder / "kernels.py")
    digests = {code._read.__wrapped__(kernels.__name__)[0]}
    for path in (files := list(folder.glob("*.cu"))):
        path.write_text(path.read_text() + "\n")
        digests.add(code._read.__wrapped__(kernels.__name__)[0])
    assert len(digests) == len(files) + 1 > 1
