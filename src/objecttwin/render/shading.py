"""Colour pictures of a mesh, on the CPU.

Surfaces are opaque, two-sided and matte. The one light is at the camera: a face sends back
`AMBIENT + (1 - AMBIENT) * |cos|` of its colour, where the angle is between its normal and the
pixel's ray. Turning the camera about its own centre therefore changes no point's colour. Unlit, a
face sends back all of it.
"""

import io
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers, Pixels
from objecttwin.geometry.camera import Camera, rays, resize_intrinsics
from objecttwin.geometry.transforms import compose, transform_points
from objecttwin.meshes.appearance import NO_MATERIAL, Appearance, Wrap, linear_from_srgb
from objecttwin.render.cpu import CpuRenderer

AMBIENT = 0.4
# Linear, for a face that has no colour of any kind.
GREY = 0.5

_LINEAR_FROM_BYTE = linear_from_srgb(np.arange(256, dtype=np.uint8)[:, None])[:, 0]
_PIXELS_AT_A_TIME = 16384


class Picture(NamedTuple):
    rgba: Pixels  # (h, w, 4) sRGB; alpha is the share covered, and is not premultiplied
    depth_m: Floats32  # (h, w) camera z, inf where empty


class ShadedRenderer:
    """One painted mesh, ready to render any number of times, from any number of threads."""

    def __init__(self, appearance: Appearance, is_lit: bool = True) -> None:
        self._appearance, self._ambient = appearance, AMBIENT if is_lit else 1.0
        self._vertices = appearance.mesh.vertices.reshape(-1, 3)
        self._faces = appearance.mesh.faces.reshape(-1, 3)
        self.depth_renderer = CpuRenderer(appearance.mesh)
        # One row a material, then one that `NO_MATERIAL` indexes.
        plain = GREY if appearance.vertex_colours is None else 1.0
        self._base_colours = np.array(
            [*(material.base_colour[:3] for material in appearance.materials), (plain,) * 3]
        )
        decode = cache(_decoded)
        self._textures = [decode(material.texture) for material in appearance.materials] + [None]

    def render(
        self, camera: Camera, world_from_mesh: Floats | None = None, supersample: int = 1
    ) -> Picture:
        """Draws the mesh at any affine placement. It covers what the depth renderer does.

        With `supersample` n, a pixel is the mean of n x n samples, and its depth their least.
        """
        if supersample < 1:
            raise ValueError(f"supersample must be at least 1, not {supersample}")
        shape = (camera.height * supersample, camera.width * supersample)
        intrinsics = resize_intrinsics(camera.intrinsics, (camera.height, camera.width), shape)
        fine = Camera(intrinsics, camera.camera_from_world, *shape)
        world_from_mesh = np.eye(4) if world_from_mesh is None else world_from_mesh
        depth_m, seen = self._faces_seen(fine, world_from_mesh)

        camera_from_mesh = compose(camera.camera_from_world, world_from_mesh)
        hits = np.flatnonzero(seen >= 0)
        v, u = np.divmod(hits, shape[1])
        colours = np.empty((len(hits), 3))
        for start in range(0, len(hits), _PIXELS_AT_A_TIME):
            run = slice(start, start + _PIXELS_AT_A_TIME)
            faces = seen.take(hits[run])
            corners = self._vertices.take(self._faces.take(faces, axis=0).T.ravel(), axis=0)
            corners_m = transform_points(camera_from_mesh, corners).reshape(3, -1, 3)
            weights, facing = _meet(corners_m, rays(intrinsics, u[run], v[run]))
            light = self._ambient + (1 - self._ambient) * facing
            colours[run] = self._colours(faces, weights) * light[:, None]

        owners = v // supersample * camera.width + u // supersample
        rgba = _averaged(colours, owners, camera.height * camera.width, supersample**2)
        samples_m = [
            depth_m[i::supersample, j::supersample] for i, j in np.ndindex((supersample,) * 2)
        ]
        return Picture(rgba.reshape(camera.height, camera.width, 4), np.min(samples_m, axis=0))

    def vertex_colours(self) -> Pixels:
        """Gives (n, 4) sRGB, unlit: each vertex's colour in the first face that uses it."""
        vertices, corners = np.unique(self._faces, return_index=True)
        colours = self._colours(corners // 3, np.eye(3)[:, corners % 3])
        return _averaged(colours, vertices, len(self._vertices), 1)

    def _faces_seen(self, camera: Camera, world_from_mesh: Floats) -> tuple[Floats32, Indices]:
        """Gives each pixel's depth and face; inf and -1 where it is empty."""
        rows, columns, *window = self.depth_renderer.faces_seen(camera, world_from_mesh)
        shape = camera.height, camera.width
        depth_m, seen = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32)
        depth_m[rows, columns], seen[rows, columns] = window
        return depth_m, seen

    def _colours(self, faces: Indices | Integers, weights: Floats) -> Floats:
        """Gives (n, 3) linear RGB at points given by their face and their (3, n) corner weights."""
        surface = self._appearance
        materials = np.full(len(faces), NO_MATERIAL)
        if surface.face_materials is not None:
            materials = surface.face_materials.take(faces)
        colours = self._base_colours.take(materials, axis=0)
        if surface.vertex_colours is not None:
            corners = surface.vertex_colours.take(self._faces.take(faces, axis=0), axis=0)
            colours *= np.einsum("cn,nck->nk", weights, corners[..., :3])
        if surface.corner_uvs is not None:
            uvs = np.einsum("cn,nck->nk", weights, surface.corner_uvs.take(faces, axis=0))
            for material in np.unique(materials):
                if (texture := self._textures[material]) is not None:
                    using = materials == material
                    colours[using] *= _sampled(
                        texture, uvs[using], surface.materials[material].wrap
                    )
        return colours


