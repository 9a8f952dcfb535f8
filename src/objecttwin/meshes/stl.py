"""STL, binary or text."""

import re
from pathlib import Path

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import Appearance, Model
from objecttwin.meshes.faults import ZERO_TAIL, check_counts, damaged
from objecttwin.meshes.scanning import parse_numbers, plain_lines, read_bytes

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_model(path: Path, *, painted: bool, finished: bool = False) -> Model:
    head = read_bytes(path, 2048)
    count = int.from_bytes(head[_HEADER_BYTES - 4 : _HEADER_BYTES], "little")
    # The size decides, since many binary files also start with "solid".
    if 0 <= path.stat().st_size - _HEADER_BYTES - count * _FACET.itemsize < _FACET.itemsize:
        check_counts(triangles=count, vertices=3 * count)
        facets = np.frombuffer(read_bytes(path), _FACET, count, _HEADER_BYTES)
        if count and not (facets["corners"][-1].any() or facets["normal"][-1].any()):
            raise damaged(ZERO_TAIL)
        corners = facets["corners"].reshape(-1, 3)
    elif re.match(rb"(?is)\s*solid.*(facet|endsolid)", plain_lines(head)):
        corners = _text_corners(plain_lines(read_bytes(path)).lower())
    else:
        raise damaged("its size does not match the number of triangles in its header")
    faces = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    return Model(Appearance(Mesh(corners, faces)))


def companions(path: Path) -> list[Path]:
    return []


def _text_corners(text: bytes) -> Floats:
    if b"endsolid" not in text.rstrip().rpartition(b"\n")[2]:
        raise damaged("it does not end with 'endsolid'")
    # A solid's name may hold any word.
    text = re.sub(rb"solid[^\n]*", b"", text)
    facets = text.count(b"endfacet")
    check_counts(triangles=facets, vertices=3 * facets)
    corners = re.findall(rb"vertex(\s+\S+\s+\S+\s+\S+)", text)
    numbers = parse_numbers(b"".join(corners).replace(b",", b"."))
    if len(numbers) != 9 * facets:
        raise damaged("a facet does not have three corners")
    return numbers.reshape(-1, 3)
