"""Bytes and numbers out of a mesh file, whose names and comments may be in any encoding."""

import errno
import warnings
from pathlib import Path

import numpy as np

from objecttwin.assets.files.faults import BadMeshFile, damaged
from objecttwin.geometry.arrays import Floats
from objecttwin.limits import MAX_MESH_BYTES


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


def parse_numbers(text: bytes) -> Floats:
    """Every blank-separated number, in order."""
    if not text or text.isspace():
        return np.empty(0)
    try:
        # NumPy before 2.3 only warns, and stops at the first word that is not a number.
        with warnings.catch_warnings(action="error", category=DeprecationWarning):
            return np.fromstring(text, sep=" ")
    except (ValueError, DeprecationWarning):
        raise damaged("it has other text where a number should be") from None
