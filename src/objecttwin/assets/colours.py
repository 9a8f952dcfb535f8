"""Whether an asset has colours, and whether all of them could be read."""

import io

import numpy as np
from PIL import Image

from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material


def has_colour(surface: Appearance) -> bool:
    """Whether it has vertex colours, a texture, or a material that is not the default white."""
    return surface.vertex_colours is not None or any(
        material.texture or material.base_colour[:3] != Material().base_colour[:3]
        for material in _used(surface).values()
    )


def colour_fault(surface: Appearance) -> str | None:
    """Says why a render would not show the colours that the file means, if it would not."""
    for number, material in _used(surface).items():
        if material.lacks:
            return f"{material.lacks} is missing or unreadable. Put it beside the asset."
        if material.texture is None:
            continue
        # Readers give 0 for the coordinates of a part that has none.
        uvs = surface.corner_uvs
        if uvs is None or not uvs[surface.face_materials == number, :, 0].any():
            return "it has a texture, but no texture coordinates. Export it again."
        if not _is_decodable(material.texture):
            return "a texture cannot be decoded. Export it as an 8-bit PNG or JPEG."
    return None


def _used(surface: Appearance) -> dict[int, Material]:
    numbers = [] if surface.face_materials is None else np.unique(surface.face_materials).tolist()
    return {number: surface.materials[number] for number in numbers if number != NO_MATERIAL}


def _is_decodable(texture: bytes) -> bool:
    try:
        with Image.open(io.BytesIO(texture)) as image:
            image.load()
            return not image.mode.startswith(("I", "F"))  # which Pillow would clip to 8 bits
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return False
