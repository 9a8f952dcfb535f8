"""Depth as EXR, and as NumPy's archives and stacks."""

import io
import zipfile

import numpy as np
import pytest
from support.layouts import as_domain
from support.layouts_files import put_exr

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.files import exr
from objecttwin.captures.files.images import depth_stack, image_shape, read_depth

DEPTH = (np.arange(40 * 6, dtype=np.float32).reshape(40, 6) + 1) / 64  # exact in half floats
OTHER = DEPTH + 1
STACK = np.stack([DEPTH, OTHER, DEPTH * 2])


def metres(path):
    return read_depth(path, 1).metres()


@pytest.mark.parametrize(
    "channels",
    [
        {"anything": DEPTH},
        {"Y": DEPTH.astype(np.half), "A": OTHER},
        {"R": DEPTH, "G": DEPTH, "B": DEPTH, "A": OTHER},
        {"R": DEPTH, "G": 0 * DEPTH, "B": 0 * DEPTH},
        {"R": OTHER, "G": OTHER, "B": OTHER, "Z": DEPTH},
        {"View.Combined.R": OTHER, "View.Normal.Z": OTHER, "View.Depth.Z": DEPTH},
        {"depth.R": DEPTH, "depth.G": DEPTH, "depth.B": DEPTH, "R": OTHER},
    ],
    ids=" ".join,
)
def test_an_exrs_depth_channel_is_found(tmp_path, channels):
    path = put_exr(tmp_path / "0.EXR", **channels)
    assert image_shape(path) == DEPTH.shape
    np.testing.assert_array_equal(metres(path), DEPTH)


@pytest.mark.parametrize(
    ("channels", "words"),
    [
        ({"R": DEPTH, "G": OTHER, "B": DEPTH}, "R, G, B differ, so it is a colour image"),
        ({"left.Depth.Z": DEPTH, "right.Depth.Z": OTHER}, r"not clear \(left.Depth.Z, right"),
        ({"u": DEPTH, "v": OTHER}, r"not clear \(u, v\)"),
        ({"Z": DEPTH, "header": {"displayWindow": ((0, 0), (9, 49))}}, "cropped"),
    ],
)
def test_an_exr_with_no_one_depth_is_refused(tmp_path, channels, words):
    with pytest.raises(InputError, match=rf"0\.exr: .*{words}"):
        metres(put_exr(tmp_path / "0.exr", **channels))


def test_the_depth_may_be_a_later_part(tmp_path):
    library = pytest.importorskip("OpenEXR", reason="needs the extra `exr`")
    parts = [library.Part({}, {"R": OTHER}, "colour"), library.Part({}, {"Z": DEPTH}, "depth")]
    library.File(parts).write(str(tmp_path / "0.exr"))
    np.testing.assert_array_equal(metres(tmp_path / "0.exr"), DEPTH)


def test_an_exr_is_refused_by_its_header_if_too_large(tmp_path):
    path = put_exr(tmp_path / "0.exr", Z=DEPTH)
    corner, wide = (np.array([0, 0, x, 39], "<i4").tobytes() for x in (5, 1_999_999))
    path.write_bytes(path.read_bytes().replace(corner, wide))
    with pytest.raises(InputError, match="2000000 x 40 pixels"):
        metres(path)


def test_an_absent_extra_is_named_when_scenes_are_listed(written, monkeypatch):
    monkeypatch.setattr(exr, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r'pip install "\.\[exr\]"'):
        captures.list_scenes(as_domain(written("frames"), depth="*.exr"))


def test_a_half_floats_greatest_value_is_the_background(tmp_path):
    stored = np.array([[2, 65504, np.inf]], np.half)
    assert metres(put_exr(tmp_path / "0.exr", Z=stored)).tolist() == [[2, 0, 0]]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archives_depth_is_its_only_array_or_is_named_so(tmp_path, save):
    path = tmp_path / "0.npz"
    for arrays in {"arr_0": DEPTH[None]}, {"conf": OTHER, "Depth": np.asfortranarray(DEPTH)}:
        save(path, **arrays)
        np.testing.assert_array_equal(metres(path), DEPTH)
    save(path, pred=DEPTH, gt=OTHER)
    with pytest.raises(InputError, match=r"0\.npz: .*\(pred, gt\).*name it `depth`"):
        metres(path)


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
@pytest.mark.parametrize("stored", [STACK[..., None], STACK[None], np.asfortranarray(STACK)])
def test_a_stack_is_read_by_the_image(tmp_path, save, stored):
    save(tmp_path / "all", stored)
    (path,) = tmp_path.iterdir()
    stack = depth_stack(path)
    assert (stack.length, image_shape(path)) == (3, DEPTH.shape)
    np.testing.assert_array_equal([stack.read(at) for at in (2, 0, 1)], STACK[[2, 0, 1]])
    with pytest.raises(InputError, match="holds 3 depth images"):
        metres(path)


def test_an_archive_is_refused_by_its_header_if_too_large(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f4", "fortran_order": False, "shape": (90_000, 90_000)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "0.npz", "w") as archive:
        archive.writestr("depth.npy", header.getvalue())
    with pytest.raises(InputError, match="90000 x 90000 pixels"):
        metres(tmp_path / "0.npz")


@pytest.mark.parametrize("kept", [0.05, 0.5, 0.97])
@pytest.mark.parametrize("name", ["0.exr", "0.npz"])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = tmp_path / name
    put_exr(path, Z=DEPTH) if name == "0.exr" else np.savez(path, DEPTH)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"{name}: damaged or cut short"):
        metres(path)
