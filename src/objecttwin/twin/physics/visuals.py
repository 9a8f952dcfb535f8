"""A surface as the parts that simulators draw, each with one colour and at most one PNG."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.transforms import unit
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Material, Wrap

_GREY = (0.5, 0.5, 0.5, 1.0)
_SMOOTH_COSINE = np.cos(np.radians(30))


class ByCorner(NamedTuple):
    values: NDArray[Any]  # (n, k), distinct
    indices: Indices  # (m, 3)


class Part(NamedTuple):
    mesh: Mesh
    normals: ByCorner
    colour: Floats  # linear RGB, which multiplies the texture
    png: bytes | None = None
    uvs: ByCorner | None = None  # (0, 0) is the image's bottom left
    wrap: tuple[Wrap, Wrap] = Material().wrap


def parts_of(surface: Appearance) -> Iterator[Part]:
    numbers = surface.face_materials
    if numbers is None:
        numbers = np.full(len(surface.mesh.faces), NO_MATERIAL)
    has_area = face_areas(surface.mesh) > 0
    plain = Material(_GREY) if surface.vertex_colours is None else Material()
    for number in np.unique(numbers[has_area]):
        material = plain if number == NO_MATERIAL else surface.materials[number]
        yield _part(surface.select(has_area & (numbers == number)), material)


def has_broken_texture(surface: Appearance) -> bool:
    return any(_decoded(one) is None for one in {m.texture for m in surface.materials} if one)


def srgb_from_linear(colours: Floats) -> Floats:
    colours = colours.clip(0, 1)
    return np.where(colours <= 0.0031308, 12.92 * colours, 1.055 * colours ** (1 / 2.4) - 0.055)


def _part(surface: Appearance, material: Material) -> Part:
    colour = np.nan_to_num(material.base_colour[:3], nan=1).clip(0, 1)
    tints = np.ones((1, 3)) if surface.vertex_colours is None else surface.vertex_colours[:, :3]
    tints = np.nan_to_num(tints.astype(np.float64), nan=1).clip(0, 1)
    part = Part(surface.mesh, _by_corner(_normals(surface).round(4)), colour * tints.mean(axis=0))
    if (
        material.texture
        and surface.corner_uvs is not None
        and (image := _decoded(material.texture))
    ):
        uvs = np.nan_to_num(surface.corner_uvs) * [1, -1] + [0, 1]
        return part._replace(png=_png(image), uvs=_by_corner(uvs), wrap=material.wrap)
    if np.ptp(tints, axis=0).any():
        png, uvs = _baked(srgb_from_linear(colour * tints)[surface.mesh.faces])
        return part._replace(colour=np.ones(3), png=png, uvs=_by_corner(uvs))
    return part


def _normals(surface: Appearance) -> Floats:
    """Gives each corner the asset's normal, or else one that is smooth but for the creases."""
    mesh = surface.mesh
    weighted = np.repeat(mesh.area_normals(), 3, axis=0)
    sums = np.column_stack([np.bincount(mesh.faces.ravel(), axis) for axis in weighted.T])
    with np.errstate(invalid="ignore"):  # where two sides' normals cancel
        flat, smooth = unit(weighted).reshape(-1, 3, 3), unit(sums)[mesh.faces]
    is_smooth = (flat * smooth).sum(axis=2, keepdims=True) > _SMOOTH_COSINE
    made = np.where(is_smooth, smooth, np.nan_to_num(flat))
    if surface.normals is None:
        return made
    return np.where(surface.normals.any(axis=2, keepdims=True), surface.normals, made)


def _baked(corner_colours: Floats) -> tuple[bytes, Floats]:
    """Paints each face's three colours on 2 x 2 texels, since simulators draw no vertex colours."""
    side = int(np.ceil(np.sqrt(len(corner_colours))))
    a, b, c = corner_colours.transpose(1, 0, 2)
    texels = np.zeros((side * side, 4, 3))
    texels[: len(a)] = np.stack([a, b, c, b + c - a], axis=1)  # the fourth keeps the blend linear
    texels[len(a) :] = a[-1]
    pixels = texels.reshape(side, side, 2, 2, 3).transpose(0, 2, 1, 3, 4).reshape(2 * side, -1, 3)
    rows, columns = np.divmod(np.arange(len(a)), side)
    centres = 2 * np.column_stack([columns, rows])[:, None] + [(0.5, 0.5), (1.5, 0.5), (0.5, 1.5)]
    image = Image.fromarray(np.rint(pixels[::-1].clip(0, 1) * 255).astype(np.uint8))
    return _png(image), centres / (2 * side)


def _by_corner(values: NDArray[Any]) -> ByCorner:
    rows = values.reshape(-1, values.shape[2]).astype(np.float32) + np.float32(0)
    order = np.lexsort(rows.T)
    is_new = np.append(True, np.diff(rows[order], axis=0).any(axis=1))
    indices = np.empty(len(rows), np.int32)
    indices[order] = np.cumsum(is_new) - 1
    return ByCorner(rows[order[is_new]], indices.reshape(-1, 3))


def _decoded(encoded: bytes) -> Image.Image | None:
    try:
        with Image.open(io.BytesIO(encoded)) as image:
            return image.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def _png(image: Image.Image) -> bytes:
    image.save(encoded := io.BytesIO(), "PNG", icc_profile=None, compress_level=3)
    return encoded.getvalue()
