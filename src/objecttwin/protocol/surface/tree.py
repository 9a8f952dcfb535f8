"""Nearest points between two clouds, by a tree of boxes that is searched 16 points at a time.

scipy's k-d tree finds the same, but takes several times as long. Every row here is six runs of
`FAN` numbers in single precision. A leaf's are its points' x, y and z, then their normals'; the
last leaf repeats its last point. A node's are its children's least x, y and z, then their greatest.
"""

from typing import Any

import numpy as np
from numba import float32, float64, types
from numba.extending import intrinsic

from objecttwin.geometry.arrays import Floats, Floats32, Integers
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    halves,
    lane,
    load,
    maximum,
    minimum,
    where,
)
from objecttwin.protocol.surface.kernels import NUMBERS

FAN = 16
# Coordinates are cut off here, so that no squared distance overflows.
_FARTHEST = 1e18

_Triple = tuple[Lanes, Lanes, Lanes]


class Tree:
    """A cloud of at least one point. The search is fast if they are in their cells' order."""

    def __init__(self, cloud: Floats) -> None:
        self._size = len(cloud)
        self._leaves = np.empty((-(-len(cloud) // FAN), 6 * FAN), np.float32)
        # Level by level from the lowest, whose node n has the leaves from `FAN` n on.
        counts = [len(self._leaves)]
        while len(counts) == 1 or counts[-1] > 1:
            counts.append(-(-counts[-1] // FAN))
        self._nodes = np.empty((sum(counts[1:]), 6 * FAN), np.float32)
        self._nodes[:, : 3 * FAN], self._nodes[:, 3 * FAN :] = np.inf, -np.inf
        self._first_children = np.empty(len(self._nodes), np.int64)
        _build(cloud, self._leaves, self._nodes, self._first_children)

    def nearest_in(self, other: "Tree") -> Floats:
        """Gives (2, n): each point's distance to the other's nearest, and their normals' |cos|."""
        nearest, waiting = np.empty((2, len(self._leaves) * FAN)), np.empty(FAN * FAN, np.int64)
        theirs = other._leaves, other._nodes, other._first_children
        _match(self._leaves, self._nodes, *theirs, waiting, nearest)
        return nearest[:, : self._size]


@intrinsic
def _lowest_bit(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], context.get_constant(types.boolean, False))

    return number(number), emit


@inlined
def _greatest(lanes: Lanes) -> float:
    eight = maximum(*halves(lanes))
    four = maximum(*halves(eight))
    two = maximum(*halves(four))
    return lane(maximum(*halves(two)), 0)


@inlined
def _runs(rows: Floats32, row: int, run: int) -> _Triple:
    x, y = load(rows, row, run * FAN, FAN), load(rows, row, (run + 1) * FAN, FAN)
    return x, y, load(rows, row, (run + 2) * FAN, FAN)


@inlined
def _slot(rows: Floats32, row: int, run: int, slot: int) -> tuple[float, float, float]:
    """Gives one place's number in three runs. Unlike indexing, `load` allows for no negatives."""
    at = run * FAN + slot
    x, y = lane(load(rows, row, at, 1), 0), lane(load(rows, row, at + FAN, 1), 0)
    return x, y, lane(load(rows, row, at + 2 * FAN, 1), 0)


@inlined
def _squared(points: _Triple, point: tuple[float, float, float]) -> Lanes:
    x, y, z = points[0] - point[0], points[1] - point[1], points[2] - point[2]
    return x * x + y * y + z * z


@inlined
def _squared_gaps(lows: _Triple, highs: _Triple, low: _Triple, high: _Triple) -> Lanes:
    """Gives the squared distances between `FAN` boxes and one box."""
    x = maximum(maximum(lows[0] - high[0], low[0] - highs[0]), 0)
    y = maximum(maximum(lows[1] - high[1], low[1] - highs[1]), 0)
    z = maximum(maximum(lows[2] - high[2], low[2] - highs[2]), 0)
    return x * x + y * y + z * z


@inlined
def _least_squared(points: _Triple, leaves: Floats32, leaf: int) -> Lanes:
    least = _squared(points, _slot(leaves, leaf, 0, 0))
    for slot in range(1, FAN):
        least = minimum(_squared(points, _slot(leaves, leaf, 0, slot)), least)
    return least


@kernel(read(float64), written(float32), written(float32), NUMBERS)
def _build(cloud: Floats, leaves: Floats32, nodes: Floats32, first_children: Integers) -> None:
    for at in range(len(leaves) * FAN):
        point = np.uint64(min(at, len(cloud) - 1))
        for run in range(6):
            number = min(max(-_FARTHEST, cloud[point, run]), _FARTHEST)
            leaves[np.uint64(at // FAN), run * FAN + at % FAN] = number
    below, first, count, start = leaves, 0, len(leaves), 0
    while start < len(nodes):
        for child in range(count):
            node, slot = start + child // FAN, child % FAN
            for axis in range(3):
                lows = load(below, first + child, axis * FAN, FAN)
                highs = load(below, first + child, (3 + axis) * FAN, FAN) if start else lows
                nodes[node, axis * FAN + slot] = -_greatest(0 - lows)
                nodes[node, (3 + axis) * FAN + slot] = _greatest(highs)
            first_children[node] = first + child - slot
        below, first, count = nodes, start, (count + FAN - 1) // FAN
        start += count


@kernel(
    *(read(float32), read(float32)),
    *(read(float32), read(float32), NUMBERS, NUMBERS, written(float64)),
)
def _match(
    ours: Floats32,
    our_nodes: Floats32,
    leaves: Floats32,
    nodes: Floats32,
    first_children: Integers,
    waiting: Integers,
    nearest: Floats,
) -> None:
    """Searches for a leaf of ours at a time, starting at the leaf that the one before it found."""
    hint, lowest_nodes = 0, (len(leaves) + FAN - 1) // FAN
    for own in range(len(ours)):
        points = _runs(ours, own, 0)
        low = _slot(our_nodes, own // FAN, 0, own % FAN)
        high = _slot(our_nodes, own // FAN, 3, own % FAN)
        best = _least_squared(points, leaves, hint)
        found = best * 0 + hint
        waiting[0], count = len(nodes) - 1, 1
        while count:
            count -= 1
            node = waiting[np.uint64(count)]
            gaps = _squared_gaps(_runs(nodes, node, 0), _runs(nodes, node, 3), low, high)
            touching = bits(gaps <= 0)
            apart = bits(gaps <= _greatest(best)) & ~touching
            # Touching children go first, since they shrink the search. Waiting reverses an order.
            first, is_lowest = first_children[np.uint64(node)], node < lowest_nodes
            slots = touching | apart << FAN if is_lowest else apart | touching << FAN
            while slots:
                slot, slots = _lowest_bit(slots) % FAN, slots & (slots - 1)
                corners = _slot(nodes, node, 0, slot), _slot(nodes, node, 3, slot)
                is_near = bits(_squared_gaps(points, points, *corners) <= best) != 0
                if not is_lowest:
                    waiting[np.uint64(count)] = first + slot
                    count += is_near
                elif is_near & (first + slot != hint):
                    least = _least_squared(points, leaves, first + slot)
                    found, best = where(best <= least, found, first + slot), minimum(least, best)
        for one in range(FAN):
            hint = int(lane(found, one))
            is_best = _squared(_runs(leaves, hint, 0), _slot(ours, own, 0, one)) <= lane(best, one)
            a, b = _slot(ours, own, 3, one), _slot(leaves, hint, 3, _lowest_bit(bits(is_best)))
            at = np.uint64(own * FAN + one)
            nearest[0, at] = np.sqrt(lane(best, one))
            nearest[1, at] = min(abs(a[0] * b[0] + a[1] * b[1] + a[2] * b[2]), 1.0)
