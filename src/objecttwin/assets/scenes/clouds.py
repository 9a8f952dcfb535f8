"""Clouds of points with normals: drawing them, posing them, and measuring how two agree."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.kernels.nearest import find_partners
from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import cross, unit

# Irrational strides, so that a cloud's first few points are spread as evenly as all of them.
_STRIDES = np.array([[0.6180339887498949], [0.7548776662466927], [0.4142135623730951]])
_HEADINGS_RAD = np.arange(8) * np.pi / 8
# Up, then the level directions in which an outline is measured.
_WAYS = np.vstack([(0, 0, 1), np.c_[np.cos(_HEADINGS_RAD), np.sin(_HEADINGS_RAD), np.zeros(8)]])


def draw(mesh: Mesh, areas: Floats, count: int) -> tuple[Floats, Integers]:
    """Gives a (count, 6) cloud over faces that have these areas, and each point's face."""
    place, first, second = (0.5 + _STRIDES * np.arange(count)) % 1
    cumulative = np.cumsum(areas)
    faces = np.searchsorted(cumulative, np.maximum(place, 1e-12) * cumulative[-1])
    a, b, c = mesh.vertices[mesh.faces[faces]].transpose(1, 2, 0)
    points = a + np.sqrt(first) * (b - a + second * (c - b))
    return np.hstack([points.T, unit(cross(b - a, c - a).T)]), faces


def scale_of(pose: Floats) -> float:
    return float(np.sqrt((pose[0, :3] * pose[0, :3]).sum()))


def radius_of(cloud: Floats) -> float:
    """Gives the root mean square distance from the middle: about a quarter of the extent."""
    return float(np.sqrt(cloud[:256, :3].var(axis=0).sum()))


def posed(pose: Floats, cloud: Floats) -> Floats:
    """Carries a cloud by a similarity."""
    moved = np.einsum("ij,nkj->nki", pose[:3, :3], cloud.reshape(-1, 2, 3), order="C")
    moved[:, 0] += pose[:3, 3]
    moved[:, 1] /= scale_of(pose)
    return moved.reshape(-1, 6)


def along(rows: Floats, way: Floats) -> Floats:
    """Gives the dot products of (n, 3) rows with one vector."""
    return rows[:, 0] * way[0] + rows[:, 1] * way[1] + rows[:, 2] * way[2]


def pooled(clouds: Sequence[Floats], weights: Sequence[float], count: int) -> Floats:
    """Gives a cloud of about `count` points, with the first few of each by its weight."""
    if len(clouds) == 1:
        return clouds[0][:count]
    counts = np.ceil(np.multiply(weights, count / sum(weights))).astype(int)
    taken = [cloud[:some] for cloud, some in zip(clouds, counts, strict=True)]
    turns = [
        (np.arange(len(one)) + index * 0.618 % 1) / weights[index]
        for index, one in enumerate(taken)
    ]
    return np.concatenate(taken)[np.concatenate(turns).argsort(kind="stable")[:count]]


def quantile(values: Floats, weights: Floats, shares: Sequence[float]) -> Floats:
    order = values.argsort(kind="stable")
    cumulative = np.cumsum(weights[order])
    return values[order[np.searchsorted(cumulative, np.multiply(shares, cumulative[-1]))]]


class Gaps(NamedTuple):
    """From each point of a cloud to its partner in another."""

    partners: Integers
    across2: Floats  # the squared distance from the partner's plane
    whole2: Floats
    cosine2: Floats  # of the two normals


def gaps(cloud: Floats, others: Floats, crossing: float = 0.0, is_signed: bool = False) -> Gaps:
    """Finds partners among the first 4,096 others. One at right angles is `crossing` farther."""
    partners, found = np.empty(len(cloud), np.int64), np.empty((3, len(cloud)))
    find_partners(cloud, others, crossing, is_signed, partners, found)
    return Gaps(partners, *found)


class Outline(NamedTuple):
    """An upright prism round a cloud whose up is z: its bounds in height and in 8 level ways."""

    low: Floats
    high: Floats

    @classmethod
    def of(cls, cloud: Floats) -> "Outline":
        spans = np.einsum("ki,ni->kn", _WAYS, cloud[:, :3])
        return cls(spans.min(axis=1), spans.max(axis=1))

    @property
    def centre(self) -> Floats:
        middles = (self.low + self.high) / 2
        return (middles[:, None] * _WAYS).sum(axis=0) / (4, 4, 1)

    @property
    def height(self) -> float:
        return float(self.high[0] - self.low[0])

    @property
    def width(self) -> float:
        return float((self.high - self.low)[1:].max())

    @property
    def extent(self) -> float:
        return float(np.hypot(self.height, self.width))

    @property
    def sizes(self) -> Floats:
        """The width and height, padded so that their ratios mean something for a flat thing."""
        return np.array([self.width, self.height]) + 0.2 * self.extent + 1e-12

    def outside(self, cloud: Floats) -> Floats:
        """Gives how far each point lies outside."""
        spans = np.einsum("ki,ni->nk", _WAYS, cloud[:, :3])
        return np.maximum(self.low - spans, spans - self.high).max(axis=1).clip(0)

    def gap(self, other: "Outline") -> float:
        return float(np.maximum(self.low - other.high, other.low - self.high).max())
