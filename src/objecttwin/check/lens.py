"""Noticing lens distortion that nothing states: the frames then agree better under some k1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame
from objecttwin.check.overlap import paired_places, shot_alone
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import pixels_hit, rays
from objecttwin.geometry.transforms import compose, invert, transform_points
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
    pairs = [(shots[a], shots[b]) for a, b in zip(places[::2], places[1::2], strict=True)]
    pairs += [pair[::-1] for pair in pairs]
    if not pairs or _mean_errors(pairs, np.array([0, -_LEAST_K1, _LEAST_K1])).argmin() == 0:
        return None
    errors = _mean_errors(pairs, _K1S)
    best, as_read = errors.argmin(), errors[len(_K1S) // 2]
    if errors[best] < _CLEARLY * as_read and abs(_K1S[best]) >= _LEAST_K1:
        return Bending(float(_K1S[best]), float(errors[best] / as_read))
    return None


def _mean_errors(pairs: list[tuple[Shot, Shot]], k1s: Floats) -> Floats:
    """Gives the disagreement under each k1, or zeros where the frames share too little to tell."""
    errors = np.hstack([_errors(source, target, k1s) for source, target in pairs])
    return errors.mean(axis=1) if errors.shape[1] >= _LEAST_POINTS else np.zeros(len(k1s))


def _errors(source: Shot, target: Shot, k1s: Floats) -> Floats:
    """Carries a grid of depths into another frame. Gives (k1s, points), of those that all land."""
    step = max(max(source.depth.values.shape) // _COLUMNS, 1)
    v, u = np.array(np.nonzero(source.depth.values[::step, ::step])) * step
    seen, depth_m = rays(source.intrinsics, u, v), source.depth.metres((v, u))
    target_from_source = compose(target.camera_from_world[0], invert(source.camera_from_world[0]))
    errors = np.full((len(k1s), len(seen)), np.nan)
    for row, k1 in zip(errors, k1s, strict=True):
        points = transform_points(target_from_source, _straightened(seen, k1) * depth_m[:, None])
        z_m = points[:, 2].clip(1e-9)
        square = ((points[:, :2] / z_m[:, None]) ** 2).sum(axis=1).clip(max=99)
        points[:, :2] *= (1 + k1 * square)[:, None]
        at, hit_u, hit_v = pixels_hit(target.intrinsics, points, target.depth.values.shape)
        measured_m = target.depth.metres((hit_v, hit_u))
        is_unfolded = 1 + 3 * k1 * square[at] > 0
        row[at] = np.where(is_unfolded & (measured_m > 0), measured_m / z_m[at] - 1, np.nan)
    return np.abs(errors[:, np.isfinite(errors).all(axis=0)]).clip(max=_WORST_ERROR)


def _straightened(seen: Floats, k1: float) -> Floats:
    """Gives the (n, 3) rays that such a lens shows at these."""
    square, factor = seen[:, 0] ** 2 + seen[:, 1] ** 2, np.ones(len(seen))
    for _ in range(6):
        factor = 1 / (1 + k1 * square * factor**2).clip(0.5)
    return np.column_stack([seen[:, :2] * factor[:, None], seen[:, 2]])
