"""Why a mesh file is refused. Readers give the reason alone; the path is added once, outside."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError, Mishap
from objecttwin.base.limits import MAX_TRIANGLES, MAX_VERTICES
from objecttwin.meshes.kinds import other_kind

POINT_CLOUD = "is a point cloud, with no faces. Export a triangle mesh."
ZERO_TAIL = "it ends in zeros, as an interrupted copy does"
MANY_ZEROS = 12  # bytes: more than end a text in any encoding
NO_TRIANGLES = "has no triangles. Export a triangle mesh."
NON_FINITE = "has non-finite coordinates. Repair the mesh and export it again."
# What is wrong with a path itself. Any other error is the disk's, the network's or a limit's.
_LASTING = {
    errno.EACCES,
    errno.EINVAL,
    errno.EISDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EPERM,
}


class BadMeshFile(Exception):
    """The reason, which holds no absolute path: it is stored in tables."""


def is_lasting(error: OSError) -> bool:
    return error.errno in _LASTING


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong in reading `path` into an error that names it."""
    try:
        # Non-finite coordinates are refused after the arithmetic, not warned of during it.
        with np.errstate(all="ignore"):
            yield
    except BadMeshFile as fault:
        raise InputError(f"{path}: {fault}") from None
    except OSError as error:
        told = f"{path}: cannot be read ({error.strerror or error})."
        if is_lasting(error):
            raise InputError(f"{told} Check the path.") from error
        raise Mishap(f"{told} Try again.") from error
    except MemoryError:
        raise Mishap(f"{path}: does not fit in memory. Allow more, or simplify the mesh.") from None


@contextmanager
def telling_kind(path: Path) -> Iterator[None]:
    """Refuses a sound file of another kind as that, and not for what a reader made of it."""
    try:
        yield
    except BadMeshFile as fault:
        raise BadMeshFile(other_kind(path) or fault) from None


def damaged(detail: str) -> BadMeshFile:
    return BadMeshFile(f"is damaged or cut short: {detail}. Export or copy it again.")


def check_counts(*, vertices: int = 0, triangles: int = 0) -> None:
    for count, limit, noun in (
        (triangles, MAX_TRIANGLES, "triangles"),
        (vertices, MAX_VERTICES, "vertices"),
    ):
        if count > limit:
            raise BadMeshFile(f"has more than the {limit:,} {noun} allowed. Simplify the mesh.")


def check_not_zeroed(faces: NDArray[np.integer], first_zeroed: int) -> None:
    """Refuses a face wholly among the zeros that end a vertex list. A pole may rightly be there."""
    if (faces >= first_zeroed).all(axis=1).any():
        raise damaged(ZERO_TAIL)


def check_indices(indices: NDArray[np.integer], count: int) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= count):
        raise damaged(f"a face has an index out of range of its {count:,} vertices")
