"""Iterated closest points for a similarity, in both directions.

A *pair* is a row of 10: the scene's point once posed, the scan's point, the normal of the plane
between them, and a weight. A *pivot* is the point that a step turns and grows about, then 7 flags
for what is free: the turns about x, y and z, the shifts along them, and growth.
"""

import numpy as np
from numba import float64, int32

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import helper, inlined, kernel, read, written
from objecttwin.geometry.compiled.threes import Three, dot, plus, three

# Columns that a cloud has here besides its six: the distance at which a point counts as half
# missed, in the cloud's own unit; and for a scan's point, the number of its instance.
REACH, INSTANCE = 6, 7
# How much a distance along a surface counts beside one across it, and a point that faces wrongly.
ALONG, CROSSED = 0.25, 0.25
_MOST_GROWTH = 0.15
_ROW = float64[::1]


@inlined
def _mapped(pose: Floats, a: Three, times: float) -> Three:
    x, y, z = three(pose, 0, 0), three(pose, 1, 0), three(pose, 2, 0)
    return times * dot(x, a), times * dot(y, a), times * dot(z, a)


@inlined
def _unmapped(pose: Floats, a: Three, times: float) -> Three:
    total = plus((0.0, 0.0, 0.0), three(pose, 0, 0), times * a[0])
    return plus(plus(total, three(pose, 1, 0), times * a[1]), three(pose, 2, 0), times * a[2])


@inlined
def _owner(owners: Indices, grid: Floats, point: Three) -> int:
    cell = 0.0
    for axis in range(3):
        along = np.rint((point[axis] - grid[0, axis]) / grid[0, 3])
        cell = cell * grid[1, axis] + (min(along, grid[1, axis] - 1) if along > 0 else 0.0)
    return owners[0, np.uint64(cell)]


@inlined
def _add(system: Floats, arm: Three, way: Three, offset: Three, weight: float) -> None:
    (x, y, z), (u, v, w) = arm, way
    row = y * w - z * v, z * u - x * w, x * v - y * u, u, v, w, dot(arm, way), -dot(offset, way)
    for first in range(7):
        for second in range(8):
            system[first, second] += weight * row[first] * row[second]


@helper
def _step(pose: Floats, pairs: Floats, along: float, pivot: Floats) -> None:
    system, centre = np.zeros((7, 8)), (pivot[0], pivot[1], pivot[2])
    for at in range(len(pairs)):
        point, normal, weight = three(pairs, at, 0), three(pairs, at, 6), pairs[at, 9]
        arm, offset = plus(point, centre, -1.0), plus(point, three(pairs, at, 3), -1.0)
        _add(system, arm, normal, offset, weight)
        slide = plus(offset, normal, -dot(offset, normal))
        _add(system, arm, slide, offset, weight * along / (dot(slide, slide) + 1e-18))
    for at in range(7):
        system[at, at] = system[at, at] * 1.001 + (1e-12 if pivot[3 + at] else 1e60)
    for at in range(7):
        for other in range(7):
            share = system[other, at] / system[at, at] * (other != at)
            for column in range(8):
                system[other, column] -= share * system[at, column]
    for at in range(7):
        system[at, 7] *= pivot[3 + at] / system[at, at]
    # Cayley's map gives an exact rotation without a sine.
    x, y, z = system[0, 7] / 2, system[1, 7] / 2, system[2, 7] / 2
    growth, gain = (
        1 + min(max(system[6, 7], -_MOST_GROWTH), _MOST_GROWTH),
        2 / (1 + x * x + y * y + z * z),
    )
    for column in range(4):
        a = plus((pose[0, column], pose[1, column], pose[2, column]), centre, -1.0 * (column == 3))
        b = y * a[2] - z * a[1], z * a[0] - x * a[2], x * a[1] - y * a[0]
        c = y * b[2] - z * b[1], z * b[0] - x * b[2], x * b[1] - y * b[0]
        for axis in range(3):
            shift = (centre[axis] + system[3 + axis, 7]) * (column == 3)
            pose[axis, column] = growth * (a[axis] + gain * (b[axis] + c[axis])) + shift


