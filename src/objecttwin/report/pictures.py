"""An object's pictures, as sheets of square tiles.

`reference` is one row: the crop, the photograph, and the scan over it. The others are an asset's.
`overlays` is one row: the asset over the photograph at each endpoint. `errors` has a column a
scoring view, and two rows an endpoint: the pixels, then the depth error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Mask, Pixels
from objecttwin.geometry.camera import Camera
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance, FrozenView, SourceImages
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import Window
from objecttwin.render.shading import ShadedRenderer
from objecttwin.report.colours import (
    DEPTH_RANGE_TOLERANCES,
    NEAR_TO_FAR,
    OUTLINE,
    PIXELS,
    STROKE_SHARE,
)

PHOTOGRAPH_PX, ERROR_PX = 256, 160

# The palette of `errors`: black, greys for the recorded depth, `PIXELS`, then the depth error.
_GREYS, _STEPS = 7, 33
_FIRST_CLASS = 1 + _GREYS
_FIRST_STEP = _FIRST_CLASS + len(PIXELS)
# It then holds the same again, darker, for the strokes of a pattern.
_DARKER = _FIRST_STEP + _STEPS

Placed = tuple[Appearance, Floats]  # a surface, and its `world_from_asset`
# An asset's sheets are drawn in turn, and its surface is the same at all but reshaped endpoints.
_renderer = lru_cache(1)(ShadedRenderer)


class Comparison(NamedTuple):
    """One placement in one view. The masks are those of `colours.PIXELS`, and do not overlap."""

    matched: Mask
    missed: Mask
    too_deep: Mask
    extra: Mask
    error_m: Floats  # render minus recorded depth; inf where the render is empty


def compare(
    render_m: Floats32, recorded_m: Floats32, support: Mask, tolerance_m: float, within_m: float
) -> Comparison:
    """Sorts a render's pixels. `within_m` takes the place of the tolerance inside the support."""
    error_m = render_m.astype(np.float64) - recorded_m
    matched = support & (error_m <= within_m)
    missed = support & np.isinf(error_m)
    extra = ~support & (recorded_m > 0) & (error_m <= tolerance_m)
    return Comparison(matched, missed, support & ~matched & ~missed, extra, error_m)


class SourceView:
    """A square of the source photograph around the object, over which meshes are drawn."""

    def __init__(
        self, instance: FrozenInstance, images: SourceImages, side_px: int | None = None
    ) -> None:
        self._size = (side_px or PHOTOGRAPH_PX,) * 2
        self._scan, self._images = instance.scan, images
        left, top, right, bottom = images.crop["box_px"]
        # Half as much again as the object, to leave room for an asset that misses it.
        half = max(0.75 * (right - left), 0.75 * (bottom - top), 8)
        x, y = (left + right) / 2 - half, (top + bottom) / 2 - half
        self._photograph = Image.fromarray(images.photograph).transform(
            self._size,
            Image.Transform.EXTENT,
            (x, y, x + 2 * half, y + 2 * half),
            Image.Resampling.BILINEAR,
            fillcolor=(40, 40, 40),
        )
        intrinsics = images.camera.intrinsics.copy()
        intrinsics[:2, 2] += 0.5 - np.array([x, y])
        intrinsics[:2] *= self._size[0] / (2 * half)
        intrinsics[:2, 2] -= 0.5
        self._camera = Camera(intrinsics, images.camera.camera_from_world, *self._size)
        self._dimmed = self._photograph.point([*np.arange(256) // 2] * 3)
        depth_m = CpuRenderer(instance.scan).depth([self._camera])[0]
        outline = _outline(depth_m)
        self._outline, self._halo = map(Image.fromarray, (outline, _grown(outline)))

    def reference(self) -> Image.Image:
        cutout = Image.fromarray(self._images.cutout).resize(self._size, Image.Resampling.BILINEAR)
        crop = Image.new("RGB", self._size, "white")
        crop.paste(cutout, mask=cutout)
        scan = self._over(ShadedRenderer(Appearance(self._scan)), np.eye(4))
        return _in_a_row([crop, self._upright(self._photograph), scan])

    def overlays(self, placed: Sequence[Placed]) -> Image.Image:
        return _in_a_row([self._over(_renderer(surface), where) for surface, where in placed])

    def _over(self, renderer: ShadedRenderer, world_from_mesh: Floats) -> Image.Image:
        mesh = Image.fromarray(renderer.render(self._camera, world_from_mesh).rgba)
        tile = self._dimmed.copy()
        tile.paste(mesh, mask=mesh)
        tile.paste("black", mask=self._halo)  # or a yellow mesh would hide it
        tile.paste(OUTLINE, mask=self._outline)
        return self._upright(tile)

    def _upright(self, tile: Image.Image) -> Image.Image:
        return tile.rotate(90 * self._images.crop["quarter_turns"])


def _in_a_row(tiles: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(tile) for tile in tiles]))


def _outline(depth_m: Floats32) -> Mask:
    """Gives the silhouette's edge, past the pinholes that every scan has."""
    grown = _grown(_grown(np.pad(np.isfinite(depth_m), 6, "edge")))
    inside = ~_grown(_grown(~grown))[4:-4, 4:-4]
    around = inside[:-4, 2:-2] & inside[4:, 2:-2] & inside[2:-2, :-4] & inside[2:-2, 4:]
    return inside[2:-2, 2:-2] & ~around


def _grown(mask: Mask) -> Mask:
    """Adds each pixel's four neighbours."""
    wide = np.pad(mask, 1)
    return mask | wide[:-2, 1:-1] | wide[2:, 1:-1] | wide[1:-1, :-2] | wide[1:-1, 2:]


