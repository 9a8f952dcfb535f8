"""Fitting a warp of each of the body's own axes, with its turn, by Gauss-Newton steps."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from objecttwin.controls.reshaping.kernels.warping import add_pulls, solve
from objecttwin.controls.reshaping.shapes import STRETCH, WARP, Shape, Shaper
from objecttwin.controls.reshaping.stance import Feet
from objecttwin.controls.reshaping.traits import Symmetry
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, times
from objecttwin.meshes.deformation import spline

# What a warp is charged for, beside a misfit of about 0 to 1.
_PROPORTIONS, _UNEVEN, _BENDING, _FLATNESS, _HELD = 0.02, 0.02, 0.02, 3e4, 1e5
# How those charges grow with the misfit, as its pulls are then less sure; and with the distortion.
_DOUBT, _RELUCTANCE = 6, 4
_DAMPING = 0.1
# How far a part's scale may be from its axis's.
_MOST_LOCAL = 4.0
_ALONG_AXIS = 0.9999  # a flat part that faces so nearly along an axis stays flat under any warp


class Warper:
    def __init__(self, shaper: Shaper) -> None:
        self._shaper, self._flatness = shaper, _flatness(shaper)

    def fitted(
        self,
        shape: Shape,
        symmetry: Symmetry,
        count: int,
        reaches: Sequence[float],
        outlined: int = 0,
        feet: Feet | None = None,
    ) -> Shape:
        """Steps once for each reach but the last, which gives the misfit, with `count` points.

        The last `outlined` steps also heed the outlines, which takes a render. `feet` are held
        on their ground.
        """
        shaper, capture = self._shaper, self._shaper.capture
        for left, reach in zip(reversed(range(len(reaches))), reaches, strict=True):
            cloud = shaper.cloud(shape, 2 * count)
            pulls, misfit = capture.pulls(cloud, shaper.area(shape), count, reach)
            if 0 < left <= outlined:
                pulls = np.vstack([pulls, capture.outline_pulls(cloud, *shaper.placed(shape))])
            if left:
                system = self._charges(shape, symmetry, capture.caution * (1 + _DOUBT * misfit))
                add_pulls(pulls, shaper.stencils[shape.warp.shape[1]], cloud, shape.pose, system)
                if feet:
                    places = shaper.carried(shape, feet.points)
                    stencil = shaper.stencil(feet.points, shape.warp.shape[1])
                    add_pulls(feet.pulls(places), stencil, places, shape.pose, system)
                shape = _stepped(shape, system)
        return replace(shape, misfit=misfit)

    def _charges(self, shape: Shape, symmetry: Symmetry, caution: float) -> Floats:
        """Starts a step's equations with all that does not come from the capture."""
        count, scales = shape.warp.shape[1], shape.sides / self._shaper.sides
        shaping, sizing = _forms(count, symmetry)
        per_side = (1 / shape.sides).repeat(count)
        per_scale = (3 / scales.sum() / self._shaper.sides).repeat(count)
        reluctance = 1 + _RELUCTANCE * self._shaper.distortion(shape)
        form = shaping * (caution * per_side) * per_side[:, None]
        form += sizing * (caution * reluctance * per_scale) * per_scale[:, None]
        if count == WARP:
            unscaled = (1 / scales).repeat(count)  # a stretch tilts the normal of a slanting part
            form += self._flatness * unscaled * unscaled[:, None]
        size = len(form)
        system = np.zeros((size + 3, size + 4))
        system[:size, :size] = form
        system[:size, -1] = -np.einsum("ij,j->i", form, shape.warp.ravel())
        system.reshape(-1)[:: size + 5] += _DAMPING / count
        return system


def _stepped(shape: Shape, system: Floats) -> Shape:
    """Solves for a step, and again with any gap between control points held at its limit."""
    count = shape.warp.shape[1]
    gaps, usual = shape.warp[:, 1:] - shape.warp[:, :-1], shape.sides[:, None] / (count - 2)
    for _ in range(4):
        solve(solved := system.copy())
        step = solved[:, -1]
        warp = shape.warp + step[:-3].reshape(3, -1)
        wanted = warp[:, 1:] - warp[:, :-1]
        allowed = np.minimum(np.maximum(wanted, usual / _MOST_LOCAL), usual * _MOST_LOCAL)
        axes, at = np.nonzero(np.abs(wanted - allowed) > 0.02 * usual)
        if not len(at):
            break
        first, pushes = axes * count + at, _HELD * (allowed - gaps)[axes, at]
        system[first, first + 1] -= _HELD
        for end, sign in ((first, -1), (first + 1, 1)):
            system[end, end] += _HELD
            system[end, -1] += sign * pushes
    rising = np.zeros(warp.shape)
    allowed.cumsum(axis=1, out=rising[:, 1:])
    rising += (warp - rising).sum(axis=1, keepdims=True) / count
    turn = times(_turn(*step[-3:].tolist()), shape.pose[:3, :3])
    return Shape(affine(turn, shape.pose[:3, 3]), rising)


def _turn(x: float, y: float, z: float) -> Floats:
    """Gives the rotation by about this vector, by Cayley's map, which needs no trigonometry."""
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) / 2
    return np.eye(3) + (skew + times(skew, skew)) * (2 / (1 + (x * x + y * y + z * z) / 4))


def _squared(rows: Floats) -> Floats:
    """Gives the quadratic form of the rows' summed squares."""
    return np.einsum("ni,nj->ij", rows, rows)


@cache
def _forms(count: int, symmetry: Symmetry) -> tuple[Floats, Floats]:
    """Gives the charges on a warp over its own sides, and on one over the body's."""
    slopes = np.diff(np.eye(count), axis=0) * (count - 2)
    uneven, bending, lopsided = (
        _squared(rows) / len(rows)
        for rows in (slopes - slopes.mean(axis=0), np.diff(slopes, axis=0), slopes - slopes[::-1])
    )
    shaping = np.zeros((3 * count, 3 * count))
    for axis in range(3):
        is_even = count == STRETCH or symmetry.round_about not in (None, axis)
        form = (_HELD if is_even else _UNEVEN) * uneven + _BENDING * bending
        own = slice(axis * count, (axis + 1) * count)
        shaping[own, own] = form + _HELD * (axis in symmetry.mirrors) * lopsided
    # An axis's row is the difference between the scales of the two others.
    others = np.kron(np.roll(np.eye(3), 1, 1) - np.roll(np.eye(3), 2, 1), slopes.mean(axis=0))
    charges = [_HELD if axis == symmetry.round_about else _PROPORTIONS for axis in range(3)]
    return shaping, _squared(others * np.sqrt(charges)[:, None])


def _flatness(shaper: Shaper) -> Floats:
    """Gives the charge on a warp for bending the flat parts that slant."""
    flats = shaper.flats
    slants = np.abs(flats.normals).max(axis=1, initial=0) < _ALONG_AXIS
    first, weights = spline(shaper.in_box(flats.triples[:, slants]), WARP)
    rows, pairs = np.zeros((slants.sum(), 3, WARP)), np.arange(slants.sum())[:, None]
    for end, sign in enumerate((0.5, 0.5, -1)):
        for one in range(3):
            rows[pairs, np.arange(3), first[end] + one] += sign * weights[one, end]
    bulges = (rows * flats.normals[slants, :, None]).reshape(-1, 3 * WARP)
    return _squared(bulges) * (_FLATNESS / max(len(slants), 1))
