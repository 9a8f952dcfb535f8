"""The matrix that the study gives as a scene's pose."""

from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.base.errors import InputError, must_be
from objecttwin.captures.files.numbers import read_rows
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import mirrors, times

_MONOSDF_KEY = "scale_mat_0"
_MOST_BYTES = 4096  # of a stored 4x4 array
_ROUNDING = 2e-3


def require_similarity(numbers: ArrayLike, where: object) -> Floats:
    """Gives the (4, 4) of 12 or 16 numbers that turn, shift and scale evenly."""
    flat = np.asarray(numbers, float).ravel()
    if len(flat) not in (12, 16) or not (np.abs(flat) < 1e12).all():
        raise InputError(f"{where}: is not one 4x4 or 3x4 matrix of finite numbers. Correct it.")
    matrix = np.append(flat, [0, 0, 0, 1])[:16].reshape(4, 4)
    if np.abs(matrix[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError(f"{where}: the last row is not 0 0 0 1. Write the matrix row by row.")
    products = times(matrix[:3, :3].T, matrix[:3, :3])
    square = np.trace(products) / 3
    if not np.abs(products - square * np.eye(3)).max() < _ROUNDING * square:
        raise InputError(f"{where}: stretches or shears. It may only turn, shift and scale evenly.")
    if mirrors(matrix[None])[0]:
        raise InputError(f"{where}: mirrors the scene. Negate two axes, or none.")
    return matrix


def read_matrix(path: Path) -> Floats:
    """Reads a similarity from text, from a `.npy`, or as a MonoSDF `.npz`'s `scale_mat_0`."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz"):
        return require_similarity([x for row in read_rows(path) for x in row], path)
    try:
        with must_be("read", path, "Check `world_from_scene`."):
            return require_similarity(_read_array(path, suffix == ".npz"), path)
    except (ValueError, TypeError, KeyError, EOFError, BadZipFile, MemoryError) as error:
        what = f"an array named {_MONOSDF_KEY}" if suffix == ".npz" else "an array"
        raise InputError(f"{path}: does not hold {what} of 4x4 numbers. Check it.") from error


def _read_array(path: Path, is_archive: bool) -> Floats:
    if is_archive:
        with ZipFile(path) as archive, archive.open(f"{_MONOSDF_KEY}.npy") as member:
            data = member.read(_MOST_BYTES)
    else:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
    return np.load(BytesIO(data))
