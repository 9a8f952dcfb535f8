"""Listing the pixels at which small faces may show, and painting them.

A sample is one face at one pixel: a column of the table `samples`, with the rows `PIXEL` and
`FACE`. Small faces would leave most of a block's lanes idle, so each lane takes any sample.
"""

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.arrays import scratch
from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.gathering import count_bits, gather, set_bits
from objecttwin.geometry.compiled.lanes import (
    Lanes,
    bits,
    converted,
    lane,
    load,
    repeated,
    rint,
    store,
    store_least,
)
from objecttwin.render.kernels.clusters import CLUSTER_FACES
from objecttwin.render.kernels.painting import Canvas, nearer_face
from objecttwin.render.kernels.spans import COVERED, FACE, PIXEL, USED
from objecttwin.render.kernels.triangles import EXACT_LANES, INVERSE_Z, Corner, U, V, depths_at

_BATCH = 512  # samples whose depths are held at once, on the stack


@inlined
def list_samples(
    spans: Indices, nearest_m: Floats32, used: int, depth_m: Floats32, samples: Indices, count: int
) -> tuple[int, int]:
    """Adds to `count` samples the pixels not yet hidden, of the spans that `trace` listed.

    Gives the new count, and a bit for each of the cluster's faces that has a sample.
    """
    start = count
    for at in range(used):
        span = np.uint32(spans[USED, at])
        pixel, covered = np.uint32(spans[PIXEL, span]), np.uint32(spans[COVERED, span])
        pixels = repeated(spans[PIXEL, span], 8)  # spreading `pixel` in the loop costs 3%
        while True:  # a byte of `covered` at a time
            shown = covered & bits(load(depth_m, 0, pixel, 8) >= nearest_m[0, span])
            store(samples, FACE, count, repeated(spans[FACE, span], 8))
            store(samples, PIXEL, count, set_bits(shown) + pixels)
            count += count_bits(shown)
            if covered < 256:
                break
            covered, pixel, pixels = np.uint32(covered >> 8), np.uint32(pixel + 8), pixels + 8
    faces = 0
    for at in range(start, count):
        faces |= 1 << (samples[FACE, np.uint64(at)] & CLUSTER_FACES - 1)
    return count, faces


@inlined
def _corner(points: Floats, row: int, places: Lanes) -> Corner:
    u, v = gather(points, row + U, places), gather(points, row + V, places)
    return u, v, gather(points, row + INVERSE_Z, places)


@inlined
def _depths(
    points: Floats, places: Indices, samples: Indices, at: int, first: Lanes, width_px: int
) -> Lanes:
    pixels = converted(load(samples, PIXEL, at, EXACT_LANES), np.float64)
    rows = rint((pixels - (width_px - 1) / 2) * (1 / width_px))
    us, vs = pixels - rows * width_px + lane(first, U), rows + lane(first, V)
    own = gather(places, 0, load(samples, FACE, at, EXACT_LANES))
    a, b, c = _corner(points, 0, own), _corner(points, 4, own), _corner(points, 8, own)
    return depths_at(a, b, c, us, vs)


@inlined
def paint_samples(
    points: Floats,
    listed: Indices,
    places: Indices,
    samples: Indices,
    count: int,
    first: Lanes,
    canvas: Canvas,
) -> None:
    """Paints one or more samples. `places` says where each one's face is among those `listed`."""
    (depth_m, seen, numbers), z_m = canvas, scratch(1, _BATCH, np.float32)
    store(samples, FACE, count, repeated(samples[FACE, 0], EXACT_LANES))
    for start in range(0, count, _BATCH):
        batch = min(_BATCH, count - start)
        # In two loops, since a processor overlaps the turns of a short one better.
        for at in range(0, batch, EXACT_LANES):
            store(z_m, 0, at, _depths(points, places, samples, start + at, first, depth_m.shape[1]))
        for at in range(batch):
            pixel, own_m = np.uint32(samples[PIXEL, np.uint64(start + at)]), load(z_m, 0, at, 1)
            if len(numbers):
                number = numbers[listed[0, places[0, samples[FACE, start + at]]], 0]
                before_m, before = load(depth_m, 0, pixel, 1), load(seen, 0, pixel, 1)
                store(seen, 0, pixel, nearer_face(before_m, before, own_m, number))
            store_least(depth_m, 0, pixel, own_m)
