"""Adding the colour measures to scores, if an asset has colours and all of them could be read."""

import io
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.tables.terms import NO_COLOUR
from objecttwin.geometry.arrays import Floats32, Pixels
from objecttwin.measures.interface import Placed
from objecttwin.measures.score import Score, with_groups
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.reading import source_images

DINOV2 = "dinov2"
COLOUR_GROUPS = ("color", DINOV2)


def with_colour(
    index: SceneIndex,
    instance: FrozenInstance,
    asset: Appearance,
    scores: Sequence[Score],
    groups: Sequence[str],
    embed: Callable[[Sequence[Pixels]], Floats32] | None,
) -> list[Score]:
    """Adds these groups' measures to scores whose placements are for this `asset`."""
    if fault := colour_fault(asset):
        return without_colour(scores, fault)
    if not has_colour(asset):
        return [*scores]
    # Not at the top: a job that finds all its results in the store needs no compiled kernel.
    from objecttwin.protocol.colour import ColourView

    view = ColourView(instance, source_images(index, instance), asset)

    def measured(score: Score) -> Score:
        placement = score.world_from_asset
        assert placement is not None
        placed = Placed(score.views, asset.mesh, placement, instance.scan, instance.tolerance_m)
        placed = replace(placed, pictures=view.pictures(placement), embed=embed)
        return with_groups(score, placed, groups)

    return [*map(measured, scores)]


def without_colour(scores: Sequence[Score], fault: str) -> list[Score]:
    """Notes in each score why the asset's colours could not be measured."""
    notes = ("; ".join(filter(None, [score.note, NO_COLOUR + fault])) for score in scores)
    return [replace(score, note=note) for score, note in zip(scores, notes, strict=True)]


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
