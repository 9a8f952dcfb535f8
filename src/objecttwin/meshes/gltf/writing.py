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
from objecttwin.geometry.arrays import Floats32, Indices, Mask
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material
from objecttwin.meshes.finish import Finish, Map, maps_of
from objecttwin.meshes.textures import ends_early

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
        **({"extensionsUsed": sorted(builder.extensions)} if builder.extensions else {}),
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
        self.extensions: set[str] = set()
        self._images: dict[bytes, int | None] = {}

    def add(self, node: Node) -> None:
        surface = node.surface
        numbers = surface.face_materials
        if numbers is None:
            numbers = np.full(len(surface.mesh.faces), NO_MATERIAL, np.int32)
        # A primitive's vertices all have normals, or none has; likewise tangents.
        kinds = 4 * numbers.astype(np.int64)
        if surface.normals is not None:
            has_normals = _at_every_corner(surface.normals)
            kinds += has_normals
            if surface.tangents is not None:
                kinds += has_normals & _at_every_corner(surface.tangents[..., :3])
        primitives = [
            self._primitive(node, np.flatnonzero(kinds == kind), *divmod(int(kind), 4))
            for kind in np.unique(kinds)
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

    def _primitive(
        self, node: Node, faces: NDArray[Any], number: int, directions: int
    ) -> dict[str, Any]:
        """Adds faces of one material. `directions` is 1 with normals, and 2 with tangents too."""
        surface = node.surface
        material = None if number == NO_MATERIAL else surface.materials[number]
        finish = material and (material.finish or _matte(material))
        known = [("NORMAL", surface.normals), ("TANGENT", surface.tangents)][:directions]
        by_corner = {name: values[faces] for name, values in known if values is not None}
        uvs = _uv_sets(surface, faces, material)
        by_corner |= {f"TEXCOORD_{at}": values for at, values in enumerate(uvs)}
        corners = surface.mesh.faces[faces].ravel()
        rows = {name: values.reshape(len(corners), -1) for name, values in by_corner.items()}
        first, indices = _distinct(corners, rows.values())
        attributes = {name: self._attribute(values[first]) for name, values in rows.items()}
        attributes["POSITION"] = self._attribute(surface.mesh.vertices[corners[first]])
        if surface.vertex_colours is not None:
            attributes["COLOR_0"] = self._attribute(_shares(surface.vertex_colours[corners[first]]))
        view = self._view(indices.astype("<u4").tobytes(), target=_INDEX_BUFFER)
        described = {"componentType": _UNSIGNED, "count": len(indices), "type": "SCALAR"}
        primitive: dict[str, Any] = {
            "attributes": attributes,
            "indices": self._append("accessors", {"bufferView": view, **described}),
        }
        if finish:
            written = self._described(finish, node.name, has_uvs=bool(uvs))
            primitive["material"] = self._append("materials", written)
        return primitive

    def _described(self, finish: Finish, node: str, has_uvs: bool) -> dict[str, Any]:
        """Gives a material's JSON, or a part of it, and adds its textures."""
        described: dict[str, Any] = {}
        self.extensions.update(finish.get("extensions", ()))
        for key, value in finish.items():
            if not isinstance(value, Map):
                is_nested = isinstance(value, Mapping)
                described[key] = self._described(value, node, has_uvs) if is_nested else value
            elif has_uvs and (texture := self._texture(value)) is not None:
                described[key] = {"index": texture} | self._described(value.use, node, has_uvs)
                described[key] |= {"texCoord": value.uv_set} if value.uv_set else {}
            elif has_uvs:
                self.untextured[node] = None
        return described

    def _texture(self, used: Map) -> int | None:
        if not (encoded := used.image):
            return None
        if encoded not in self._images:
            self._images[encoded] = None
            if portable := _png_or_jpeg(encoded):
                image = {"bufferView": self._view(portable[0]), "mimeType": portable[1]}
                self._images[encoded] = self._append("images", image)
        if self._images[encoded] is None:
            return None
        texture = {"source": self._images[encoded]}
        if used.sampler:
            texture["sampler"] = self._once("samplers", dict(used.sampler))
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


def _matte(material: Material) -> Finish:
    """Describes a material of which only the colour is known: opaque and two-sided, as scored."""
    paint = {"baseColorFactor": _shares(material.base_colour).tolist(), "metallicFactor": 0}
    if material.texture:
        wraps = dict(zip(("wrapS", "wrapT"), material.wrap, strict=True))
        sampler = {} if material.wrap == Material().wrap else wraps
        paint["baseColorTexture"] = Map(material.texture, sampler)
    return {"pbrMetallicRoughness": paint, "doubleSided": True}


def _at_every_corner(directions: Floats32) -> Mask:
    return np.asarray(np.all(directions.any(axis=2), axis=1))


def _uv_sets(surface: Appearance, faces: NDArray[Any], material: Material | None) -> list[Floats32]:
    """Gives each (m, 3, 2) set that these faces have, or that their material reads."""
    finish = material and material.finish
    if material and material.texture and not finish:
        return [] if surface.corner_uvs is None else [np.nan_to_num(surface.corner_uvs[faces])]
    if surface.uv_sets is None:
        return []
    sets = list(np.nan_to_num(np.moveaxis(surface.uv_sets[faces], 2, 0)))
    needed = [one.uv_set for one in maps_of(finish or {}) if one.image]
    count = max([*needed, *(at for at, uvs in enumerate(sets) if uvs.any())], default=-1) + 1
    return (sets + [np.zeros_like(sets[0])] * count)[:count]


def _distinct(corners: Indices, rows: Iterable[Floats32]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gives each glTF vertex's first corner, and each corner's vertex.

    glTF has one normal and one UV a vertex, so vertices are split along creases and seams.
    """
    _, first, indices = np.unique(corners, return_index=True, return_inverse=True)
    for values in rows:
        for column in values.T:
            if (column != column[first][indices]).any():
                keys = indices.astype(np.int64) << 32 | column.astype("<f4").view("<u4")
                _, first, indices = np.unique(keys, return_index=True, return_inverse=True)
    return first, indices


def _shares(colours: Any) -> NDArray[Any]:
    return np.nan_to_num(np.asarray(colours), nan=1).clip(0, 1)


def _png_or_jpeg(encoded: bytes) -> tuple[bytes, str] | None:
    """Gives the image in one of glTF's two formats, and its media type."""
    if ends_early(encoded):
        return None
    try:
        with Image.open(io.BytesIO(encoded)) as image:
            image.load()
            if image.format in ("PNG", "JPEG") and image.mode != "CMYK":
                return encoded, f"image/{image.format.lower()}"
            image.convert("RGBA").save(converted := io.BytesIO(), "PNG", icc_profile=None)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    return converted.getvalue(), "image/png"
