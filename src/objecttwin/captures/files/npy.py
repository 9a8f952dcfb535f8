"""NumPy's .npy files, and the depth images in an .npy or .npz file, each read alone."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.names import some_of
from objecttwin.captures.files.npz import Npz

_DEPTH_ARRAY = re.compile(r"depths?([_ -]?(maps?|images?))?", re.IGNORECASE)


def map_array(path: Path, fix: str) -> NDArray[Any]:
    """Maps a .npy file rather than read it, so that a header that claims too much costs nothing."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy parses the header as Python, with as many ways to fail
        with must_be("read", path, "Restore the file."), path.open("rb") as file:
            if not file.peek().startswith(np.lib.format.MAGIC_PREFIX):
                refuse_other_kind(path, fix)
        raise InputError(
            f"{path}: not a whole .npy file of plain numbers ({error}). Save it with numpy.save."
        ) from error


class DepthStack(NamedTuple):
    """A file's depth images, of which there may be just one."""

    length: int
    shape: tuple[int, int]
    read: Callable[[int], NDArray[Any]]


def open_stack(path: Path, forms: str) -> DepthStack:
    """Reads the header alone. `forms` says what depth may be, for a file that is none."""
    fix = f"Convert it, or correct its suffix. {forms}."
    archive = Npz(path) if path.suffix.lower() == ".npz" else None
    name = "" if archive is None else _depth_name(archive)
    header = map_array(path, fix) if archive is None else archive.header(name)
    shape, dtype = header.shape, header.dtype
    sides = [side for side in shape if side != 1] if len(shape) > 2 else [*shape]
    # A last side of 3 or 4 is of colours or points.
    is_stack = len(sides) == 3 and sides[2] > 4
    if not (is_stack or len(sides) == 2) or dtype.kind not in "fiu" or dtype.itemsize < 2:
        raise InputError(f"{path}: {dtype} of shape {shape}. {forms}.")
    height, width = sides[-2:]
    axis = shape.index(sides[0])  # of a stack's images

    def read(index: int) -> NDArray[Any]:
        if archive is not None:
            image = archive.row(name, index, axis) if is_stack else archive[name]
        else:  # a stack is mapped anew, or every image that was read would stay in memory
            image = map_array(path, fix).squeeze()[index] if is_stack else np.asarray(header)
        return image.reshape(height, width)

    return DepthStack(sides[0] if is_stack else 1, (height, width), read)


def _depth_name(archive: Npz) -> str:
    names = [*archive] if len(archive) == 1 else [*filter(_DEPTH_ARRAY.fullmatch, archive)]
    if len(names) != 1:
        raise InputError(
            f"{archive.path}: which of its arrays is the depth is not clear "
            f"({some_of(names or archive) or 'it has none'}). Save only one, or name it `depth`."
        )
    return names[0]
