"""Cutting a mesh into convex pieces, once for each content."""

import hashlib
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np

from objecttwin.base.files import replacing, user_cache
from objecttwin.base.programs import run_to_end
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.simplifying import simplified
from objecttwin.twin.physics import carving, hulls
from objecttwin.twin.physics.hulls import HAIR, MOST_CORNERS, hull_of, outside_by

_WORKER = Path(__file__).with_name("vhacd_worker.py")
_OUTERMOST, _SAMPLES, _CUBES = 1000, 2000, 128


class Pieces(NamedTuple):
    corners: list[Floats]  # of each, in the mesh's frame
    fallback: str | None = None  # why the one piece is the hull


def pieces_of(mesh: Mesh, limit_s: float) -> Pieces:
    """Decomposes the mesh, or gives its hull if that fails or takes longer than the limit."""
    path = user_cache("pieces") / f"{_key(mesh)}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile):
        return Pieces(_read(path))
    low, size = mesh.vertices.min(axis=0), np.ptp(mesh.vertices, axis=0).max()
    found = _decomposed(Mesh((mesh.vertices - low) / size, mesh.faces), limit_s)
    corners = [one * size + low for one in found.corners]
    if not found.fallback:  # which a quieter machine or a longer limit may not need
        with suppress(OSError), replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, *corners)
    return Pieces(corners, found.fallback)


def _key(mesh: Mesh) -> str:
    digest = hashlib.sha256(f"{version('vhacdx')} {len(mesh.faces)}".encode())
    for code in (_WORKER, __file__, carving.__file__, hulls.__file__):
        digest.update(Path(code).read_bytes())
    digest.update(mesh.vertices.tobytes() + mesh.faces.tobytes())
    return digest.hexdigest()


def _read(path: Path) -> list[Floats]:
    with path.open("rb") as file, np.load(file) as arrays:
        return [*arrays.values()]


def _decomposed(mesh: Mesh, limit_s: float) -> Pieces:
    hull = hull_of(mesh.vertices, HAIR, _OUTERMOST)
    if _is_hull(mesh, hull):
        return Pieces([hull.vertices])
    with TemporaryDirectory() as folder:
        given, made = Path(folder, "mesh.npz"), Path(folder, "pieces.npz")
        light = simplified(mesh, _CUBES)
        np.savez(given, vertices=light.vertices, faces=light.faces)
        status, printed = run_to_end([sys.executable, "-P", _WORKER, given, made], limit_s)
        corners = _read(made) if status == 0 else []
    if status is None:
        return Pieces([hull.vertices], f"it was not decomposed within {limit_s:g} s")
    if not corners:
        cause = printed.strip().rpartition("\n")[2] or f"status {status}"
        return Pieces([hull.vertices], f"V-HACD gave no pieces ({cause})")
    return Pieces(_reaching(carving.carved(corners, light), hull.vertices))


def _is_hull(mesh: Mesh, hull: Mesh) -> bool:
    """Whether the mesh is a simple convex solid. A box with no lid lies on its hull too."""
    if len(hull.vertices) > MOST_CORNERS or face_areas(mesh).sum() < 0.98 * face_areas(hull).sum():
        return False
    return bool(outside_by(hull, sample_surface(mesh, _SAMPLES).points).min() > -10 * HAIR)


def _reaching(corners: list[Floats], outermost: Floats) -> list[Floats]:
    """Gives each of the mesh's outermost points to the nearest piece.

    V-HACD's voxels round off feet and rims. With them back, the pieces stand as the mesh would.
    """
    nearest = np.argmin([outside_by(hull_of(one, HAIR), outermost) for one in corners], axis=0)
    return [np.vstack([one, outermost[nearest == at]]) for at, one in enumerate(corners)]
