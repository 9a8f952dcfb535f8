"""A glTF file's base colours and textures."""

from dataclasses import replace

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.appearance import Appearance, Material, Wrap, with_alpha, with_texture
from objecttwin.meshes.gltf.document import Document, Json, extension, natural
from objecttwin.meshes.gltf.finishes import Textures, finish_of
from objecttwin.meshes.gltf.primitives import Primitive


def materials(document: Document, *, finished: bool = False) -> tuple[Material, ...]:
    textures, found = Textures(document), []
    for number, material in enumerate(document.json.get("materials", [])):
        factor, reference = _base_colour(material)
        plain = Material(factor, finish=finish_of(material, textures) if finished else None)
        if reference:
            sampler, wrap = textures.sampler(reference), Wrap.REPEAT
            wraps = Wrap(sampler.get("wrapS", wrap)), Wrap(sampler.get("wrapT", wrap))
            encoded = textures.whole_image(reference)
            plain = with_texture(replace(plain, wrap=wraps), encoded, f"of material {number}")
        found.append(plain)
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
