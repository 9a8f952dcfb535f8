"""A frozen scene's arrays are plain .npz files, whichever library wrote or reads them."""

import zipfile
import zlib

import numpy as np
import pytest

from objecttwin.formats.frozen.files import read_arrays, write_arrays

RANDOM = np.random.default_rng(0)
ARRAYS = {
    "values": RANDOM.integers(0, 40, (480, 640)).astype(np.uint16),
    "support_é 1.5": RANDOM.integers(0, 256, 70_000).astype(np.uint8),
    "by_column": np.asfortranarray(RANDOM.normal(size=(9, 3))),
    "strided": np.arange(60, dtype=np.int32).reshape(20, 3)[::2],
    "empty": np.empty((0, 3)),
}


def assert_same(found):
    assert list(found) == list(ARRAYS)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def write_with_zlib(path, **arrays):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def test_numpy_reads_what_we_write(tmp_path):
    write_arrays(path := tmp_path / "arrays.npz", **ARRAYS)
    assert_same(dict(np.load(path)))
    assert path.stat().st_size < 0.7 * sum(array.nbytes for array in ARRAYS.values())


@pytest.mark.parametrize("write", [write_arrays, write_with_zlib, np.savez, np.savez_compressed])
def test_we_read_what_any_writer_wrote(tmp_path, write):
    write(path := tmp_path / "arrays.npz", **ARRAYS)
    assert_same(read_arrays(path.read_bytes()))


def test_the_container_is_the_one_that_zipfile_writes(tmp_path, monkeypatch):
    def with_zlib(data, level):
        return zlib.compress(data, level, wbits=-15)

    monkeypatch.setattr("deflate.deflate_compress", with_zlib)
    write_arrays(ours := tmp_path / "ours.npz", **ARRAYS)
    write_with_zlib(theirs := tmp_path / "theirs.npz", **ARRAYS)
    assert ours.read_bytes() == theirs.read_bytes()
