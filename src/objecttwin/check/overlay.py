"""A picture of where a scene's scans fall in its frames, and of what the depth says of them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import grey_dilation

from objecttwin.base.files import write_image
from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.check.color import gray_in_depth_camera
from objecttwin.check.scene import Scene
from objecttwin.geometry.arrays import Floats32, Pixels
from objecttwin.protocol.freeze import camera_for
from objecttwin.protocol.parallax import color_at_depth_pixels
from objecttwin.render.cpu import CpuRenderer

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
CONFIRMED, CONTRADICTED, HIDDEN, UNMEASURED = (0, 114, 178), (213, 94, 0), (240, 228, 66), (0, 0, 0)
_LEGEND = {
    CONFIRMED: "agrees with the depth",
    CONTRADICTED: "in front of the depth: disagrees",
    HIDDEN: "behind the depth: hidden",
    UNMEASURED: "no depth",
}
_COLUMNS, TILES = 3, 6
_TILE_PX, _LEGEND_PX, _GAP_PX, _LINE_PX = 480, 960, 8, 28
_OPACITY = 0.7
_JUMP = 1.08


def write_overlay(path: Path, scene: Scene, title: str) -> None:
    renderers = [CpuRenderer(instance.mesh) for instance in scene.instances]
    frames = evenly_spaced(scene.frames, TILES)
    tiles = {frame.id: Image.fromarray(_tinted(scene, renderers, frame)) for frame in frames}
    write_tiles(path, title, _LEGEND, tiles)


def write_outlines(path: Path, frames: Sequence[Frame], title: str) -> None:
    """Draws where rendered depth jumps over the photographs, in which objects should end there."""
    tiles = {frame.id: Image.fromarray(_outlined(frame)) for frame in evenly_spaced(frames, TILES)}
    write_tiles(
        path,
        title,
        {CONTRADICTED: "the scan's outlines: they should follow the photograph's"},
        tiles,
    )


def _outlined(frame: Frame) -> Pixels:
    depth_m = frame.read_depth().metres()
    size_px = 2 * max(round(depth_m.shape[1] / _TILE_PX), 1) + 1
    is_outline = grey_dilation(depth_m, (size_px, size_px)) > _JUMP * depth_m
    gray = (70 + 0.7 * backdrop(frame, depth_m.shape))[..., None]
    return np.where((is_outline & (depth_m > 0))[..., None], CONTRADICTED, gray).astype(np.uint8)


def write_tiles(
    path: Path,
    title: str,
    legend: Mapping[tuple[int, int, int], str],
    by_frame: Mapping[int, Image.Image],
) -> None:
    """Lays out a picture for each frame, under a title and the colours' meanings."""
    tiles = [*by_frame.values()]
    columns = min(len(tiles), _COLUMNS)
    width_px = max(_TILE_PX, _LEGEND_PX // columns)
    tile_px = width_px, max(round(width_px * tiles[0].height / tiles[0].width), 1)
    step_x, step_y = tile_px[0] + _GAP_PX, tile_px[1] + _LINE_PX
    top, rows = 2 * _LINE_PX + _GAP_PX, -(-len(tiles) // _COLUMNS)
    sheet = Image.new("RGB", (_GAP_PX + columns * step_x, top + rows * step_y), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    draw.text((_GAP_PX, _GAP_PX), title, "black", font)
    left, line = _GAP_PX, _LINE_PX + _GAP_PX
    for color, meaning in legend.items():
        draw.rectangle((left, line, left + 18, line + 18), color, "black")
        draw.text((left + 26, line), meaning, "black", font)
        left += round(draw.textlength(meaning, font)) + 56
    for at, (frame, tile) in enumerate(by_frame.items()):
        x, y = _GAP_PX + at % _COLUMNS * step_x, top + at // _COLUMNS * step_y
        sheet.paste(tile.resize(tile_px, Image.Resampling.BOX), (x, y))
        draw.text((x, y + tile_px[1] + 2), f"frame {frame}", "black", font)
    write_image(path, sheet, "PNG", compress_level=1)


def _tinted(scene: Scene, renderers: list[CpuRenderer], frame: Frame) -> Pixels:
    depth_m = frame.read_depth().metres()
    scan_m = np.full(depth_m.shape, np.inf, np.float32)
    for instance, renderer in zip(scene.instances, renderers, strict=True):
        if camera := camera_for(instance, frame, depth_m.shape):
            rows, columns, window_m = renderer.window(camera)
            scan_m[rows, columns] = np.minimum(scan_m[rows, columns], window_m)
    behind_m, tolerance_m = scan_m - depth_m, scene.domain.tolerance_m
    kinds = np.select([depth_m == 0, behind_m > tolerance_m, behind_m < -tolerance_m], [3, 2, 1])
    gray = (70 + 0.7 * backdrop(frame, depth_m.shape))[..., None]
    tint = _OPACITY * np.array(list(_LEGEND), np.float32)[kinds] + (1 - _OPACITY) * gray
    return np.where(np.isfinite(scan_m)[..., None], tint, gray).astype(np.uint8)


def backdrop(frame: Frame, shape: tuple[int, ...]) -> Floats32:
    """Gives the photograph's grey levels at the depth's pixels, or black if it does not fit."""
    pixels = frame.read_color()
    if frame.color_fault(shape, pixels.shape):
        return np.zeros(shape, np.float32)
    cameras = frame.intrinsics_of_color(shape, pixels.shape), frame.intrinsics
    if (pose := frame.color_from_depth) is not None:
        pixels = color_at_depth_pixels(pixels, cameras[0], pose, frame.read_depth(), cameras[1])
        return np.asarray(Image.fromarray(pixels).convert("L"), np.float32)
    return np.nan_to_num(gray_in_depth_camera(Image.fromarray(pixels), *cameras, shape))
