"""The frozen scene's files. `docs/results.md` describes them."""

import io
import struct
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import deflate
import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
SCENE_FILE = "scene.json"
# What the study adds to a scene. It is apart, so that changing it freezes nothing again.
STUDY_FILE = "study.json"

# ZIP's records, as in PKWARE's APPNOTE 4.3. A member's two headers share `_MEMBER`.
_LOCAL_BYTES, _ZIP64, _UNIX, _UTF8, _YEAR_1980 = 30, 45, 3, 0x800, 0x21
_MEMBER = struct.Struct("<5HI")  # version, flags, method, time, date, CRC
_NPY_1 = np.lib.format.magic(1, 0)  # then come the header's length, in two bytes, and the header


def write_arrays(path: Path, **arrays: NDArray[Any]) -> None:
    """Writes an ordinary .npz with no time in it, compressed by libdeflate at twice zlib's speed.

    `zipfile` takes no data that is compressed already. These are the bytes that it would write
    with `force_zip64`, and they must stay so, since their digests are stored.
    """
    members, directory = bytearray(), bytearray()
    for key, array in arrays.items():
        np.save(content := io.BytesIO(), array, allow_pickle=False)
        npy, name = content.getbuffer(), f"{key}.npy".encode()
        data, flags = deflate.deflate_compress(npy, 1), 0 if name.isascii() else _UTF8
        member = _MEMBER.pack(_ZIP64, flags, ZIP_DEFLATED, 0, _YEAR_1980, deflate.crc32(npy))
        directory += b"PK\1\2" + bytes([_ZIP64, _UNIX]) + member
        directory += struct.pack("<IIH8x", len(data), len(npy), len(name))
        directory += struct.pack("<II", 0o600 << 16, len(members)) + name  # its mode and offset
        members += b"PK\3\4" + member + struct.pack("<iiHH", -1, -1, len(name), 20) + name
        members += struct.pack("<HHQQ", 1, 16, len(npy), len(data)) + data  # Zip64's sizes
    end = struct.pack("<4xHHII2x", len(arrays), len(arrays), len(directory), len(members))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(members + directory + b"PK\5\6" + end)


def read_arrays(verified: bytes) -> dict[str, NDArray[Any]]:
    """Reads an .npz as `np.load` does, in half the time. Its checksums are not tested."""
    arrays = {}
    for member in ZipFile(io.BytesIO(verified)).infolist():
        start = member.header_offset + _LOCAL_BYTES
        start += sum(struct.unpack_from("<HH", verified, start - 4))  # its name and extra field
        data = memoryview(verified)[start : start + member.compress_size]
        is_packed = member.compress_type == ZIP_DEFLATED
        npy = deflate.deflate_decompress(data, member.file_size) if is_packed else bytearray(data)
        arrays[member.filename.removesuffix(".npy")] = _array_in(npy)
    return arrays


def _array_in(npy: bytearray) -> NDArray[Any]:
    """Gives the array of an .npy in place, where `np.load` would copy it twice."""
    if not npy.startswith(_NPY_1):
        return np.asarray(np.load(io.BytesIO(npy)))
    start = len(_NPY_1) + 2 + struct.unpack_from("<H", npy, len(_NPY_1))[0]
    shape, is_by_column, dtype = _header(bytes(npy[len(_NPY_1) : start]))
    return np.frombuffer(npy, dtype, offset=start).reshape(
        shape, order="F" if is_by_column else "C"
    )


@lru_cache  # a scene's images have one header, which takes longer to parse than a mask to inflate
def _header(text: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(text))
