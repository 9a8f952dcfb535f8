"""The coarse search: thousands of poses are scored by points, and the best are registered."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.background import main_axes
from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.clouds import pooled, radius_of
from objecttwin.assets.scenes.kernels.registering import register
from objecttwin.assets.scenes.splitting import joined
from objecttwin.assets.scenes.starts import Body
from objecttwin.assets.scenes.targets import Target
from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.transforms import cross, transform_points, unit
from objecttwin.protocol.fitting.kernels.points import fill_lookup

_CELLS = 150_000
_SCENE_POINTS = 12_000
_REACH = 0.09  # of an object's extent
_FEW = 4
_TOUCH = 1.0  # in the points' spacings


class _Round(NamedTuple):
    scene_points: int
    scan_points: int  # of all the scans together
    widenings: tuple[float, ...]  # of the reach, for each step and then for the score
    kept: int


_ROUNDS = (
    _Round(32, 32, (1.5,), 2000),
    _Round(96, 96, (1.5,), 300),
    _Round(64, 96, (2.5, 2, 1.5, 1.2, 1), 48),
    _Round(256, 256, (1.5, 1.2, 1, 1, 0.8, 0.8, 0.8), 20),
)


class Search:
    def __init__(self, chunks: Sequence[Chunk], targets: Sequence[Target]) -> None:
        self._targets = targets
        wholes, self.bodies = _bodies(chunks)
        self._is_few = min(len(wholes), len(targets)) <= 2
        # A small object places a scene about as well as a large one.
        weights = [one.area**0.5 for one in wholes]
        radii = _evened([radius_of(one.cloud) for one in wholes], weights)
        clouds = [
            _with(one.cloud, 4 * _REACH * size) for one, size in zip(wholes, radii, strict=True)
        ]
        self._scene = _indexed(pooled(clouds, weights, _SCENE_POINTS))
        extents = _evened([one.extent for one in targets], [1.0] * len(targets))
        self._scans = [
            _with(one.cloud, _REACH * extent, number)
            for number, (one, extent) in enumerate(zip(targets, extents, strict=True))
        ]
        self._all_scans = _indexed(np.concatenate(self._scans))

    def likely_ups(self) -> list[Floats]:
        """Gives, both ways, the axes that most faces share, and that across the largest bodies."""
        normals = self._scene[0][:3000, 3:6]
        axes = main_axes(normals, np.ones(len(normals)), 4)
        if len(self.bodies) > 2:
            a, b, c = (one.cloud[:, :3].mean(axis=0) for one in self.bodies[:3])
            if (normal := cross(b - a, c - a)).any() and all(
                abs((unit(normal) * axis).sum()) < 0.95 for axis in axes
            ):
                axes.append(unit(normal))
        return [axis * sign for axis in axes or np.eye(3) for sign in (1, -1)]

    def best_of(self, poses: Floats, pivot: Floats) -> list[Floats]:
        """Registers (n, 4, 4) poses, and gives the best few that differ, the best first."""
        scores = np.empty(0)
        for one in _ROUNDS:
            each = max(one.scan_points // len(self._scans), one.scan_points // 16)
            ours, theirs = self._scene[0][: one.scene_points], [scan[:each] for scan in self._scans]
            poses, scores = np.ascontiguousarray(poses), np.empty(len(poses))
            clouds = ours, *self._scene, np.concatenate(theirs), *self._all_scans
            register(*clouds, poses, np.array(one.widenings, float), pivot, scores)
            kept = np.argsort(-np.nan_to_num(scores), kind="stable")[: 5 * one.kept]
            kept = (
                kept[: one.kept]
                if one is _ROUNDS[0]
                else kept[self._distinct(poses[kept], one.kept)]
            )
            poses, scores = poses[kept], scores[kept]
        # Points can hardly tell the ways in which one or two objects may lie.
        return list(poses[scores >= 0.5 * scores.max(initial=0)][: None if self._is_few else 8])

    def _distinct(self, poses: Floats, most: int) -> list[int]:
        probes = self._scene[0][:6]
        places = transform_points(poses[:, None], probes[:, :3]).reshape(len(poses), 18)
        near2 = len(probes) * (poses[:, 0, :3] ** 2).sum(axis=1) * (1.5 * probes[:, 6].mean()) ** 2
        left, kept = np.arange(len(poses)), list[int]()
        while len(left) and len(kept) < most:
            kept.append(first := left[0])
            left = left[((places[left] - places[first]) ** 2).sum(axis=1) > near2[first]]
        return kept


def _bodies(chunks: Sequence[Chunk]) -> tuple[list[Body], list[Body]]:
    """Gives the groups of chunks that touch; then those and the chunks, the likeliest first."""
    total = sum(one.area for one in chunks)
    clouds = [one.cloud[: 8 + int(_SCENE_POINTS * one.area / total)] for one in chunks]
    labels = np.repeat(np.arange(len(chunks)), [len(cloud) for cloud in clouds])
    groups = joined(
        np.concatenate(clouds), labels, len(chunks), _TOUCH * (total / _SCENE_POINTS) ** 0.5
    )
    wholes, others = [], []
    for group in range(groups.max() + 1):
        members = [*compress(chunks, groups == group)]
        areas = [one.area for one in members]
        cloud = pooled([one.cloud for one in members], areas, _SCENE_POINTS)
        wholes.append(Body(cloud, sum(areas), members[0].pins if len(members) == 1 else ()))
        if len(members) > 1:
            others += [Body(one.cloud, one.area, one.pins) for one in members]
    if len(chunks) < _FEW:
        others += [body for chunk in chunks for body in _pieces(chunk)]
    return wholes, sorted(wholes + others, key=lambda body: (not body.pins, -body.area))


def _pieces(chunk: Chunk) -> list[Body]:
    """Gives the largest connected pieces of a chunk, which may merge objects that touch."""
    pieces, counts = np.unique(chunk.pieces, return_counts=True)
    return [
        Body(chunk.cloud[chunk.pieces == pieces[at]], chunk.area * counts[at] / counts.sum())
        for at in np.argsort(-counts, kind="stable")[: 2 * _FEW]
        if 0.03 < counts[at] / counts.sum() < 0.95
    ]


def _evened(sizes: Sequence[float], weights: Sequence[float]) -> Floats:
    """Draws sizes toward their mean: a layout's errors do not shrink with the object."""
    return np.sqrt(np.multiply(sizes, np.average(sizes, weights=weights)))


def _with(cloud: Floats, *columns: float) -> Floats:
    return np.hstack([cloud, np.tile(columns, (len(cloud), 1))])


def _indexed(cloud: Floats) -> tuple[Floats, Indices, Floats]:
    """Gives the cloud, each cell's nearest point of it, and the grid of those cells."""
    low, high = cloud[:, :3].min(axis=0), cloud[:, :3].max(axis=0)
    sides = high - low + 0.04 * (high - low).max()
    side = float(sides.prod() / min(_CELLS, 16 * len(cloud))) ** (1 / 3)
    shape = np.ceil(sides / side) + 1
    grid = np.array([[*(low + high - (shape - 1) * side) / 2, side], [*shape, 0]])
    owners = np.full((1, int(shape.prod())), -1, np.int32)
    fill_lookup(cloud, grid, owners)
    return cloud, owners, grid
