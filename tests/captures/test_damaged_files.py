"""Whatever is done to a capture's files, reading ends in a sound result or in `InputError`."""

import io
import json
import struct
import tracemalloc
import zlib
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import layouts_room as room
from support.layouts import LAYOUTS, open_only
from support.layouts_files import encoded, pgm, put, put_array, put_image, sens

from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import read_depth
from objecttwin.captures.formats.scannet.sens import read_sens

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
WORDS = [
    b"",
    b" ",
    b"\n",
    b",",
    b"-",
    b"0",
    b"nan",
    b"1e308",
    b"1e-320",
    b"9" * 30,
    b"\0",
    b"\xff" * 8,
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(WORDS) | st.binary(max_size=8)),
    min_size=1,
    max_size=3,
)
VALUES = st.sampled_from(
    [None, True, "", "x", -1, 0, 0.5, 10**30, 1e308, 1e-320, float("nan"), [], [[1]], [0] * 9, {}]
)


def edited(content, edits, within=None):
    for share, removed, inserted in edits:
        at = int(share * min(len(content), within or len(content)))
        content = content[:at] + inserted + content[at + removed :]
    return content


def read_all(domain):
    with suppress(InputError):
        capture = open_only(domain)
        for frame in capture.frames:
            assert (
                np.isfinite(frame.camera_from_world).all() and np.isfinite(frame.intrinsics).all()
            )
        assert np.isfinite(capture.frames[0].read_depth().metres()).all()
        capture.frames[0].read_color()
        meshes = [instance.mesh for instance in capture.read_scan().instances]
        assert all(np.isfinite(mesh.vertices).all() for mesh in meshes)
        assert any(len(mesh.faces) for mesh in meshes)


def one_file(tmp_path, layout, pattern):
    domain = LAYOUTS[layout](tmp_path)
    return domain, min(path for path in tmp_path.rglob(pattern) if path.name[0] != ".")


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("frames", "poses/0.txt"),
        ("frames", "intrinsics.txt"),
        ("frames_trajectory", "trajectory.csv"),
        ("frames_log", "trajectory.log"),
        ("frames_tum", "groundtruth.txt"),
        ("scannet_sens", "*.sens"),
        ("scannet_cpp", "_info.txt"),
        ("mask3d", "predicted/*.txt"),
        ("mask3d", "*_0.txt"),
        ("mask_array", "*.npy"),
        ("scannet_boxes", "*.obj"),
    ],
)
def test_edited_bytes(tmp_path, layout, pattern):
    domain, path = one_file(tmp_path, layout, pattern)
    content = path.read_bytes()

    @given(EDITS)
    def check(edits):
        path.write_bytes(edited(content, edits, within=500))
        read_all(domain)

    check()


@pytest.mark.parametrize(
    ("layout", "pattern"),
    [
        ("bop", "scene_camera.json"),
        ("bop", "scene_gt.json"),
        ("scannet_sens", "*0.segs.json"),
        ("scannet_sens", "*01.aggregation.json"),
        ("replica_nice_slam", "cam_params.json"),
        ("replica_vmap", "info_semantic.json"),
        ("polycam", "corrected_cameras/*.json"),
        ("polycam", "mesh_info.json"),
    ],
)
def test_edited_json(tmp_path, layout, pattern):
    domain, path = one_file(tmp_path, layout, pattern)
    text = path.read_text()

    @settings(max_examples=settings().max_examples // 2)
    @given(st.lists(st.integers(0, 20), min_size=1, max_size=5), VALUES)
    def check(route, value):
        document = node = [json.loads(text)]
        parent, key = node, 0
        for step in route:
            if not (isinstance(node := parent[key], dict | list) and node):
                break
            keys = list(node) if isinstance(node, dict) else range(len(node))
            parent, key = node, keys[step % len(keys)]
        parent[key] = value
        put(path, json.dumps(document[0]))
        read_all(domain)

    check()


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm", "a.npy"])
def test_edited_depth_images(tmp_path, name):
    path, values = tmp_path / name, np.arange(12, dtype=np.uint16).reshape(3, 4)
    writers = {".pgm": lambda *_: put(path, pgm(values, 999)), ".npy": put_array}
    content = writers.get(path.suffix, put_image)(path, values).read_bytes()

    @given(EDITS)
    def check(edits):
        with suppress(InputError):
            depth_m = read_depth(put(path, edited(content, edits)), 1000).metres()
            assert depth_m.ndim == 2 and (depth_m >= 0).all() and np.isfinite(depth_m).all()

    check()


@contextmanager
def refused_cheaply(reason):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=reason):
            yield
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def small_sens(**options):
    record = np.eye(4), room.color(0), room.stored_depth(0)
    return sens([record] * 2, room.INTRINSICS, room.INTRINSICS, **options)


NAME_BYTES = 28


@pytest.mark.parametrize(
    ("offset", "form", "value", "reason"),
    [
        (0, "<I", 3, "version 4"),
        (4, "<Q", 2**63, "version 4"),
        (272 + NAME_BYTES, "<i", 2, "depth codec 2"),
        (284 + NAME_BYTES, "<I", 2**31, "pixels"),
        (292 + NAME_BYTES, "<f", 0, "depth shift"),
        (296 + NAME_BYTES, "<Q", 2**60, "frames"),
        (296 + NAME_BYTES, "<Q", 900_000, "cut short"),
        (304 + NAME_BYTES + 88, "<Q", 2**64 - 1, "frame 0 of 2"),
    ],
)
def test_a_lying_sens_header(tmp_path, offset, form, value, reason):
    content = bytearray(small_sens())
    struct.pack_into(form, content, offset, value)
    path = put(tmp_path / "a.sens", bytes(content))
    with refused_cheaply(rf"a\.sens: .*{reason}"):
        read_sens(path)


@pytest.mark.parametrize("size", [0, 100, 340, 5000, -300])
def test_a_truncated_sens(tmp_path, size):
    path = put(tmp_path / "a.sens", small_sens()[:size])
    with refused_cheaply(r"a\.sens: damaged or cut short"):
        read_sens(path)


def test_a_zlib_bomb_in_a_sens(tmp_path):
    path = put(tmp_path / "a.sens", small_sens(depth_bytes=zlib.compress(bytes(50_000_000), 1)))
    with refused_cheaply(r"a\.sens: .*is no 160 x 120 image"):
        read_sens(path).frames[0].read_depth()


def test_lying_image_headers(tmp_path):
    png = bytearray(encoded(np.zeros((4, 4), np.uint16), "PNG"))
    struct.pack_into(">II", png, 16, 9000, 9000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    array = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": (7000, 7000)}
    np.lib.format.write_array_header_1_0(array, header)
    for name, content, reason in [
        ("a.png", bytes(png), "9000 x 9000 pixels"),
        ("a.pgm", b"P5\n900000 900000\n65535\n", "exceeds limit"),
        ("a.npy", array.getvalue() + bytes(64), "not a whole"),
    ]:
        with refused_cheaply(rf"{name}: .*{reason}"):
            read_depth(put(tmp_path / name, content), 1000)
