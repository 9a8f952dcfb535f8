"""One glTF primitive's triangles and attributes, before any node places it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import renumber
from objecttwin.meshes.faults import check_indices, damaged
from objecttwin.meshes.gltf import zeros
from objecttwin.meshes.gltf.document import DRACO, Document, Json, extension, of_width

POINTS, TRIANGLES, STRIP, FAN = 0, 4, 5, 6


def mode(primitive: Json) -> int:
    value = primitive.get("mode", TRIANGLES)
    if value not in range(FAN + 1):
        raise damaged("a primitive has an unknown mode")
    return int(value)


def declared_size(document: Document, primitive: Json) -> tuple[int, int]:
    """Gives the most vertices that it can use, and its triangles, without reading either."""
    position = primitive["attributes"].get("POSITION")
    if position is None or mode(primitive) < TRIANGLES:
        return 0, 0
    corners = document.declared_count(primitive.get("indices", position))
    if mode(primitive) == TRIANGLES and corners % 3:
        raise damaged("a triangle list's length is not a multiple of three")
    triangles = corners // 3 if mode(primitive) == TRIANGLES else max(corners - 2, 0)
    return min(document.declared_count(position), corners), triangles


class Primitive:
    """Its faces, and the attributes of only those vertices that the faces use."""

    def __init__(self, document: Document, primitive: Json) -> None:
        self.json = primitive
        self._document = document
        self._decoded: dict[str, NDArray[Any]] = {}
        self._count = document.declared_count(primitive["attributes"]["POSITION"])
        if packed := extension(primitive, DRACO):
            from objecttwin.meshes.gltf import draco

            zeros.check_draco(document, primitive)
            _, triangles = declared_size(document, primitive)
            faces, self._decoded = draco.decode(document, packed, triangles)
            self._count = len(self._decoded["POSITION"])
        else:
            faces = _triangles(self._indices(), mode(primitive))
            zeros.check_primitive(document, primitive, faces, mode(primitive) == TRIANGLES)
        check_indices(faces, self._count)
        self._used, self.faces = renumber(faces.astype(np.int32), self._count)

    def has(self, name: str) -> bool:
        return name in self.json["attributes"]

    def attribute(self, name: str, *widths: int) -> Floats:
        return self._used_rows(self.json["attributes"][name], self._decoded.get(name), widths)

    def morphed(self, name: str, width: int, weights: list[float]) -> Floats:
        """Gives the positions, normals or tangents, morphed by these weights."""
        values = self.attribute(name, width)
        for weight, target in zip(weights, self.json.get("targets", []), strict=False):
            if weight and name in target:
                self._document.inflate(values.nbytes)
                values[:, :3] += float(weight) * self._used_rows(target[name], None, (3,))
        return values

    def _used_rows(
        self, index: Any, values: NDArray[Any] | None, widths: tuple[int, ...]
    ) -> Floats:
        if values is None:
            values = self._document.stored(index)
        if len(values) != self._count:
            raise damaged("a primitive's attributes differ in length")
        used = of_width(values, *widths)[self._used]
        return self._document.as_real(index, used)

    def _indices(self) -> NDArray[Any]:
        if "indices" not in self.json:
            # Reading the positions first shows whether their count is true.
            positions = self._document.stored(self.json["attributes"]["POSITION"])
            return np.arange(len(positions), dtype=np.int32)
        indices = of_width(self._document.stored(self.json["indices"]), 1)
        if indices.dtype.kind == "f":
            raise damaged("a primitive's indices are not whole numbers")
        return indices[:, 0]


def _triangles(indices: NDArray[Any], mode: int) -> NDArray[Any]:
    if mode == TRIANGLES:
        return indices.reshape(-1, 3)
    faces = np.stack([indices[:-2], indices[1:-1], indices[2:]], axis=1)
    if mode == FAN:
        faces[:, 0] = indices[0]
    else:
        faces[1::2] = faces[1::2][:, [0, 2, 1]]
    return faces
