"""Depth in 16-bit PNGs, against a plain encoder."""

import struct
import zlib

import numpy as np
import pytest

from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import read_depth


def filtered(values, kinds):
    """Gives the rows as the PNG standard defines its five filters."""
    now = values.astype(">u2").view(np.uint8).astype(int)
    padded = np.pad(now, ((1, 0), (2, 0)))
    around = left, above, corner = np.array([padded[1:, :-2], padded[:-1, 2:], padded[:-1, :-2]])
    nearest = np.abs(left + above - corner - around).argmin(axis=0).choose(around)
    predicted = kinds[:, None].choose([0, left, above, (left + above) // 2, nearest])
    return np.column_stack([kinds, now - predicted]).astype(np.uint8)


def png(rows, shape, interlace=0):
    header = struct.pack(">2I5B", *shape[::-1], 16, 0, 0, 0, interlace)
    data = zlib.compress(rows.tobytes())
    chunks = b"IHDR" + header, b"IDAT" + data[:5], b"IDAT" + data[5:], b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(one) - 4).to_bytes(4) + one + zlib.crc32(one).to_bytes(4) for one in chunks
    )


def test_every_filter_is_undone(tmp_path):
    values = np.random.default_rng(0).integers(2**16 - 1, size=(20, 13))
    (tmp_path / "depth.png").write_bytes(png(filtered(values, np.arange(20) % 5), values.shape))
    assert np.array_equal(read_depth(tmp_path / "depth.png", 1000).values, values)


def test_an_interlaced_png_is_put_in_order(tmp_path):
    # One pixel wide, it has as many bytes as a plain one, with its rows in the order 0, 2, 1, 3.
    rows = filtered(np.array([[10], [30], [20], [40]]), np.zeros(4, int))
    (tmp_path / "depth.png").write_bytes(png(rows, (4, 1), interlace=1))
    assert read_depth(tmp_path / "depth.png", 1000).values.ravel().tolist() == [10, 20, 30, 40]


@pytest.mark.parametrize("fault", ["an unknown filter", "a row short"])
def test_a_damaged_png_is_refused(tmp_path, fault):
    rows = filtered(np.full((4, 3), 1000), np.zeros(4, int))
    rows[2, 0] = 5 * (fault == "an unknown filter")
    (tmp_path / "depth.png").write_bytes(png(rows[: 4 - (fault == "a row short")], (4, 3)))
    with pytest.raises(InputError, match=r"depth\.png: damaged"):
        read_depth(tmp_path / "depth.png", 1000)
