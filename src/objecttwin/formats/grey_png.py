"""Decodes a 16-bit grey PNG, the usual form of depth, at two to three times Pillow's speed.

With Pillow, that is half of freezing's time; OpenCV, libpng and libspng are little or no faster.
"""

import struct
from collections.abc import Sequence

import deflate
import numpy as np
from numba import uint8, uint16
from numpy.typing import NDArray

from objecttwin.geometry.compiled.compiling import inlined, kernel, written

# The header's width and height; then its bit depth, colour type and three methods.
_HEADER, _HEADER_AT = struct.Struct(">4sII5s"), 12
_PLAIN_GREY = bytes([16, 0, 0, 0, 0])
_SUB, _UP, _AVERAGE, _PAETH = 1, 2, 3, 4
_Bytes = NDArray[np.uint8]


def _paeth_table() -> _Bytes:
    """Gives Paeth's prediction less the corner's byte, by the upper and the left byte less it.

    The prediction is the nearest of the three to `left + above - corner`.
    """
    steps = np.arange(-256, 256, dtype=np.int16)
    above, left = steps[:, None], steps
    is_left = abs(above) <= np.minimum(abs(left), abs(above + left))
    return np.where(is_left, left, above * (abs(left) <= abs(above + left))).astype(np.uint8)


_PAETH_TABLE = _paeth_table()


def decode_grey(content: bytes, pixel_stream: Sequence[memoryview]) -> NDArray[np.uint16] | None:
    """Gives the (h, w) values, or None for any other PNG or a damaged one, which Pillow may try.

    `pixel_stream` is the data of its IDAT chunks. The caller has checked the image's size.
    """
    name, width, height, form = _HEADER.unpack_from(content, _HEADER_AT)
    if name != b"IHDR" or form != _PLAIN_GREY:
        return None
    size = height * (1 + 2 * width)
    try:
        rows = np.frombuffer(deflate.zlib_decompress(b"".join(pixel_stream), size), np.uint8)
    except deflate.DeflateError:
        return None
    if len(rows) != size or rows[:: 1 + 2 * width].max() > _PAETH:
        return None
    values = np.empty((height, width), np.uint16)
    _unfilter(rows.reshape(height, -1), values)
    return values


@inlined
def _paeth(left: int, above: int, corner: int) -> int:
    return corner + _PAETH_TABLE[np.uint64(above - corner + 256), np.uint64(256 - corner + left)]


@inlined
def _unfilter_row(kind: int, row: _Bytes, above: _Bytes) -> None:
    """Adds to each byte its prediction. A pixel's high and low bytes are predicted apart."""
    high = low = high_corner = low_corner = np.int64(0)
    if kind == _SUB:
        for x in range(len(row) // 2):
            row[2 * x] = high = (row[2 * x] + high) & 255
            row[2 * x + 1] = low = (row[2 * x + 1] + low) & 255
    elif kind == _UP:
        for at in range(len(row)):
            row[at] += above[at]
    elif kind == _AVERAGE:
        for x in range(len(row) // 2):
            row[2 * x] = high = (row[2 * x] + (high + above[2 * x]) // 2) & 255
            row[2 * x + 1] = low = (row[2 * x + 1] + (low + above[2 * x + 1]) // 2) & 255
    elif kind == _PAETH:
        for x in range(len(row) // 2):
            high_above, low_above = np.int64(above[2 * x]), np.int64(above[2 * x + 1])
            row[2 * x] = high = (row[2 * x] + _paeth(high, high_above, high_corner)) & 255
            row[2 * x + 1] = low = (row[2 * x + 1] + _paeth(low, low_above, low_corner)) & 255
            high_corner, low_corner = high_above, low_above


@kernel(written(uint8), written(uint16))
def _unfilter(rows: _Bytes, values: NDArray[np.uint16]) -> None:
    """Undoes the filter that each row's first byte names, in place, and fills in `values`."""
    above = np.zeros(rows.shape[1] - 1, np.uint8)
    for y in range(len(rows)):
        row, pixels = rows[y, 1:], values[y]
        _unfilter_row(rows[y, 0], row, above)
        for x in range(len(pixels)):
            pixels[x] = row[2 * x] << 8 | row[2 * x + 1]
        above = row