def on_background(rgba: Pixels, colour: tuple[int, int, int] = (255, 255, 255)) -> Pixels:
    """Lays the picture over one colour, as (h, w, 3)."""
    picture = Image.fromarray(rgba)
    behind = Image.new("RGBA", picture.size, colour)
    return np.asarray(Image.alpha_composite(behind, picture).convert("RGB"))


def _decoded(encoded: bytes | None) -> Pixels | None:
    """Decodes a texture. Gives None if it is missing, damaged or in a GPU's own format."""
    try:
        return np.asarray(Image.open(io.BytesIO(encoded or b"")).convert("RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def _meet(corners_m: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Meets (n, 3) rays with (3, n, 3) faces: (3, n) corner weights, and |cos| with the normal."""

    def dot(left: Floats, right: Floats) -> Floats:
        return np.einsum("nk,nk->n", left, right)

    a, b, c = corners_m
    normals, across = np.cross(b - a, c - a), np.cross(directions, a)
    along = dot(normals, directions)
    with np.errstate(divide="ignore", invalid="ignore"):  # a face seen edge-on
        weight_b, weight_c = -dot(across, c - a) / along, dot(across, b - a) / along
        facing = np.abs(along) / np.sqrt(dot(normals, normals) * dot(directions, directions))
        weights = np.stack([1 - weight_b - weight_c, weight_b, weight_c])
    return np.nan_to_num(weights).clip(0, 1), np.nan_to_num(facing)


def _sampled(texture: Pixels, uvs: Floats, wrap: tuple[Wrap, Wrap]) -> Floats:
    """Gives (n, 3) linear RGB, interpolated between four texels."""
    height, width = texture.shape[:2]
    u, v = np.nan_to_num(uvs).T
    columns, colours = _neighbours(u, width, wrap[0]), np.zeros((len(uvs), 3))
    for row, row_share in _neighbours(v, height, wrap[1]):
        for column, column_share in columns:
            texels = texture.reshape(-1, 3).take(row * width + column, axis=0)
            colours += _LINEAR_FROM_BYTE.take(texels) * (row_share * column_share)[:, None]
    return colours


def _neighbours(along: Floats, size: int, wrap: Wrap) -> list[tuple[Integers, Floats]]:
    """Gives the texel on either side of each coordinate, along one axis, and its share."""
    if wrap == Wrap.MIRROR:
        along = 1 - np.abs(along % 2 - 1)
    at = (along % 1 if wrap == Wrap.REPEAT else along.clip(0, 1)) * size - 0.5
    before = np.floor(at).astype(np.intp)
    return [
        (one % size if wrap == Wrap.REPEAT else one.clip(0, size - 1), 1 - np.abs(at - one))
        for one in (before, before + 1)
    ]


def _averaged(colours: Floats, owners: Indices | Integers, pixels: int, samples: int) -> Pixels:
    """Averages the linear colours of the samples that hit, by pixel, into (pixels, 4) sRGB."""
    counts = np.bincount(owners, minlength=pixels)
    covered = np.flatnonzero(counts)
    sums = np.stack([np.bincount(owners, one, pixels).take(covered) for one in colours.T], axis=1)
    linear = np.nan_to_num(sums / counts[covered, None]).clip(0, 1)
    shown = np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)
    rgba = np.zeros((pixels, 4), np.uint8)
    rgba[covered] = np.rint(255 * np.column_stack([shown, counts[covered] / samples]))
    return rgba
