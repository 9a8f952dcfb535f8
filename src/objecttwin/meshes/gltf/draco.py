"""Draco primitives, whose claimed size is checked before the decoder allocates it."""

import io
from typing import Any

import DracoPy
import numpy as np
from numpy.typing import NDArray

from objecttwin.meshes.faults import check_counts, damaged
from objecttwin.meshes.gltf.document import Document, Json

# The decoder's connectivity tables and attributes, roughly.
_WORKING_BYTES_EACH = 64
_MESH, _SEQUENTIAL, _HAS_METADATA = 1, 0, 0x80


def decode(
    document: Document, packed: Json, declared_triangles: int
) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """Decodes the (m, 3) faces, and the compressed attributes by their glTF names."""
    data = bytes(document.view(packed["bufferView"]))
    try:
        vertices, triangles = _claimed_counts(io.BytesIO(data))
    except (IndexError, ValueError, OverflowError, RecursionError):
        raise damaged("its Draco header is not that of a mesh") from None
    check_counts(vertices=vertices, triangles=triangles)
    # An encoder may drop degenerate triangles, but adds none.
    if triangles > declared_triangles:
        raise damaged("its Draco data claims more triangles than its accessors")
    document.inflate(_WORKING_BYTES_EACH * (vertices + triangles))
    try:
        mesh = DracoPy.decode(data)
        by_id = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
        attributes = {name: np.asarray(by_id[key]) for name, key in packed["attributes"].items()}
        return np.asarray(mesh.faces).reshape(-1, 3), attributes
    except MemoryError:
        raise
    except Exception as error:  # DracoPy's own errors share no narrower base
        raise damaged("its Draco data does not decode") from error


def _claimed_counts(stream: io.BytesIO) -> tuple[int, int]:
    """Counts vertices and triangles, by the bitstream specification's versions 2.0 to 2.2."""
    magic = stream.read(5)
    major, minor, geometry, method, _, flags = stream.read(6)
    if (magic, major, geometry) != (b"DRACO", 2, _MESH):
        raise ValueError(magic)
    if flags & _HAS_METADATA:
        for _ in range(_varint(stream)):
            _varint(stream)
            _skip_metadata(stream)
        _skip_metadata(stream)
    if method == _SEQUENTIAL:
        triangles, vertices = (
            int.from_bytes(stream.read(4), "little") if minor < 2 else _varint(stream)
            for _ in range(2)
        )
        return vertices, triangles
    stream.read(1)  # the traversal's kind
    if minor < 2:
        _varint(stream)
    return _varint(stream), _varint(stream)


def _skip_metadata(stream: io.BytesIO) -> None:
    for _ in range(_varint(stream)):
        stream.read(stream.read(1)[0])
        stream.read(_varint(stream))
    for _ in range(_varint(stream)):
        stream.read(stream.read(1)[0])
        _skip_metadata(stream)


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError(value)
