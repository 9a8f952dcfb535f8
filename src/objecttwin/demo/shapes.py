"""Coloured surfaces made of flat quadrilaterals, from which the demo builds everything."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import transform_points

Color = tuple[int, int, int]
Span = tuple[float, float]
_SIDES_OF_A_CIRCLE = 16


@dataclass(frozen=True, eq=False)
class Shape:
    """`quads` is (n, 4, 3), counter-clockwise from outside; `colors` is (n, 3)."""

    quads: Floats
    colors: Pixels

    def __add__(self, other: "Shape") -> "Shape":
        return Shape(np.vstack([self.quads, other.quads]), np.vstack([self.colors, other.colors]))

    def transformed(self, a_from_b: Floats) -> "Shape":
        return Shape(transform_points(a_from_b, self.quads), self.colors)

    def extent(self) -> tuple[Floats, Floats]:
        return self.quads.min(axis=(0, 1)), self.quads.max(axis=(0, 1))

    def mesh(self) -> Mesh:
        """Gives four vertices and two triangles for each quadrilateral, in order."""
        first = 4 * np.arange(len(self.quads), dtype=np.int32)
        faces = first[:, None, None] + np.array([[0, 1, 2], [0, 2, 3]], np.int32)
        return Mesh(self.quads.reshape(-1, 3), faces.reshape(-1, 3))

    def by_color(self) -> list["Shape"]:
        chosen = [(self.colors == color).all(axis=1) for color in np.unique(self.colors, axis=0)]
        return [Shape(self.quads[mask], self.colors[mask]) for mask in chosen]

    def subdivided(self, cell_m: float) -> "Shape":
        """Cuts each quadrilateral into cells of about this size or less."""
        sides_m = np.linalg.norm(self.quads[:, [1, 3]] - self.quads[:, :1], axis=2)
        cuts = np.ceil(sides_m / cell_m).astype(np.int64)
        cells = cuts.prod(axis=1)
        parent = np.repeat(np.arange(len(cells)), cells)
        across, along = cuts[parent].T
        row, column = np.divmod(np.arange(len(parent)) - (cells.cumsum() - cells)[parent], across)
        s = ((column[:, None] + [0, 1, 1, 0]) / across[:, None])[..., None]
        t = ((row[:, None] + [0, 0, 1, 1]) / along[:, None])[..., None]
        a, b, c, d = (self.quads[parent, corner, None] for corner in range(4))
        return Shape(a + s * (b - a) + t * (d - a + s * (a - b + c - d)), self.colors[parent])


class Box(NamedTuple):
    """An axis-aligned block. One with no colour is a hollow."""

    x: Span
    y: Span
    z: Span
    color: Color | None


def plain(quads: Floats, color: Color) -> Shape:
    return Shape(quads, np.full((len(quads), 3), color, np.uint8))


def solid(boxes: Sequence[Box]) -> Shape:
    """Builds the outside of these boxes, each laid over those before it.

    No face is left buried where two boxes meet: it would move the surface's centroid.
    """
    spans = np.round([box[:3] for box in boxes], 4)
    planes = [np.unique(spans[:, axis]) for axis in range(3)]
    # Which box fills each cell between the planes, with a margin of empty cells.
    owner = np.full([len(at) + 1 for at in planes], -1)
    for index, box in enumerate(boxes):
        cells = (slice(*at.searchsorted(spans[index, axis]) + 1) for axis, at in enumerate(planes))
        owner[tuple(cells)] = index if box.color else -1
    palette = np.array([box.color or (0, 0, 0) for box in boxes], np.uint8)
    quads, colors = [], []
    for axis, normal in enumerate(np.eye(3, dtype=np.int64)):
        u, v = np.roll(normal, 1), np.roll(normal, 2)
        steps = np.array([-u - v, -v, 0 * u, -u])
        for sign in (1, -1):
            exposed = (owner >= 0) & (np.roll(owner, -sign, axis) < 0)
            corners = np.argwhere(exposed)[:, None] + steps[::sign] - normal * (sign < 0)
            quads.append(np.stack([at[corners[..., i]] for i, at in enumerate(planes)], axis=2))
            colors.append(palette[owner[exposed]])
    return Shape(np.vstack(quads), np.vstack(colors))


def turned(profile: Sequence[Span], color: Color, centre: Span = (0, 0)) -> Shape:
    """Builds a closed upright solid of revolution, from its (radius, z) at rising heights."""
    angles = np.linspace(0, 2 * np.pi, _SIDES_OF_A_CIRCLE, endpoint=False)
    radius, z = np.array(profile).T[..., None]
    x, y = centre[0] + radius * np.cos(angles), centre[1] + radius * np.sin(angles)
    rings = np.stack(np.broadcast_arrays(x, y, z), axis=2)
    ahead = np.roll(rings, -1, axis=1)
    sides = np.stack([rings[:-1], ahead[:-1], ahead[1:], rings[1:]], axis=2).reshape(-1, 4, 3)
    return plain(np.vstack([_cap(rings[0, ::-1]), sides, _cap(rings[-1])]), color)


def _cap(ring: Floats) -> Floats:
    hub = np.broadcast_to(ring.mean(axis=0), ring[::2].shape)
    return np.stack([hub, ring[::2], ring[1::2], np.roll(ring[::2], -1, axis=0)], axis=1)
