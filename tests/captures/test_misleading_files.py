"""Files that decode without complaint, but do not hold what they seem to."""

import io
import json
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support import layouts_room as room
from support.layouts import LAYOUTS, as_domain, open_only

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import read_intrinsics
from objecttwin.captures.files.images import image_shape, read_color, read_depth

NOISE = np.random.default_rng(0).integers(1, 255, (48, 64, 3), np.uint8)
DEPTH = NOISE[..., 0].astype(np.uint16) * 20


def saved(pixels, kind):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


@pytest.mark.parametrize(
    "name", ["a.png", "a.pgm", "a.tif", "uint16.npy", "int32.npy", "float32.npy"]
)
def test_65535_is_a_hole(tmp_path, name):
    path, stored = tmp_path / name, np.array([[0, 1500], [65534, 65535]], np.uint16)
    if path.suffix == ".npy":
        np.save(path, stored.astype(path.stem))
    else:
        Image.fromarray(stored).save(path)
    assert read_depth(path, 1000).values.tolist() == [[0, 1500], [65534, 0]]


@pytest.mark.parametrize("layout", ["scannet_sens", "polycam"])
def test_65535_is_a_hole_in_each_format(tmp_path, monkeypatch, layout):
    as_zero = open_only(LAYOUTS[layout](tmp_path / "zero")).frames[0].read_depth()
    stored = room.stored_depth
    monkeypatch.setattr(
        room, "stored_depth", lambda *a: np.where(stored(*a), stored(*a), np.uint16(65535))
    )
    depth = open_only(LAYOUTS[layout](tmp_path / "most")).frames[0].read_depth()
    assert depth.had_holes_as_65535 and np.array_equal(depth.values, as_zero.values)


@pytest.mark.parametrize("share", [0.3, 0.9, 0.99])
@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize(("pixels", "kind"), [(DEPTH, "PNG"), (NOISE, "PNG"), (NOISE, "JPEG")])
def test_an_interrupted_copy_is_refused(tmp_path, pixels, kind, is_padded, share):
    content, path = saved(pixels, kind), tmp_path / "7.img"
    path.write_bytes(content[: int(share * len(content))].ljust(len(content) * is_padded, b"\0"))
    with pytest.raises(InputError, match=r"7\.img: damaged or cut short"):
        read_depth(path, 1000) if pixels is DEPTH else read_color(path)


def test_a_png_that_was_closed_before_its_last_row_is_refused(tmp_path):
    content = bytearray(saved(DEPTH[:40], "PNG"))
    content[20:24] = struct.pack(">I", 48)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "7.png").write_bytes(content)
    with pytest.raises(InputError, match=r"7\.png: damaged or cut short"):
        read_depth(tmp_path / "7.png", 1000)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_black_rows_and_padding_after_the_end_are_sound(tmp_path, kind):
    (tmp_path / "a").write_bytes(saved(NOISE * 0, kind) + bytes(500))
    assert not read_color(tmp_path / "a").any()


def npz():
    file = io.BytesIO()
    np.savez(file, depth=DEPTH)
    return file.getvalue()


def half_float_tiff():
    tag = struct.pack("<HHI", 258, 3, 1)
    content = saved(DEPTH.astype(np.float32), "TIFF")
    return content.replace(tag + struct.pack("<H", 32), tag + struct.pack("<H", 16))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("0.png", b"v/1\x01\x02\0\0\0channels", "is an OpenEXR image. Convert it"),
        ("0.pfm", b"PF\n1 1\n-1.0\n" + bytes(12), "is a PFM image. Convert it"),
        ("0.npy", npz(), r"is a NumPy \.npz archive. Convert it"),
        ("0.tif", half_float_tiff(), "is a TIFF of a kind that is not read .1 x 16 bits"),
        ("0.mp4", b"\0\0\0\x18ftypmp42", "is a video. Extract its frames"),
        ("0.png", b"version https://git-lfs.github.com/spec/v1\n", "Run `git lfs pull`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_of_another_kind_is_named(tmp_path, name, content, words):
    (path := tmp_path / name).write_bytes(content)
    for read in (image_shape, lambda path: read_depth(path, 1)):
        with pytest.raises(InputError, match=words):
            read(path)


def test_a_camera_that_is_not_text_is_named(tmp_path):
    np.save(tmp_path / "K.npy", np.eye(3))
    with pytest.raises(InputError, match=r"is a NumPy \.npy array. Save its content as plain text"):
        read_intrinsics(tmp_path / "K.npy")


@pytest.mark.parametrize("layout", ["frames", "bop", "replica_vmap"])
def test_a_zipped_capture_is_to_be_unpacked(tmp_path, layout):
    domain = LAYOUTS[layout](tmp_path)
    root = as_domain(domain).root
    archive = shutil.make_archive(root, "zip", root)
    with pytest.raises(InputError, match="Unpack it"):
        captures.list_scenes(as_domain(domain, root=archive))
    shutil.rmtree(root)
    with pytest.raises(InputError, match=r"unpack .*\.zip"):
        open_only(domain)
    root.mkdir()
    shutil.move(archive, root / "scene.zip")
    with pytest.raises(InputError, match=r"unpack .*scene\.zip"):
        open_only(domain)


@pytest.mark.parametrize("form", ["members", "all", "signs"])
def test_point_ids_are_not_taken_for_a_text_mask(tmp_path, form):
    domain = LAYOUTS["mask3d"](tmp_path)
    for path in tmp_path.rglob("pred_mask/*"):
        mask = np.loadtxt(path) != 0
        forms = {"members": np.flatnonzero(mask), "all": mask * np.arange(len(mask))}
        np.savetxt(path, forms.get(form, 2 * mask - 1), "%d")
    with pytest.raises(InputError, match="holds ids of points"):
        open_only(domain).read_scan()


def test_an_array_holds_masks_of_any_one_value_but_no_ids(tmp_path):
    domain = LAYOUTS["mask_array"](tmp_path)
    (path,) = tmp_path.rglob("predicted/*.npy")
    masks = np.load(path) != 0

    def sizes(array):
        np.save(path, array)
        return [len(one.mesh.faces) for one in open_only(domain).read_scan().instances]

    assert sizes(masks * 255) == sizes(masks)
    with pytest.raises(InputError, match="holds ids of points"):
        sizes(masks * np.arange(masks.size).reshape(masks.shape))


@pytest.mark.parametrize(
    ("tilt_deg", "keys", "up_deg"),
    [(8.7, {}, 8.7), (3.1, {}, 3.1), (2.9, {}, 0), (8.7, {"up": "z"}, 0)],
)
def test_replica_takes_up_from_a_tilted_gravity(tmp_path, tilt_deg, keys, up_deg):
    domain = LAYOUTS["replica_vmap"](tmp_path)
    (info,) = tmp_path.rglob("info_semantic.json")
    gravity = [0, -np.sin(np.radians(tilt_deg)), -np.cos(np.radians(tilt_deg))]
    info.write_text(json.dumps(json.loads(info.read_text()) | {"gravity_dir": gravity}))
    capture = open_only(as_domain(domain, **keys).model_dump(mode="json"))  # as a job gets it
    up = [0, np.sin(np.radians(up_deg)), np.cos(np.radians(up_deg))]
    assert capture.read_scan().up == pytest.approx(up)
    assert any("gravity_dir" in note for note in capture.notes) == bool(up_deg)
