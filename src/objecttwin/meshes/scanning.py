"""Bytes and numbers out of a mesh file, whose names and comments may be in any encoding."""

import codecs
import errno
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.limits import MAX_MESH_BYTES
from objecttwin.meshes.faults import BadMeshFile, damaged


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


def plain_lines(raw: bytes) -> bytes:
    """Text with a line feed before and after every line, still as bytes.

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
    """Every blank-separated number, in order."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    try:
        # NumPy before 2.3 only warns, and stops at the first word that is not a number.
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            return np.fromstring(text, dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        raise damaged("it has other text where a number should be") from None
