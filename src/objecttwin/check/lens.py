"""Noticing lens distortion that nothing states: the frames then agree better under some k1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame
from objecttwin.captures.carried_depth import grid_points, shares_behind
from objecttwin.check.overlap import both_ways, paired_places, shot_alone
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import transform_points
from objecttwin.protocol.agreement import Shot

_K1S = np.arange(-15, 16) / 50
_COLUMNS, _LEAST_POINTS = 40, 500
# A share of the depth. What lies farther off is another surface, or an edge.
_WORST_ERROR = 0.02
_CLEARLY, _LEAST_K1 = 0.94, 0.04


class Bending(NamedTuple):
    k1: float
    error_share: float  # of the frames' disagreement as they are read


def find_bending(frames: Sequence[Frame]) -> Bending | None:
    """Finds a radial distortion under which pairs of frames agree clearly better, if any does."""
    places = paired_places(frames)
    shots = {at: shot_alone(frames[at]) for at in dict.fromkeys(places)}
    pairs = [*both_ways([shots[at] for at in places])]
    if not pairs or _mean_errors(pairs, np.array([0, -_LEAST_K1, _LEAST_K1])).argmin() == 0:
        return None
    errors = _mean_errors(pairs, _K1S)
    best, as_read = errors.argmin(), errors[len(_K1S) // 2]
    if errors[best] < _CLEARLY * as_read and abs(_K1S[best]) >= _LEAST_K1:
        return Bending(float(_K1S[best]), float(errors[best] / as_read))
    return None


def _mean_errors(pairs: list[tuple[Shot, Shot, Floats]], k1s: Floats) -> Floats:
    """Gives the disagreement under each k1, or zeros where the frames share too little to tell."""
    errors = np.hstack([_errors(*pair, k1s) for pair in pairs])
    return errors.mean(axis=1) if errors.shape[1] >= _LEAST_POINTS else np.zeros(len(k1s))


def _errors(source: Shot, target: Shot, target_from_source: Floats, k1s: Floats) -> Floats:
    """Carries a grid of depths into another frame. Gives (k1s, points), of those that all land."""
    seen = grid_points(source.depth, source.intrinsics, _COLUMNS)
    errors = np.full((len(k1s), len(seen)), np.nan)
    for row, k1 in zip(errors, k1s, strict=True):
        points = transform_points(target_from_source, _straightened(seen, k1))
        square = _square_slopes(points)
        points[:, :2] *= (1 + k1 * square)[:, None]
        is_unfolded = 1 + 3 * k1 * square > 0
        row[is_unfolded] = shares_behind(points[is_unfolded], target.depth, target.intrinsics)
    return np.abs(errors[:, np.isfinite(errors).all(axis=0)]).clip(max=_WORST_ERROR)


def _square_slopes(points: Floats) -> Floats:
    return ((points[:, :2] / points[:, 2:].clip(1e-9)) ** 2).sum(axis=1).clip(max=99)


def _straightened(seen: Floats, k1: float) -> Floats:
    """Gives the (n, 3) points that such a lens shows at these."""
    square, factor = _square_slopes(seen), np.ones(len(seen))
    for _ in range(6):
        factor = 1 / (1 + k1 * square * factor**2).clip(0.5)
    return np.column_stack([seen[:, :2] * factor[:, None], seen[:, 2]])