def errors(instance: FrozenInstance, placed: Sequence[Placed], quarter_turns: int) -> Image.Image:
    shots, columns = [(_renderer(surface).depth_renderer, where) for surface, where in placed], []
    for view in instance.scoring_views:
        renders = [renderer.window(view.camera, where) for renderer, where in shots]
        tiles = (np.rot90(tile, quarter_turns) for tile in _tiles(instance, view, renders))
        columns.append(np.vstack([_patterned(tile) for tile in tiles]))
    sheet = Image.fromarray(np.hstack(columns))
    sheet.putpalette(_palette().tobytes())
    return sheet


def _tiles(instance: FrozenInstance, view: FrozenView, renders: Sequence[Window]) -> list[Pixels]:
    """Draws every endpoint's tiles, all of one square, which holds all that any of them counts."""
    tolerance_m = instance.tolerance_m
    within_m = instance.support_tolerance_m(instance.settings.occlusion)
    counted = view.support.copy()
    for render in renders:
        recorded_m = view.depth.metres(render[:2])
        counted[render[:2]] |= (render.depth_m <= recorded_m + tolerance_m) & (recorded_m > 0)
    rows, columns = _square(counted)
    support = _sampled(view.support, rows, columns, False)
    recorded_m = replace(view.depth, values=_sampled(view.depth.values, rows, columns, 0)).metres()
    ground = _ground(recorded_m, support, instance.anchor.scan.extent)
    tiles = []
    for render in renders:
        at = rows - render.rows.start, columns - render.columns.start
        render_m = _sampled(render.depth_m, *at, np.inf)
        found = compare(render_m, recorded_m, support, tolerance_m, within_m)
        pixels, depth = ground.copy(), ground.copy()
        for n, name in enumerate(PIXELS):
            pixels[getattr(found, name)] = _FIRST_CLASS + n
        met = found.matched | found.too_deep
        shares = (found.error_m[met] / (DEPTH_RANGE_TOLERANCES * tolerance_m)).clip(-1, 1)
        depth[met] = _FIRST_STEP + np.rint((shares + 1) / 2 * (_STEPS - 1))
        tiles += [pixels, depth]
    return tiles


def _patterned(tile: Pixels) -> Pixels:
    """Gives each kind of error its own pattern, so that it can be told without its colour."""
    of_pixels, of_colours = _patterns()
    return tile + (of_pixels & of_colours.take(tile) > 0) * np.uint8(_DARKER)


@cache
def _patterns() -> tuple[Pixels, Pixels]:
    """Gives, as bits, the patterns that have a stroke at each pixel, and each colour's pattern."""
    stripes, dots, lines = 1, 2, 4
    y, x = np.ogrid[:ERROR_PX, :ERROR_PX]
    of_pixels = stripes * ((x + y) % 7 < 2) + dots * ((x % 5 < 2) & (y % 5 < 2))
    of_pixels += lines * (y % 5 == 0)
    of_colours = np.zeros(_DARKER, np.uint8)
    for name, pattern in (("missed", dots), ("too_deep", lines), ("extra", stripes)):
        of_colours[_FIRST_CLASS + [*PIXELS].index(name)] = pattern
    middle, tolerance = _FIRST_STEP + _STEPS // 2, _STEPS // 2 // DEPTH_RANGE_TOLERANCES
    of_colours[_FIRST_STEP : middle - tolerance] = stripes
    of_colours[middle + tolerance + 1 :] = lines
    return of_pixels.astype(np.uint8), of_colours


def _sampled(image: NDArray[Any], rows: Indices, columns: Indices, outside: float) -> NDArray[Any]:
    in_rows = (rows >= 0) & (rows < image.shape[0])
    in_columns = (columns >= 0) & (columns < image.shape[1])
    samples = np.full((len(rows), len(columns)), outside, image.dtype)
    inside = image.take(rows[in_rows], 0).take(columns[in_columns], 1)
    samples[np.outer(in_rows, in_columns)] = inside.ravel()
    return samples


def _square(mask: Mask) -> list[Indices]:
    """Gives the image's row and column for each of a tile's; some may be off the image."""
    spans = [np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0)]
    side = 1.1 * max(last - first + 1 for first, last in spans)
    offsets = ((np.arange(ERROR_PX) + 0.5) / ERROR_PX - 0.5) * side
    return [np.rint(span.mean() + offsets).astype(np.int32) for span in spans]


def _ground(recorded_m: Floats32, support: Mask, extent_m: float) -> Pixels:
    """Draws the recorded depth in dark greys, lighter where it is nearer."""
    middle_m = recorded_m[support].mean() if support.any() else 0
    nearness = (0.5 - (recorded_m - middle_m) / (2 * extent_m)).clip(0, 1)
    return ((1 + np.rint(nearness * (_GREYS - 1))) * (recorded_m > 0)).astype(np.uint8)


def _palette() -> Pixels:
    stops = np.array([ImageColor.getrgb(colour) for colour in NEAR_TO_FAR])
    along = np.linspace(0, len(stops) - 1, _STEPS)
    steps = np.transpose([np.interp(along, range(len(stops)), channel) for channel in stops.T])
    greys = np.repeat([12, *np.linspace(34, 84, _GREYS)], 3).reshape(-1, 3)
    classes = [ImageColor.getrgb(colour) for colour in PIXELS.values()]
    plain = np.vstack([greys, classes, steps])
    return np.rint(np.vstack([plain, STROKE_SHARE * plain])).astype(np.uint8)
