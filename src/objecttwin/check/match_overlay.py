"""A picture of a method's aligned scene over the capture's frames."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from objecttwin.assets.scenes.outcome import Outcome
from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.check.overlay import CONFIRMED, CONTRADICTED, HIDDEN, TILES, backdrop, write_tiles
from objecttwin.geometry.arrays import Floats32, Integers, Mask
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.render.cpu import CpuRenderer

_MATCHED, _EXTRA, _MISSED, _OUTLINE = CONFIRMED, CONTRADICTED, HIDDEN, (255, 255, 255)
_LEGEND = {
    _MATCHED: "matched part (faint: behind the depth)",
    _EXTRA: "extra part",
    _MISSED: "missed instance",
    _OUTLINE: "a scan's outline",
}
_WIDTH_PX, _LEAST_NAMED_SHARE = 480, 0.002


class _Thing(NamedTuple):
    name: str
    color: tuple[int, int, int]
    renderer: CpuRenderer


def write_match_overlay(
    path: Path,
    title: str,
    outcome: Outcome,
    instances: Sequence[FrozenInstance],
    missed: Collection[str],
    named: Sequence[Frame],
    candidates: Sequence[Frame],
) -> None:
    """Draws in the `named` frames first, and then in those `candidates` that are frozen views."""
    assert outcome.solution
    pose = outcome.solution.world_from_scene
    meshes: list[tuple[str, tuple[int, int, int], Mesh]] = [
        (instance, _MATCHED, join([share.surface.mesh for share in shares]))
        for instance, shares in outcome.by_instance().items()
    ]
    meshes += [(m.part, _EXTRA, one.mesh) for m, one in outcome.shares if m.fate == "extra"]
    things = [_Thing(name, tint, CpuRenderer(one.transformed(pose))) for name, tint, one in meshes]
    scans = [_Thing(one.id, _MISSED, CpuRenderer(one.scan)) for one in instances]
    things += [scan for scan in scans if scan.name in missed]
    viewed = {view.frame for one in instances for view in one.views} - {one.id for one in named}
    others = evenly_spaced([one for one in candidates if one.id in viewed], TILES - len(named))
    tolerance_m = instances[0].tolerance_m
    tiles = {one.id: _tile(one, things, scans, tolerance_m) for one in (*named, *others)}
    write_tiles(path, title, _LEGEND, tiles)


def _tile(
    frame: Frame, things: Sequence[_Thing], scans: Sequence[_Thing], tolerance_m: float
) -> Image.Image:
    depth_m = frame.read_depth().metres()
    camera = Camera(frame.intrinsics, frame.camera_from_world, *depth_m.shape)
    reach_m = np.where(depth_m > 0, depth_m + 2 * tolerance_m, np.inf)
    (which, shown_m), (scanned, scan_m) = (_nearest(one, camera) for one in (things, scans))
    is_seen = (which >= 0) & (shown_m <= reach_m)
    opacity = np.where(is_seen, 0.65, 0.25 * (which >= 0))[..., None]
    colors = np.array([*(thing.color for thing in things), (0, 0, 0)], np.float32)[which]
    colors[_edges(which)] *= 0.4
    pixels = (
        opacity * colors + (1 - opacity) * (50 + 0.6 * backdrop(frame, depth_m.shape))[..., None]
    )
    pixels[_edges(np.where(scan_m <= reach_m, scanned, -1))] = _OUTLINE
    tile = Image.fromarray(pixels.astype(np.uint8))
    zoom = _WIDTH_PX / tile.width
    tile = tile.resize((_WIDTH_PX, max(round(tile.height * zoom), 1)), Image.Resampling.LANCZOS)
    draw, font = ImageDraw.Draw(tile), ImageFont.load_default(13)
    counts = np.bincount(which[is_seen], minlength=len(things))
    for at in np.flatnonzero(counts >= _LEAST_NAMED_SHARE * which.size).tolist():
        y, x = (zoom * np.median(axis) for axis in np.nonzero(is_seen & (which == at)))
        draw.text((x, y), things[at].name, "white", font, "mm", stroke_width=2, stroke_fill="black")
    return tile


def _nearest(things: Sequence[_Thing], camera: Camera) -> tuple[Integers, Floats32]:
    """Gives each pixel's nearest thing, or -1, and its depth."""
    shape = camera.height, camera.width
    which, depth_m = np.full(shape, -1), np.full(shape, np.inf, np.float32)
    for at, thing in enumerate(things):
        rows, columns, window_m = thing.renderer.window(camera)
        which[rows, columns][window_m < depth_m[rows, columns]] = at
        depth_m[rows, columns] = np.minimum(depth_m[rows, columns], window_m)
    return which, depth_m


def _edges(labels: Integers) -> Mask:
    edges = np.zeros(labels.shape, bool)
    edges[1:] = labels[1:] != labels[:-1]
    edges[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    return edges
