"""A glTF file's materials in full, and its normals, tangents and texture coordinates.

Scores need none of these. So a value that breaks glTF's rules is brought into range or left out,
and never refuses the asset or reaches the twin.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from objecttwin.meshes.appearance import Appearance, Wrap
from objecttwin.meshes.faults import BadMeshFile
from objecttwin.meshes.finish import TRANSFORM, Finish, Map
from objecttwin.meshes.gltf.document import MALFORMED, Document, Json, extension, natural
from objecttwin.meshes.gltf.primitives import Primitive
from objecttwin.meshes.normals import directions
from objecttwin.meshes.textures import whole_texture

MAX_UV_SETS = 8
_LEGACY = "KHR_materials_pbrSpecularGlossiness"
_SAMPLING: dict[str, tuple[int, ...]] = {
    "magFilter": (9728, 9729),
    "minFilter": (9728, 9729, 9984, 9985, 9986, 9987),
    "wrapS": tuple(Wrap),
    "wrapT": tuple(Wrap),
}
_SHARE, _POSITIVE, _ANY = (0.0, 1.0), (0.0, math.inf), (-math.inf, math.inf)
# Any other number whose name ends in Factor is a share, and the rest are positive.
_RANGES = {
    "anisotropyRotation": _ANY,
    "anisotropyStrength": _SHARE,
    "attenuationColor": _SHARE,
    "attenuationDistance": (1e-9, math.inf),
    "ior": (1.0, math.inf),
    "iridescenceIor": (1.0, math.inf),
    "specularColorFactor": _POSITIVE,
    "strength": _SHARE,
    "thicknessFactor": _POSITIVE,
    **dict.fromkeys(("offset", "rotation", "scale"), _ANY),
}
_LENGTHS = {"baseColorFactor": 4, "diffuseFactor": 4, "emissiveFactor": 3}


class Textures:
    """Finds what a material's reference to a texture names. Each image is read once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._images: dict[int, tuple[bytes | None, str]] = {}
        self._whole: set[str] = set()

    def image(self, reference: Json) -> tuple[bytes | None, str]:
        """Gives the file's bytes, None if they cannot be had, and its name."""
        with suppress(BadMeshFile, *MALFORMED):
            texture = self._document.item("textures", reference["index"])
            # WebP and KTX2 images are named in an extension, with or without a plain fallback.
            sources = [texture, *texture.get("extensions", {}).values()]
            index = natural(next((s["source"] for s in sources if "source" in s), None))
            if index not in self._images:
                source, name = self._document.item("images", index), f"image {index}"
                if "uri" in source:
                    name = name if source["uri"].startswith("data:") else repr(source["uri"])
                    self._images[index] = self._document.fetch(source["uri"]), name
                else:
                    self._images[index] = bytes(self._document.view(source["bufferView"])), name
            return self._images[index]
        return None, ""

    def whole_image(self, reference: Json) -> bytes | None:
        """Gives the file's bytes, or refuses one that ends early."""
        encoded, name = self.image(reference)
        if name not in self._whole:
            whole_texture(encoded, name)
            self._whole.add(name)
        return encoded

    def sampler(self, reference: Json) -> dict[str, int]:
        with suppress(BadMeshFile, *MALFORMED):
            texture = self._document.item("textures", reference["index"])
            given = self._document.item("samplers", texture["sampler"])
            return {k: int(given[k]) for k, known in _SAMPLING.items() if given.get(k) in known}
        return {}


def finish_of(material: Json, textures: Textures) -> Finish:
    finish = _properties(material, textures)
    finish["pbrMetallicRoughness"] = _properties(material.get("pbrMetallicRoughness"), textures)
    for key, kind in (("name", str), ("doubleSided", bool)):
        if isinstance(material.get(key), kind):
            finish[key] = material[key]
    if material.get("alphaMode") in ("MASK", "BLEND"):
        finish["alphaMode"] = material["alphaMode"]
    if finish.get("alphaMode") != "MASK":
        finish.pop("alphaCutoff", None)
    listed = material.get("extensions")
    extensions = {
        name: _properties(properties, textures)
        for name, properties in (listed.items() if isinstance(listed, dict) else ())
        if name.startswith("KHR_materials_") and name != "KHR_materials_variants"
    }
    if _LEGACY in extensions and not finish["pbrMetallicRoughness"]:
        # For the many viewers that no longer read that extension.
        legacy = extensions[_LEGACY]
        finish["pbrMetallicRoughness"] = {"metallicFactor": 0} | {
            key.replace("diffuse", "baseColor"): legacy[key] for key in legacy if "diffuse" in key
        }
    return finish | ({"extensions": extensions} if extensions else {})


def _properties(described: Any, textures: Textures) -> Json:
    """Keeps an object's numbers and textures."""
    kept: Json = {}
    for key, value in described.items() if isinstance(described, dict) else ():
        with suppress(*MALFORMED):
            kept[key] = _map(value, textures) if key.endswith("Texture") else _numbers(key, value)
    return kept


def _numbers(key: str, value: Any) -> Any:
    numbers = np.array(value)
    if numbers.dtype.kind not in "if" or numbers.ndim > 1 or not np.isfinite(numbers).all():
        raise ValueError(value)
    if numbers.size != _LENGTHS.get(key, numbers.size):
        raise ValueError(value)
    low, high = _RANGES.get(key, _SHARE if key.endswith("Factor") else _POSITIVE)
    if key == "ior" and value == 0:  # which glTF allows, for an infinite one
        return 0
    return numbers.clip(low, high).tolist()


def _map(reference: Json, textures: Textures) -> Map:
    use = _properties({key: reference.get(key) for key in ("scale", "strength")}, textures)
    transform = extension(reference, TRANSFORM) or {}
    parts = {key: transform.get(key) for key in ("offset", "rotation", "scale")}
    if moved := _properties(parts, textures):
        use["extensions"] = {TRANSFORM: moved}
    uv_set = natural(transform.get("texCoord", reference.get("texCoord", 0)))
    image = textures.image(reference)[0] if uv_set < MAX_UV_SETS else None
    return Map(image, textures.sampler(reference), uv_set, use)


def with_directions(primitive: Primitive, weights: list[float], surface: Appearance) -> Appearance:
    """Adds the primitive's normals, tangents and own texture coordinates to one copy of it."""
    faces = primitive.faces
    with suppress(BadMeshFile, *MALFORMED):
        if numbers := [at for at in range(MAX_UV_SETS) if primitive.has(f"TEXCOORD_{at}")]:
            sets = np.zeros((len(surface.mesh.vertices), numbers[-1] + 1, 2), np.float32)
            for at in numbers:
                sets[:, at] = primitive.attribute(f"TEXCOORD_{at}", 2)
            surface = replace(surface, uv_sets=sets[faces])
    with suppress(BadMeshFile, *MALFORMED):  # as is one that it lacks
        normals = directions(primitive.morphed("NORMAL", 3, weights))
        surface = replace(surface, normals=normals[faces])
        tangents = primitive.morphed("TANGENT", 4, weights).astype(np.float32)
        tangents[:, :3] = directions(tangents[:, :3])
        tangents[:, 3] = np.where(tangents[:, 3] < 0, -1, 1)
        surface = replace(surface, tangents=tangents[faces])
    return surface
