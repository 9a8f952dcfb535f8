"""One instance's pictures, as two sheets of square tiles.

`photographs` is one row: the crop, the photograph, then the asset over it at each endpoint.
`errors` has a column a scoring view, and two rows an endpoint: the pixels, then the depth error.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from objecttwin.geometry.arrays import Floats, Floats32, Indices, Mask, Pixels
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.instance import FrozenInstance, FrozenView, SourceImages
from objecttwin.render.cpu import CpuRenderer
from objecttwin.render.interface import Window
from objecttwin.render.shading import ShadedRenderer
from objecttwin.report.colours import DEPTH_RANGE_TOLERANCES, NEAR_TO_FAR, OUTLINE, PIXELS

PHOTOGRAPH_PX, ERROR_PX = 256, 160

# The palette of `errors`: black, greys for the recorded depth, `PIXELS`, then the depth error.
_GREYS, _STEPS = 12, 33
_FIRST_CLASS = 1 + _GREYS
_FIRST_STEP = _FIRST_CLASS + len(PIXELS)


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


def photographs(
    instance: FrozenInstance,
    images: SourceImages,
    surface: Appearance | None,
    placements: Sequence[Floats],
    deformations: Sequence[str | None] = (),  # as stored, one a placement
) -> Image.Image:
    side, tile = PHOTOGRAPH_PX, (PHOTOGRAPH_PX, PHOTOGRAPH_PX)
    left, top, right, bottom = images.crop["box_px"]
    # Half as much again as the object, to leave room for an asset that misses it.
    half = max(0.75 * (right - left), 0.75 * (bottom - top), 8)
    x, y = (left + right) / 2 - half, (top + bottom) / 2 - half
    photograph = Image.fromarray(images.photograph).transform(
        tile,
        Image.Transform.EXTENT,
        (x, y, x + 2 * half, y + 2 * half),
        Image.Resampling.BILINEAR,
        fillcolor=(40, 40, 40),
    )
    intrinsics = images.camera.intrinsics.copy()
    intrinsics[:2, 2] += 0.5 - np.array([x, y])
    intrinsics[:2] *= side / (2 * half)
    intrinsics[:2, 2] -= 0.5
    camera = Camera(intrinsics, images.camera.camera_from_world, *tile)
    tiles = [photograph]
    if surface:
        renderer = cache(lambda stored: ShadedRenderer(deformed(surface, stored)))
        dimmed = photograph.point([*np.arange(256) // 2] * 3)
        outline = Image.fromarray(_outline(CpuRenderer(instance.scan).depth([camera])[0]))
        for world_from_asset, stored in zip_longest(placements, deformations):
            asset = Image.fromarray(renderer(stored).render(camera, world_from_asset).rgba)
            tiles.append(dimmed.copy())
            tiles[-1].paste(asset, mask=asset)
            tiles[-1].paste(OUTLINE, mask=outline)
    sheet = Image.new("RGB", (side * (1 + len(tiles)), side), "white")
    cutout = Image.fromarray(images.cutout).resize(tile, Image.Resampling.BILINEAR)
    sheet.paste(cutout, mask=cutout)
    for n, one in enumerate(tiles, 1):
        sheet.paste(one.rotate(90 * images.crop["quarter_turns"]), (n * side, 0))
    return sheet


def _outline(depth_m: Floats32) -> Mask:
    inside = np.pad(np.isfinite(depth_m), 2, "edge")
    around = inside[:-4, 2:-2] & inside[4:, 2:-2] & inside[2:-2, :-4] & inside[2:-2, 4:]
    return inside[2:-2, 2:-2] & ~around


def errors(
    instance: FrozenInstance,
    mesh: Mesh,
    placements: Sequence[Floats],
    quarter_turns: int,
    deformations: Sequence[str | None] = (),
) -> Image.Image:
    renderer = cache(lambda stored: CpuRenderer(deformed(Appearance(mesh), stored).mesh))
    placed, columns = list(zip_longest(placements, deformations)), []
    for view in instance.scoring_views:
        renders = [renderer(stored).window(view.camera, one) for one, stored in placed]
        tiles = _tiles(instance, view, renders)
        columns.append(np.vstack([np.rot90(tile, quarter_turns) for tile in tiles]))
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
    return np.rint(np.vstack([greys, classes, steps])).astype(np.uint8)