@kernel(written(float64), read(float64), float64, _ROW)
def step(pose: Floats, pairs: Floats, along: float, pivot: Floats) -> None:
    """Moves a pose by one Gauss-Newton step on these pairs."""
    _step(pose, pairs, along, pivot)


@inlined
def _pair(
    pairs: Floats,
    at: int,
    ours: Three,
    theirs: Three,
    normal: Three,
    cosine: float,
    reach: float,
) -> float:
    """Notes a pair, but for its weight, and gives its agreement, from 0 to 1."""
    offset = plus(ours, theirs, -1.0)
    squared = (1 - ALONG) * dot(offset, normal) ** 2 + ALONG * dot(offset, offset)
    for axis in range(3):
        pairs[at, axis], pairs[at, 3 + axis] = ours[axis], theirs[axis]
        pairs[at, 6 + axis] = normal[axis]
    return (CROSSED + (1 - CROSSED) * cosine * cosine) / (1 + squared / (reach * reach))


@kernel(
    *(read(float64), read(float64), read(int32), read(float64)) * 2,
    *(float64[:, :, ::1], _ROW, _ROW, _ROW),
)
def register(
    scene_sample: Floats,
    scene: Floats,
    scene_owners: Indices,
    scene_grid: Floats,
    scans_sample: Floats,
    scans: Floats,
    scans_owners: Indices,
    scans_grid: Floats,
    poses: Floats,
    widenings: Floats,
    pivot: Floats,
    scores: Floats,
) -> None:
    """Steps each pose once for each of the reaches' `widenings` but the last, which scores it.

    The score is the sum of the squares of each scan's agreement with the scene, times the root of
    the scene's with the scans, which lack its hidden sides. All scans have as many points.
    """
    ours, theirs = len(scene_sample), len(scans_sample)
    pairs = np.empty((ours + theirs, 10))
    covered = np.zeros(int(scans[len(scans) - 1, INSTANCE]) + 1)
    for number in range(len(poses)):
        pose = poses[number]
        for turn in range(len(widenings)):
            scale = np.sqrt(dot(three(pose, 0, 0), three(pose, 0, 0)))
            shift, precision, recall = (pose[0, 3], pose[1, 3], pose[2, 3]), 0.0, 0.0
            for at in range(ours):
                point = plus(shift, _mapped(pose, three(scene_sample, at, 0), 1.0), 1.0)
                other = _owner(scans_owners, scans_grid, point)
                normal = three(scans, other, 3)
                cosine = dot(normal, _mapped(pose, three(scene_sample, at, 3), 1 / scale))
                reach = widenings[turn] * min(scans[other, REACH], scale * scene_sample[at, REACH])
                agreed = _pair(pairs, at, point, three(scans, other, 0), normal, cosine, reach)
                precision, pairs[at, 9] = precision + agreed / ours, agreed * agreed / ours
            covered[:] = 0.0
            for at in range(theirs):
                point = three(scans_sample, at, 0)
                in_scene = _unmapped(pose, plus(point, shift, -1.0), 1 / (scale * scale))
                other = _owner(scene_owners, scene_grid, in_scene)
                normal = _mapped(pose, three(scene, other, 3), 1 / scale)
                cosine = dot(normal, three(scans_sample, at, 3))
                reach = widenings[turn] * min(scans_sample[at, REACH], scale * scene[other, REACH])
                posed = plus(shift, _mapped(pose, three(scene, other, 0), 1.0), 1.0)
                agreed = _pair(pairs, ours + at, posed, point, normal, cosine, reach)
                covered[int(scans_sample[at, INSTANCE])] += agreed * len(covered) / theirs
                pairs[ours + at, 9] = agreed * agreed / theirs
            for share in covered:
                recall += share * share
            scores[number] = np.sqrt(precision) * recall
            if turn < len(widenings) - 1:
                _step(pose, pairs, ALONG, pivot)
