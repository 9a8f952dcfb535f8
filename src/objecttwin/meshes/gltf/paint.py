"""A glTF file's base colours and textures."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.appearance import Appearance, Material, Wrap, with_alpha, with_texture
from objecttwin.meshes.faults import BadMeshFile
from objecttwin.meshes.gltf.document import MALFORMED, Document, Json, extension, natural
from objecttwin.meshes.gltf.primitives import Primitive
from objecttwin.meshes.textures import whole_texture


def materials(document: Document) -> tuple[Material, ...]:
    @cache
    def image(index: int) -> bytes | None:
        encoded, name = None, f"image {index}"
        with suppress(BadMeshFile, *MALFORMED):
            source = document.item("images", index)
            if "uri" in source:
                encoded = document.fetch(source["uri"])
                name = name if source["uri"].startswith("data:") else repr(source["uri"])
            else:
                encoded = bytes(document.view(source["bufferView"]))
        return whole_texture(encoded, name)

    found = []
    for number, material in enumerate(document.json.get("materials", [])):
        factor, reference = _base_colour(material)
        index, wrap = None, (Wrap.REPEAT, Wrap.REPEAT)
        with suppress(BadMeshFile, *MALFORMED):
            texture = document.item("textures", reference["index"])
            # WebP and KTX2 images are named in an extension, with or without a plain fallback.
            sources = [texture, *texture.get("extensions", {}).values()]
            index = natural(next((s["source"] for s in sources if "source" in s), None))
            sampler = document.item("samplers", texture["sampler"])
            wrap = Wrap(sampler.get("wrapS", Wrap.REPEAT)), Wrap(sampler.get("wrapT", Wrap.REPEAT))
        plain, encoded = Material(factor, None, wrap), None if index is None else image(index)
        found.append(with_texture(plain, encoded, f"of material {number}") if reference else plain)
    return tuple(found)


def paint(document: Document, primitive: Primitive, surface: Appearance) -> Appearance:
    """Gives the surface of one copy of the primitive, with its colours, UVs and material."""
    reference: Json = {}
    if (number := primitive.json.get("material")) is not None:
        _, reference = _base_colour(document.item("materials", number))
        numbers = np.full(len(primitive.faces), natural(number), np.int32)
        surface = replace(surface, face_materials=numbers)
    if primitive.has("COLOR_0"):
        surface = replace(surface, vertex_colours=with_alpha(primitive.attribute("COLOR_0", 3, 4)))
    transform = extension(reference, "KHR_texture_transform") or {}
    name = f"TEXCOORD_{natural(transform.get('texCoord', reference.get('texCoord', 0)))}"
    if primitive.has(name):
        uvs = _transformed(primitive.attribute(name, 2), transform)
        surface = replace(surface, corner_uvs=uvs.astype(np.float32)[primitive.faces])
    return surface


def _base_colour(material: Json) -> tuple[tuple[float, ...], Json]:
    """Gives the factor, and the reference to the texture."""
    legacy = extension(material, "KHR_materials_pbrSpecularGlossiness")
    values = legacy or material.get("pbrMetallicRoughness", {})
    prefix = "diffuse" if legacy else "baseColor"
    red, green, blue, alpha = map(float, values.get(f"{prefix}Factor", (1, 1, 1, 1)))
    return (red, green, blue, alpha), values.get(f"{prefix}Texture", {})


def _transformed(uvs: Floats, transform: Json) -> Floats:
    u, v = (uvs * transform.get("scale", (1, 1))).T
    angle_rad = float(transform.get("rotation", 0))
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return np.stack([cos * u + sin * v, cos * v - sin * u], axis=1) + transform.get("offset", 0)
