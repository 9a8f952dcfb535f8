"""What the fit asks of a cloud of points: an even sample of it, and its point near any place."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.protocol.fitting.kernels.points import Lookup, fill_lookup

_CELLS = 28  # along the cloud's longest side
_MARGIN_CELLS = 2


def evenly(cloud: Floats) -> Floats:
    """Reorders points, of which neighbours are near, so that any first few are spread over all."""
    return cloud[(np.arange(len(cloud)) * 0.6180339887498949 % 1).argsort(), :6].copy()


def lookup_of(cloud: Floats, by_facing: bool) -> Lookup:
    """Indexes a cloud; `by_facing`, apart for the points that face each of six ways."""
    axes = np.ascontiguousarray(cloud[:, :3].T)
    low, high = axes.min(axis=1), axes.max(axis=1)
    side = max((high - low).max() / _CELLS, 1e-9)
    shape = np.rint((high - low) / side / 2) * 2 + 1 + 2 * _MARGIN_CELLS
    grid = np.array([[*(low + high - (shape - 1) * side) / 2, side], [*shape, 0]])
    owners = np.full((6 if by_facing else 1, int(shape.prod())), -1, np.int32)
    fill_lookup(cloud, grid, owners)
    return cloud, owners, grid
