"""Listing the blocks of pixels in which small faces may show, and painting them."""

from typing import Any

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import inlined
from objecttwin.geometry.compiled.gathering import SET_BITS, count_bits
from objecttwin.geometry.compiled.lanes import Lanes, bits, load, store
from objecttwin.render.kernels.painting import Canvas, block_sums, paint_block
from objecttwin.render.kernels.rough import ROUGH_LANES
from objecttwin.render.kernels.spans import COLUMN, EXPOSED, FACE, ROW
from objecttwin.render.kernels.triangles import BLOCK_WIDTH, depths_of

# A block is listed as its span times this, plus how many pixels into the span it starts.
SPAN_PX = 32


@inlined
def list_blocks(
    spans: Indices, base: int, end: int, blocks: Indices, count: int
) -> tuple[int, int]:
    """Adds to `count` listed blocks those with an exposed pixel, of a cluster's spans.

    Gives the new count, and a bit for each face that has such a block.
    """
    faces = 0
    for column in range(base, end, ROUGH_LANES):
        exposed = load(spans, EXPOSED, column, ROUGH_LANES)
        faces |= bits(exposed > 0) << spans[FACE, np.uint64(column)] - base
        for step in range(0, SPAN_PX, BLOCK_WIDTH):
            found = bits(exposed & (1 << BLOCK_WIDTH) - 1 << step > 0)
            for byte, start in ((found & 255, column), (found >> 8, column + 8)):
                store(blocks, 0, count, (load(SET_BITS, byte, 0, 8) + start) * SPAN_PX + step)
                count += count_bits(byte)
            if step and not bits(exposed > (1 << step + BLOCK_WIDTH) - 1):
                break
    return count, faces


@inlined
def _block_at(spans: Indices, places: Indices, blocks: Indices, at: int) -> tuple[Any, Any, Any]:
    """Gives a listed block's face, by its place among the points, then its row and column."""
    block = np.uint32(blocks[0, np.uint64(at)])
    span = np.uint64(block // SPAN_PX)
    place = np.int64(places[0, np.uint32(spans[FACE, span])])
    return place, np.int64(spans[ROW, span]), spans[COLUMN, span] + block % SPAN_PX


@inlined
def paint_blocks(
    points: Floats,
    listed: Indices,
    spans: Indices,
    places: Indices,
    blocks: Indices,
    count: int,
    first: Lanes,
    canvas: Canvas,
) -> None:
    """Paints one or more blocks. `places` says where each span's face is among those `listed`."""
    # One block is divided while the next is summed and a third is found, since each step is slow.
    block = _block_at(spans, places, blocks, 0)
    sums = block_sums(points, *block, first)
    ahead = _block_at(spans, places, blocks, min(1, count - 1))
    for at in range(count):
        z_m, done, block = depths_of(*sums), block, ahead
        ahead = _block_at(spans, places, blocks, min(at + 2, count - 1))
        sums = block_sums(points, *block, first)
        paint_block(z_m, listed, *done, canvas)
