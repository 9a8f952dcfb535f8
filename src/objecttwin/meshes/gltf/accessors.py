"""glTF accessors as arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.faults import damaged
from objecttwin.meshes.gltf.document import Document, Json, natural

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def declared_count(document: Document, index: Any) -> int:
    return natural(document.item("accessors", index)["count"])


def stored(document: Document, index: Any) -> NDArray[Any]:
    """(count, width) in the stored type: a view of the buffer, unless the accessor is sparse."""
    accessor = document.item("accessors", index)
    shape = natural(accessor["count"]), _WIDTHS[accessor["type"]]
    dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
    sparse = accessor.get("sparse")
    if sparse or "bufferView" not in accessor:
        document.inflate(shape[0] * shape[1] * dtype.itemsize)
    if "bufferView" in accessor:
        values = _strided(document, accessor, shape, dtype)
    else:
        values = np.zeros(shape, dtype)
    if sparse:
        count, where = natural(sparse["count"]), sparse["indices"]
        rows = _strided(document, where, (count, 1), np.dtype(_COMPONENTS[where["componentType"]]))
        values = values.copy()
        values[rows[:, 0]] = _strided(document, sparse["values"], (count, shape[1]), dtype)
    return values


def as_real(document: Document, index: Any, values: NDArray[Any]) -> Floats:
    """What stored values of this accessor stand for."""
    if document.item("accessors", index).get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(values.dtype).max, -1)
    return values.astype(np.float64)


def real(document: Document, index: Any, width: int) -> Floats:
    return as_real(document, index, of_width(stored(document, index), width))


def of_width(values: NDArray[Any], *widths: int) -> NDArray[Any]:
    if values.shape[1] not in widths:
        raise damaged("an accessor has the wrong type for its use")
    return values


def _strided(
    document: Document, source: Json, shape: tuple[int, int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    data = document.view(source["bufferView"])
    row = shape[1] * dtype.itemsize
    stride = natural(document.item("bufferViews", source["bufferView"]).get("byteStride") or row)
    start = natural(source.get("byteOffset", 0))
    if stride < row or start + (shape[0] - 1) * stride + row > len(data):
        raise damaged("an accessor declares more data than its buffer view holds")
    return np.ndarray(shape, dtype, data, start, (stride, dtype.itemsize))
