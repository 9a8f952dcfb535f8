"""Procedural furniture. A piece stands on z = 0, centred on the z axis, with its front to -y."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from objecttwin.demo.shapes import Box, Color, Shape, Span, solid, turned

_WOODS = [(150, 102, 62), (196, 154, 104), (108, 70, 48), (172, 116, 84)]
_DYES = [(70, 108, 164), (176, 72, 62), (82, 138, 100), (214, 166, 66), (128, 94, 150)]
_LINEN = (238, 232, 216)
_METAL = (72, 74, 80)


class Size(NamedTuple):
    """In metres: half the width, half the depth, and the whole height."""

    x: float
    y: float
    z: float


def _pick(rng: Generator, colors: Sequence[Color]) -> Color:
    return colors[int(rng.integers(len(colors)))]


def _lighter(color: Color) -> Color:
    red, green, blue = (value + (255 - value) // 5 for value in color)
    return red, green, blue


def _whole(size: Size, z: Span, color: Color) -> Box:
    return Box((-size.x, size.x), (-size.y, size.y), z, color)


def _ends(half: float, thickness: float) -> list[Span]:
    return [(-half, thickness - half), (half - thickness, half)]


def _split(low: float, high: float, count: int, gap: float) -> list[Span]:
    """Gives equal spans, with a gap between them and at both ends."""
    return [(a + gap, b) for a, b in pairwise(np.linspace(low, high - gap, count + 1))]


def _legs(x: float, y: float, height: float, thickness: float, color: Color) -> list[Box]:
    corners = product(_ends(x, thickness), _ends(y, thickness))
    return [Box(across, along, (0, height), color) for across, along in corners]


def _table(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    wood, inset = _pick(rng, _WOODS), rng.uniform(0.02, 0.07)
    apron = _whole(Size(x - inset, y - inset, z), (z - 0.11, z), wood)
    legs = _legs(x - inset, y - inset, z, rng.uniform(0.05, 0.08), wood)
    return solid([*legs, apron, _whole(size, (z - 0.04, z), _lighter(wood))])


def _round_table(size: Size, rng: Generator) -> Shape:
    radius, _, z = size
    wood = _pick(rng, _WOODS)
    stem = [(0.55 * radius, 0), (0.55 * radius, 0.03), (0.06, 0.09), (0.05, z - 0.04)]
    return turned(stem, wood) + turned([(radius, z - 0.04), (radius, z)], _lighter(wood))


def _desk(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    wood, drawers_from = _pick(rng, _WOODS), x * rng.uniform(0.3, 0.5)
    side = Box((-x, 0.04 - x), (-y, y), (0, z), wood)
    pedestal = Box((drawers_from, x), (0.02 - y, y), (0, z), wood)
    drawers = [
        Box((drawers_from + 0.03, x - 0.03), (-y, 0), span, _LINEN)
        for span in _split(0, z - 0.04, 3, 0.03)
    ]
    return solid([side, pedestal, *drawers, _whole(size, (z - 0.04, z), _lighter(wood))])


def _chair(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    wood, seat, leg = _pick(rng, _WOODS), z * rng.uniform(0.47, 0.54), rng.uniform(0.04, 0.055)
    back = (y - leg, y)
    posts = [Box(span, back, (0, z), wood) for span in _ends(x, leg)]
    rails = [
        Box((-x, x), back, span, wood)
        for span in _split(seat, z + 0.08, int(rng.integers(1, 4)), 0.08)
    ]
    cushion = Box((-x, x), (-y, y - leg), (seat - 0.06, seat), _pick(rng, _DYES))
    return solid([*_legs(x, y, seat, leg, wood), *posts, *rails, cushion])


def _stool(size: Size, rng: Generator) -> Shape:
    radius, _, z = size
    stool = turned([(radius, z - 0.07), (radius, z - 0.02), (0.85 * radius, z)], _pick(rng, _DYES))
    wood = _pick(rng, _WOODS)
    for angle in np.linspace(0, 2 * np.pi, rng.integers(3, 5), endpoint=False):
        foot = (0.7 * radius * np.sin(angle), 0.7 * radius * np.cos(angle))
        stool += turned([(0.02, 0), (0.03, z - 0.07)], wood, foot)
    return stool


def _sofa(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    dye, arm, seat = _pick(rng, _DYES), rng.uniform(0.12, 0.2), z * rng.uniform(0.46, 0.54)
    boxes = [*_legs(x, y, 0.1, 0.07, _METAL), _whole(size, (0.1, seat - 0.12), dye)]
    for span in _split(arm - x, x - arm, max(1, round(x / 0.38)), 0.02):
        boxes.append(Box(span, (-y, y), (seat - 0.12, seat), _lighter(dye)))
        boxes.append(Box(span, (y - 0.28, y), (seat, z), _lighter(dye)))
    arm_top = z * rng.uniform(0.66, 0.78)
    boxes += [Box(span, (-y, y), (0.1, arm_top), dye) for span in _ends(x, arm)]
    return solid([*boxes, Box((-x, x), (y - 0.15, y), (0.1, z - 0.06), dye)])


def _shelf(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    boxes = [_whole(size, (0, z), _pick(rng, _WOODS))]
    for low, high in _split(0, z, max(2, round(z / rng.uniform(0.33, 0.45))), 0.035):
        boxes.append(Box((0.035 - x, x - 0.035), (-y, y - 0.02), (low, high), None))
        start = rng.uniform(0.035 - x, -0.035)
        books = (start, start + x * rng.uniform(0.4, 1))
        boxes.append(Box(books, (0.04 - y, y - 0.02), (low, high - 0.08), _pick(rng, _DYES)))
    return solid(boxes)


def _cabinet(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    wood, front = _pick(rng, _WOODS), _pick(rng, [_LINEN, *_DYES])
    body = Box((-x, x), (0.04 - y, y), (0.1, z), wood)
    boxes = [*_legs(x - 0.04, y - 0.04, 0.1, 0.05, _METAL), body]
    columns = _split(-x, x, max(1, round(x / 0.26)), 0.03)
    for across, rise in product(columns, _split(0.1, z, int(rng.integers(1, 4)), 0.03)):
        middle, grip = sum(across) / 2, 0.35 * rise[0] + 0.65 * rise[1]
        boxes.append(Box((middle - 0.06, middle + 0.06), (-y, 0), (grip, grip + 0.025), _METAL))
        boxes.append(Box(across, (0.025 - y, 0), rise, front))
    return solid(boxes)


def _bed(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    wood, top = _pick(rng, _WOODS), z * rng.uniform(0.5, 0.6)
    frame = [*_legs(x, y, 0.14, 0.08, wood), _whole(size, (0.14, top - 0.18), wood)]
    mattress = Box((0.03 - x, x - 0.03), (0.03 - y, y), (top - 0.18, top), _LINEN)
    blanket = Box((-x, x), (-y, 0.35 * y), (top - 0.18, top + 0.03), _pick(rng, _DYES))
    pillows = [
        Box(span, (y - 0.48, y - 0.12), (top, top + 0.1), _lighter(_DYES[0]))
        for span in _split(-x, x, 1 + int(x > 0.6), 0.12)
    ]
    return solid([*frame, mattress, blanket, *pillows, Box((-x, x), (y - 0.08, y), (0, z), wood)])


def _lamp(size: Size, rng: Generator) -> Shape:
    radius, _, z = size
    neck = z - min(0.5 * z, radius * rng.uniform(1.3, 1.8))
    stand = [(0.7 * radius, 0), (0.7 * radius, 0.03), (0.025, 0.06), (0.02, neck)]
    shade = [(radius, neck), (radius * rng.uniform(0.5, 0.9), z)]
    return turned(stand, _METAL) + turned(shade, _lighter(_pick(rng, _DYES)))


def _vase(size: Size, rng: Generator) -> Shape:
    radius, _, z = size
    belly, neck = rng.uniform(0.3, 0.5), rng.uniform(0.3, 0.5)
    outline = [(0.55, 0), (0.9, belly / 2), (1, belly), (0.8, 0.65), (neck, 0.85), (neck + 0.2, 1)]
    return turned([(radius * out, z * up) for out, up in outline], _pick(rng, _DYES))


def _monitor(size: Size, rng: Generator) -> Shape:
    x, y, z = size
    low = z * rng.uniform(0.18, 0.28)
    foot = Box((-0.4 * x, 0.4 * x), (-y, y), (0, 0.02), _METAL)
    neck = Box((-0.03, 0.03), (0.02, 0.05), (0, z / 2), _METAL)
    panel = Box((-x, x), (-0.02, 0.02), (low, z), _METAL)
    screen = Box((0.02 - x, x - 0.02), (-0.02, 0), (low + 0.02, z - 0.02), (96, 150, 190))
    return solid([foot, neck, panel, screen])


class Kind(NamedTuple):
    """A kind of piece, with the range of each of its sizes. A round one has no depth of its own."""

    label: str
    build: Callable[[Size, Generator], Shape]
    width_m: Span
    depth_m: Span | None
    height_m: Span

    def draw_size(self, rng: Generator) -> Size:
        width_m = rng.uniform(*self.width_m)
        depth_m = rng.uniform(*self.depth_m) if self.depth_m else width_m
        return Size(width_m / 2, depth_m / 2, rng.uniform(*self.height_m))


ARMCHAIR = Kind("armchair", _sofa, (0.8, 1.0), (0.75, 0.9), (0.8, 1.0))
BED = Kind("bed", _bed, (0.95, 1.6), (1.9, 2.05), (0.85, 1.1))
CABINET = Kind("cabinet", _cabinet, (0.7, 1.5), (0.44, 0.55), (0.6, 1.0))
CHAIR = Kind("chair", _chair, (0.42, 0.52), (0.44, 0.54), (0.82, 1.02))
COFFEE_TABLE = Kind("table", _table, (0.7, 1.15), (0.5, 0.7), (0.38, 0.5))
DESK = Kind("desk", _desk, (1.1, 1.6), (0.6, 0.75), (0.72, 0.78))
FLOOR_LAMP = Kind("lamp", _lamp, (0.38, 0.52), None, (1.3, 1.7))
MONITOR = Kind("monitor", _monitor, (0.55, 0.68), (0.18, 0.24), (0.42, 0.52))
ROUND_TABLE = Kind("table", _round_table, (0.7, 1.05), None, (0.6, 0.76))
SHELF = Kind("shelf", _shelf, (0.7, 1.3), (0.28, 0.4), (1.1, 1.9))
SOFA = Kind("sofa", _sofa, (1.5, 2.2), (0.8, 0.95), (0.75, 0.95))
STOOL = Kind("stool", _stool, (0.34, 0.44), None, (0.45, 0.72))
TABLE = Kind("table", _table, (1.0, 1.6), (0.75, 0.95), (0.72, 0.78))
TABLE_LAMP = Kind("lamp", _lamp, (0.28, 0.38), None, (0.45, 0.62))
VASE = Kind("vase", _vase, (0.2, 0.3), None, (0.36, 0.5))
WARDROBE = Kind("wardrobe", _cabinet, (0.9, 1.3), (0.52, 0.62), (1.7, 2.0))
