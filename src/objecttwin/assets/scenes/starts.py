"""Poses to start from: those that lay one or two of a scene's bodies on instances of their size."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.clouds import Outline, posed, scale_of
from objecttwin.assets.scenes.targets import Target
from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.transforms import affines, times, upright_from

_PAIRED_BODIES, _SINGLE_BODIES = 10, 4
_YAWS = 16
# Logarithms of the ratio of two sizes, and a share of an object's size in height.
_MOST_MISFIT = 0.55
_MOST_STARTS = 6_000
_SCALE_STEP = 1.03


class Body(NamedTuple):
    """What may be one object of the scene."""

    cloud: Floats
    area: float
    pins: tuple[int, ...] = ()


class _Boxes(NamedTuple):
    marks: Floats  # (n, 3): the centres, or the points above them
    sizes: Floats  # (n, 2): width and height
    extents: Floats

    @classmethod
    def of(cls, outlines: Sequence[Outline], is_by_top: bool) -> "_Boxes":
        rows = [
            (one.centre + np.array([0, 0, is_by_top * one.height / 2]), one.sizes, one.extent)
            for one in outlines
        ]
        return cls(*map(np.array, zip(*rows, strict=True)))


def free_starts(bodies: Sequence[Body], targets: Sequence[Target], ups: Sequence[Floats]) -> Floats:
    """Gives (n, 4, 4) poses that turn one of the `ups` to z. The bodies are in order of worth.

    Half go by centres and both sizes. Half go by tops and widths, since a scan often lacks its
    lower part, and these also take all the scans as one.
    """
    bodies, outlines = bodies[:_PAIRED_BODIES], [one.outline for one in targets]
    whole = Outline.of(np.concatenate([one.cloud for one in targets]))
    boxes = _Boxes.of(outlines, False), _Boxes.of([*outlines, whole], True)
    found, most = [], _MOST_STARTS // len(ups)
    for up in ups:
        upright = upright_from(up)
        outlines = [Outline.of(posed(upright, one.cloud[:256])) for one in bodies]
        for is_by_top, theirs in enumerate(boxes):
            ours = _Boxes.of(outlines, bool(is_by_top))
            # The logarithm of the scale that each body asks for, by width and by height.
            asked = np.log(theirs.sizes / ours.sizes[:, None])
            if is_by_top:
                asked[..., 1] = asked.max(axis=2)
            is_alike = np.abs(asked[..., 0] - asked[..., 1]) < 1.5 * _MOST_MISFIT
            for body, one in enumerate(bodies):
                is_alike[body, list(one.pins)] = True
            found += [
                times(_paired(ours, theirs, asked, is_alike, most), upright),
                times(_single(ours, theirs, asked, is_alike, most // 2), upright),
            ]
    return np.concatenate(found)


def scaled_starts(
    pose: Floats, origin: Floats, bodies: Sequence[Body], targets: Sequence[Target]
) -> Floats:
    """Gives the pose grown about a point, by each factor that leaves a body an instance's size."""
    ours = [
        Outline.of(posed(pose, one.cloud[:256])).extent + 1e-9 * scale_of(pose) for one in bodies
    ]
    theirs = [one.extent for one in targets]
    least, most = np.log([min(theirs) / max(ours) / 3, 3 * max(theirs) / np.median(ours)])
    factors = np.exp(np.arange(least, most, np.log(_SCALE_STEP)))[:, None]
    return times(affines(np.eye(3) * factors[..., None], (1 - factors) * origin), pose)


def _paired(ours: _Boxes, theirs: _Boxes, asked: Floats, is_alike: Mask, most: int) -> Floats:
    """Lays two bodies' marks on two instances', which sets the yaw and the scale."""
    steps = theirs.marks[None] - theirs.marks[:, None]
    with np.errstate(divide="ignore"):
        lengths = np.log(np.hypot(steps[..., 0], steps[..., 1]))
    low, high = asked.max(axis=2) - _MOST_MISFIT, asked.min(axis=2) + _MOST_MISFIT
    low[~is_alike] = np.inf
    rows = [np.empty((0, 5))]
    for a, b in combinations(range(len(ours.marks)), 2):
        step = ours.marks[b] - ours.marks[a]
        if (length := np.hypot(*step[:2])) > 0.2 * (ours.extents[a] + ours.extents[b]):
            logs = lengths - np.log(length)
            i, j = np.nonzero(
                (logs > np.maximum(low[a, :, None], low[b]))
                & (logs < np.minimum(high[a, :, None], high[b]))
            )
            rows.append(
                np.stack([np.full(len(i), a), np.full(len(i), b), i, j, logs[i, j]], axis=1)
            )
    table = np.concatenate(rows)
    (a, b, i, j), logs = table[:, :4].astype(int).T, table[:, 4]
    step, their_step = ours.marks[b] - ours.marks[a], steps[i, j]
    rise = (np.exp(logs) * step[:, 2] - their_step[:, 2]) / (theirs.extents[i] + theirs.extents[j])
    misfits = ((np.hstack([asked[a, i], asked[b, j]]) - logs[:, None]) ** 2).sum(axis=1)
    kept = np.argsort(misfits + (4 * rise) ** 2, kind="stable")[:most]
    kept = kept[np.abs(rise[kept]) < _MOST_MISFIT / 2]
    yaws_rad = np.arctan2(their_step[:, 1], their_step[:, 0]) - np.arctan2(step[:, 1], step[:, 0])
    middles = (ours.marks[a] + ours.marks[b]) / 2, (theirs.marks[i] + theirs.marks[j]) / 2
    return _poses(yaws_rad[kept], logs[kept], middles[0][kept], middles[1][kept])


def _single(ours: _Boxes, theirs: _Boxes, asked: Floats, is_alike: Mask, most: int) -> Floats:
    """Lays one body on one instance, at its size and at every yaw."""
    a, i = np.nonzero(is_alike[:_SINGLE_BODIES])
    kept = np.argsort(np.abs(asked[a, i, 0] - asked[a, i, 1]), kind="stable")[: most // _YAWS + 1]
    a, i = a[kept].repeat(_YAWS), i[kept].repeat(_YAWS)
    yaws_rad = np.arange(len(a), dtype=np.float64) % _YAWS * (2 * np.pi / _YAWS)
    return _poses(yaws_rad, asked[a, i].mean(axis=1), ours.marks[a], theirs.marks[i])


def _poses(yaws_rad: Floats, log_scales: Floats, ours: Floats, theirs: Floats) -> Floats:
    cos, sin, zero = np.cos(yaws_rad), np.sin(yaws_rad), np.zeros(len(ours))
    linear = np.array([[cos, -sin, zero], [sin, cos, zero], [zero, zero, zero + 1]])
    linear = (linear * np.exp(log_scales)).transpose(2, 0, 1)
    return affines(linear, theirs - np.einsum("nij,nj->ni", linear, ours))
