"""Fitting a lattice of offsets over a warped body."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from objecttwin.controls.reshaping.kernels.pulling import AMOUNT, POINT, WEIGHT
from objecttwin.controls.reshaping.shapes import Shape, Shaper
from objecttwin.controls.reshaping.springs import (
    Freedom,
    Places,
    Springs,
    along,
    resistance,
    summed,
)
from objecttwin.controls.reshaping.stance import Feet
from objecttwin.controls.reshaping.traits import Symmetry
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import cross, times, unit
from objecttwin.meshes.deformation import spline, warped

_CELLS, _ROUND_CELLS = 4, 10  # along the longest side; along the axis of a round body
# What a lattice is charged for, beside a misfit of about 0 to 1.
_STRAIN, _BENDING, _FLATNESS, _EXACT_FLATNESS = 0.3, 0.3, 5e3, 1e6
# The least share of its volume that any place keeps.
_LEAST_VOLUME = 0.15
_LEAST_GAIN = 0.01  # in misfit, of a step that another follows


def with_lattice(
    shaper: Shaper,
    shape: Shape,
    symmetry: Symmetry,
    count: int,
    reaches: Sequence[float],
    feet: Feet | None = None,
) -> Shape:
    """Steps once for each reach but the last, which gives the misfit. `feet` keep their height."""
    sides, turn, capture = shape.sides, shape.pose[:3, :3], shaper.capture
    cells = np.rint(_CELLS * sides / sides.max()).clip(2)
    if symmetry.round_about is not None:
        cells = np.where(np.arange(3) == symmetry.round_about, _ROUND_CELLS, 1)
    size = [int(one) + 2 for one in cells]

    def tied(points: Floats) -> Places:
        moved = warped(shape.warp, shaper.in_box(points).T)
        return Places.at((moved - shape.warp[:, :2].mean(axis=1)[:, None]) / sides[:, None], size)

    start = shaper.cloud(shape, 2 * count)
    points, freedom = tied(shaper.sample[: len(start), :3]), Freedom(size, symmetry)
    held = [*_evenness(size, sides.max(), capture.caution)]
    if pairs := len(shaper.flats.normals):
        controls, weights = map(np.hstack, zip(*map(tied, shaper.flats.triples), strict=True))
        bulges = Places(controls, weights * np.repeat([0.5, 0.5, -1], 27))
        normals = unit(shaper.flats.normals * shaper.sides / sides)
        charges = np.where(shaper.flats.is_exact, _EXACT_FLATNESS, _FLATNESS)
        held.append(Springs(bulges, along(normals, charges / pairs)))
    if feet:
        pulls = feet.pulls(feet.points)
        held.append(Springs(tied(feet.points), along(times(pulls[:, :3], turn), pulls[:, WEIGHT])))
    offsets, cloud = np.zeros((np.prod(size), 3)), start.copy()
    for reach in reaches[:-1]:
        pulls, _ = capture.pulls(cloud, shaper.area(shape), count, reach)
        pulls = np.vstack([pulls, capture.outline_pulls(cloud, *shaper.placed(shape))])
        at, ways = pulls[:, POINT].astype(int), times(pulls[:, :3], turn)
        pulled = Springs(points, summed(at, along(ways, pulls[:, WEIGHT]).T, len(cloud)))
        forces = summed(at, ways.T * pulls[:, WEIGHT] * pulls[:, AMOUNT], len(cloud))
        forces = points.spread(forces, len(offsets)) - resistance(held, offsets)
        step = freedom.balanced([*held, pulled], forces)
        offsets = offsets + step
        while least_volume((offsets / sides).T.reshape(3, *size)) < _LEAST_VOLUME:
            offsets = offsets * 0.8
        shape = replace(shape, lattice=offsets.T.reshape(3, *size))
        cloud[:, :3] = start[:, :3] + times(points.moves(offsets), turn.T)
        if (step * forces).sum() < _LEAST_GAIN:
            break
    return replace(shape, misfit=capture.pulls(cloud, shaper.area(shape), count, reaches[-1])[1])


def _evenness(size: Sequence[int], longest: float, caution: float) -> Iterator[Springs]:
    """Charges for the mean squared strain, and for its change from cell to cell."""
    numbers = np.arange(np.prod(size), dtype=np.int32).reshape(size)
    for charge, differences in ((_STRAIN, [-1.0, 1]), (_BENDING, [1.0, -2, 1])):
        for axis, count in enumerate(size):
            runs = np.lib.stride_tricks.sliding_window_view(numbers, len(differences), axis)
            controls = runs.reshape(-1, len(differences)).copy()
            weights = np.tile(differences, (len(controls), 1)) * (count - 2) / longest
            stiffness = np.tile(np.eye(3).ravel() * charge * caution, (len(controls), 1))
            yield Springs(Places(controls, weights), stiffness / numbers.size)


def least_volume(lattice: Floats) -> float:
    """Gives the least Jacobian determinant of a lattice over the unit cube, on a fine grid."""
    columns = []
    for way in range(3):
        values = lattice
        for axis, count in enumerate(lattice.shape[1:]):
            values = np.einsum("ci...,gi->c...g", values, _on_grid(count)[int(axis == way)])
        columns.append(values + np.eye(3)[way, :, None, None, None])
    return float((cross(columns[0], columns[1]) * columns[2]).sum(axis=0).min())


@cache
def _on_grid(count: int) -> tuple[Floats, Floats]:
    """Gives each control point's weight, and its slope, at four places a cell."""
    shares = np.linspace(0, 1, 4 * (count - 2) + 1)
    dense = np.zeros((3, len(shares), count))
    for at, nudge in enumerate((0, -1e-6, 1e-6)):
        first, weights = spline(shares + nudge, count)
        dense[at, np.arange(len(shares)), first + np.arange(3)[:, None]] = weights
    return dense[0], (dense[2] - dense[1]) / 2e-6
