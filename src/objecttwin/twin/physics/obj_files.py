"""The OBJ, MTL and PNG files that MJCF and URDF refer to."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.files import replacing, write_text
from objecttwin.geometry.mesh import Mesh
from objecttwin.twin.physics.text import numbers
from objecttwin.twin.physics.visuals import Part, srgb_from_linear


def write_png(folder: Path, png: bytes) -> str:
    """Writes a texture under a name of its content, which it gives, so that parts share it."""
    name = f"{hashlib.sha256(png).hexdigest()[:16]}.png"
    with replacing(folder / name) as temporary:
        temporary.write_bytes(png)
    return name


def write_piece(path: Path, piece: Mesh) -> None:
    write_text(path, _lines("v %.7g %.7g %.7g", piece.vertices) + _faces("%d", piece.faces))


def write_part(path: Path, part: Part) -> str | None:
    """Writes the OBJ with its MTL, and its texture if it has one, whose name it gives."""
    texture = write_png(path.parent, part.png) if part.png else None
    paint = f"newmtl paint\nKd {numbers(srgb_from_linear(part.colour), 4)}\nKs 0 0 0\n"
    write_text(path.with_suffix(".mtl"), paint + (f"map_Kd {texture}\n" if texture else ""))
    mesh, normals = part.mesh, part.normals
    text = f"mtllib {path.stem}.mtl\nusemtl paint\n" + _lines("v %.7g %.7g %.7g", mesh.vertices)
    if len(mesh.vertices) == 3:  # MuJoCo wants four
        text += f"v {numbers(mesh.vertices.mean(axis=0))}\n"
    text += _lines("vn %.4g %.4g %.4g", normals.values)
    if part.uvs:
        text += _lines("vt %.7g %.7g", part.uvs.values)
        text += _faces("%d/%d/%d", mesh.faces, part.uvs.indices, normals.indices)
    else:
        text += _faces("%d//%d", mesh.faces, normals.indices)
    write_text(path, text)
    return texture


def _faces(corner: str, *indices: NDArray[Any]) -> str:
    return _lines(f"f {corner} {corner} {corner}", np.stack(indices, axis=2) + 1)


def _lines(line: str, rows: NDArray[Any]) -> str:
    return f"{line}\n" * len(rows) % tuple(rows.ravel().tolist())
