"""Writing painted surfaces as a GLB.

trimesh would encode each JPEG again, and split a surface of several materials into several nodes.
"""

import io
import json
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.files import replacing
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material, Wrap

_FLOAT, _UNSIGNED = 5126, 5125
_VERTEX_BUFFER, _INDEX_BUFFER = 34962, 34963
_MAX_BYTES = 2**32 - 1


class Node(NamedTuple):
    name: str
    surface: Appearance
    translation_m: tuple[float, ...] = (0.0, 0.0, 0.0)
    extras: Mapping[str, Any] | None = None
    travel_m: tuple[float, ...] | None = None  # in a straight line, over the first second


def write_glb(path: Path, nodes: Iterable[Node]) -> list[str]:
    """Writes one node or more. Gives the names of those with a texture that cannot be decoded."""
    builder = _Builder()
    for node in nodes:
        builder.add(node)
    document = {
        "asset": {"version": "2.0", "generator": "ObjectTwin"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(builder.lists["nodes"])))}],
        "buffers": [{"byteLength": len(builder.binary)}],
        **builder.lists,
    }
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    size = 28 + len(text) + len(builder.binary)
    if size > _MAX_BYTES:
        raise InputError(f"{path}: would pass the 4 GB that a GLB can hold. Use lighter meshes.")
    with must_be("written", path), replacing(path) as temporary, temporary.open("wb") as file:
        file.write(struct.pack("<4sIII4s", b"glTF", 2, size, len(text), b"JSON") + text)
        file.write(struct.pack("<I4s", len(builder.binary), b"BIN\0"))
        file.write(builder.binary)
    return list(builder.untextured)


class _Builder:
    def __init__(self) -> None:
        self.lists: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self.binary = bytearray()
        self.untextured: dict[str, None] = {}
        self._images: dict[bytes, int | None] = {}

    def add(self, node: Node) -> None:
        surface = node.surface
        numbers = surface.face_materials
        if numbers is None:
            numbers = np.full(len(surface.mesh.faces), NO_MATERIAL, np.int32)
        primitives = [
            self._primitive(node, np.flatnonzero(numbers == number), int(number))
            for number in np.unique(numbers)
        ]
        mesh = self._append("meshes", {"name": node.name, "primitives": primitives})
        described = {"name": node.name, "mesh": mesh, "translation": node.translation_m}
        self._append("nodes", described | ({"extras": node.extras} if node.extras else {}))
        if node.travel_m:
            self._animate(np.add(node.translation_m, [(0, 0, 0), node.travel_m]))

    def _animate(self, places_m: NDArray[Any]) -> None:
        """Moves the last node."""
        times_s = self._attribute(np.array([[0], [1]]), target=None)
        sampler = {"input": times_s, "output": self._attribute(places_m, target=None)}
        target = {"node": len(self.lists["nodes"]) - 1, "path": "translation"}
        channel = {"sampler": 0, "target": target}
        self._append("animations", {"channels": [channel], "samplers": [sampler]})

    def _primitive(self, node: Node, faces: NDArray[Any], number: int) -> dict[str, Any]:
        surface = node.surface
        material = None if number == NO_MATERIAL else surface.materials[number]
        corners = surface.mesh.faces[faces].ravel()
        texture, attributes = None, {}
        if material and material.texture and surface.corner_uvs is not None:
            texture = self._texture(material.texture, material.wrap)
            self.untextured |= {node.name: None} if texture is None else {}
        if texture is not None and surface.corner_uvs is not None:
            # glTF has one UV a vertex, so vertices are split along the seams.
            uvs = np.nan_to_num(surface.corner_uvs[faces].reshape(-1, 2).astype("<f4"))
            uv_numbers = np.unique(uvs.view("<u8").ravel(), return_inverse=True)[1]
            keys = corners.astype(np.int64) * len(corners) + uv_numbers
            _, first, indices = np.unique(keys, return_index=True, return_inverse=True)
            used = corners[first]
            attributes["TEXCOORD_0"] = self._attribute(uvs[first])
        else:
            used, indices = np.unique(corners, return_inverse=True)
        attributes["POSITION"] = self._attribute(surface.mesh.vertices[used])
        if surface.vertex_colours is not None:
            attributes["COLOR_0"] = self._attribute(_shares(surface.vertex_colours[used]))
        view = self._view(indices.astype("<u4").tobytes(), target=_INDEX_BUFFER)
        described = {"componentType": _UNSIGNED, "count": len(indices), "type": "SCALAR"}
        primitive: dict[str, Any] = {
            "attributes": attributes,
            "indices": self._append("accessors", {"bufferView": view, **described}),
        }
        return primitive | ({"material": self._material(material, texture)} if material else {})

    def _material(self, material: Material, texture: int | None) -> int:
        """Adds a material that is opaque and two-sided, as it was scored."""
        paint = {"baseColorFactor": _shares(material.base_colour).tolist(), "metallicFactor": 0}
        if texture is not None:
            paint["baseColorTexture"] = {"index": texture}
        return self._append("materials", {"pbrMetallicRoughness": paint, "doubleSided": True})

    def _texture(self, encoded: bytes, wrap: tuple[Wrap, Wrap]) -> int | None:
        if encoded not in self._images:
            self._images[encoded] = None
            if portable := _png_or_jpeg(encoded):
                image = {"bufferView": self._view(portable[0]), "mimeType": portable[1]}
                self._images[encoded] = self._append("images", image)
        if self._images[encoded] is None:
            return None
        texture = {"source": self._images[encoded]}
        if wrap != Material().wrap:
            texture["sampler"] = self._once("samplers", {"wrapS": wrap[0], "wrapT": wrap[1]})
        return self._once("textures", texture)

    def _attribute(self, values: NDArray[Any], target: int | None = _VERTEX_BUFFER) -> int:
        values = values.astype("<f4")
        accessor = {
            "bufferView": self._view(values.tobytes(), **({"target": target} if target else {})),
            "componentType": _FLOAT,
            "count": len(values),
            "type": f"VEC{values.shape[1]}" if values.shape[1] > 1 else "SCALAR",
            "min": values.min(axis=0).tolist(),
            "max": values.max(axis=0).tolist(),
        }
        return self._append("accessors", accessor)

    def _view(self, content: bytes, **more: int) -> int:
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(content), **more}
        self.binary += content + bytes(-len(content) % 4)
        return self._append("bufferViews", view)

    def _once(self, kind: str, item: dict[str, Any]) -> int:
        items = self.lists[kind]
        return items.index(item) if item in items else self._append(kind, item)

    def _append(self, kind: str, item: dict[str, Any]) -> int:
        self.lists[kind].append(item)
        return len(self.lists[kind]) - 1


def _shares(colours: Any) -> NDArray[Any]:
    return np.nan_to_num(np.asarray(colours), nan=1).clip(0, 1)


def _png_or_jpeg(encoded: bytes) -> tuple[bytes, str] | None:
    """Gives the image in one of glTF's two formats, and its media type."""
    try:
        with Image.open(io.BytesIO(encoded)) as image:
            image.load()
            if image.format in ("PNG", "JPEG") and image.mode != "CMYK":
                return encoded, f"image/{image.format.lower()}"
            image.convert("RGBA").save(converted := io.BytesIO(), "PNG", icc_profile=None)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    return converted.getvalue(), "image/png"
