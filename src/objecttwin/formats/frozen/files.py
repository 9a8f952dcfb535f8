"""The frozen scene's files. `docs/results.md` describes them."""

import io
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import deflate
import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
SCENE_FILE = "scene.json"
# What the study adds to a scene. It is apart, so that changing it freezes nothing again.
STUDY_FILE = "study.json"


def write_arrays(path: Path, **arrays: NDArray[Any]) -> None:
    """An ordinary .npz with no time in it, compressed by libdeflate at twice zlib's speed."""
    path.parent.mkdir(exist_ok=True)
    whole = SimpleNamespace(compress=lambda data: deflate.deflate_compress(data, 1), flush=bytes)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            np.save(content := io.BytesIO(), array, allow_pickle=False)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                member._compressor = whole  # type: ignore[attr-defined]
                member.write(content.getbuffer())


def read_arrays(verified: bytes) -> dict[str, NDArray[Any]]:
    """What `np.load` gives of an .npz, in half the time. Its checksums are not tested."""
    arrays = {}
    with zipfile.ZipFile(io.BytesIO(verified)) as archive:
        for member in archive.infolist():
            size, is_deflated = member.file_size, member.compress_type == zipfile.ZIP_DEFLATED
            if is_deflated:  # have zipfile hand over the bytes as they are
                member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
                del member.CRC
            content = archive.read(member)
            npy = deflate.deflate_decompress(content, size) if is_deflated else content
            arrays[member.filename.removesuffix(".npy")] = np.load(io.BytesIO(npy))
    return arrays
