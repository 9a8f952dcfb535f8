"""Bytes, numbers and file names out of a mesh file, whose text may be in any encoding.

The files that an asset names must lie in its own folder or below it.
"""

import codecs
import errno
import os
import re
import threading
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.limits import MAX_MESH_BYTES
from objecttwin.meshes.faults import BadMeshFile, damaged

# NumPy before 2.3 only warns, and stops at the first word that is not a number.
_ONLY_WARNS = np.lib.NumpyVersion(np.__version__) < "2.3.0"
_WARNINGS_LOCK = threading.Lock()
# A URL, a Windows drive, an absolute path, or a character that no file name holds.
_NOT_RELATIVE = re.compile(r"^[A-Za-z][A-Za-z0-9+.-]*:|^/|[\0\ud800-\udfff]")


def read_bytes(path: Path, at_most: int = -1) -> bytes:
    size = path.stat().st_size
    # Opening a named pipe would block.
    if not path.is_file():
        raise OSError(errno.EINVAL, "Not a file")
    if at_most < 0 and size > MAX_MESH_BYTES:
        raise BadMeshFile(
            f"is larger than the {MAX_MESH_BYTES:,} bytes allowed. Simplify the mesh."
        )
    with path.open("rb") as stream:
        return stream.read(at_most)


def trailing_zeros(data: bytes | memoryview) -> int:
    """Counts the zero bytes at the end, looking at little more than those."""
    window = 64
    while not (rest := bytes(data[-window:]).rstrip(b"\0")) and window < len(data):
        window *= 16
    return min(window, len(data)) - len(rest)


def plain_lines(raw: bytes) -> bytes:
    """Gives text with a line feed before and after every line, still as bytes.

    A mesh can be too large to decode, and its comments need not be in any one encoding.
    """
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = raw.decode("utf-16", "replace").encode()
    text = b"\n" + raw.removeprefix(codecs.BOM_UTF8) + b"\n"
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def decode_name(raw: bytes) -> str:
    try:
        return raw.strip().decode()
    except UnicodeDecodeError:
        return raw.strip().decode("cp1252", "replace")


def parse_numbers(text: bytes, dtype: type[np.number] = np.float64) -> NDArray[Any]:
    """Parses every blank-separated number, in order."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    try:
        if not _ONLY_WARNS:
            return np.fromstring(text, dtype, sep=" ")
        with _WARNINGS_LOCK, warnings.catch_warnings():
            # All threads share the filters, so no other warning may become an error.
            warnings.filterwarnings("error", "string or file could not be read to its end")
            return np.fromstring(text, dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        raise damaged("it has other text where a number should be") from None


def locate(asset: Path, name: str, beside: Path | None = None) -> Path | None:
    """Finds where `name` points from `beside` (the asset by default), if it may be read."""
    name = name.replace("\\", "/")
    if _NOT_RELATIVE.search(name):
        return None
    start = (beside or asset).parent.relative_to(asset.parent)
    relative = Path(os.path.normpath(start / name))
    if ".." in relative.parts:
        return None
    path = asset.parent / relative
    # In a download cache the asset and its companions are all links into one other folder.
    homes = [Path(os.path.realpath(asset.parent)), Path(os.path.realpath(asset)).parent]
    target = Path(os.path.realpath(path))
    if not any(target.is_relative_to(home) for home in homes):
        return None
    try:
        return path if target.is_file() or not target.exists() else None
    except OSError:
        return None


def locate_all(asset: Path, names: Iterable[str], beside: Path | None = None) -> list[Path]:
    return [path for name in dict.fromkeys(names) if (path := locate(asset, name, beside))]


def read_optional(path: Path | None) -> bytes | None:
    """Reads a texture or material file, which geometry can do without."""
    try:
        return read_bytes(path) if path else None
    except (OSError, BadMeshFile):
        return None
