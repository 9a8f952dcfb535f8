"""Every reader gives the same room, and declares all that it reads."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from support import layouts_room as room
from support.layouts import LAYOUTS, Y_UP_FROM_Z_UP, as_domain, open_only

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.geometry.camera import resize_intrinsics

every_layout = pytest.mark.parametrize("name", LAYOUTS)


def world_from_room(name):
    return Y_UP_FROM_Z_UP if name in ("polycam", "stray") else np.eye(4)


@every_layout
def test_frames_are_the_rooms(written, name):
    frames = open_only(written(name)).frames
    assert [frame.id for frame in frames] == sorted({frame.id for frame in frames})
    for frame, number in zip(frames, room.TRACKED, strict=True):
        pose = world_from_room(name) @ room.world_from_camera(number)
        np.testing.assert_allclose(frame.camera_from_world @ pose, np.eye(4), atol=2e-5)
        depth_m = frame.read_depth().metres()
        size = depth_m.shape
        np.testing.assert_allclose(frame.intrinsics, room.color_intrinsics(size), atol=1e-6)
        np.testing.assert_allclose(depth_m, room.depth_m(number, size), atol=5.01e-4)
        photograph = frame.read_color()
        shape = photograph.shape[:2]
        assert np.abs(photograph - room.color(number, shape).astype(int)).mean() < 2
        intrinsics = frame.color_intrinsics
        if intrinsics is None:
            intrinsics = resize_intrinsics(frame.intrinsics, size, shape)
        np.testing.assert_allclose(intrinsics, room.color_intrinsics(shape), atol=1e-3)


@every_layout
def test_instances_are_the_rooms(written, name):
    scan = open_only(written(name)).read_scan()
    np.testing.assert_allclose(scan.up, world_from_room(name)[:3, 2])
    unnamed = {"bop": "obj_{:06d}", "mask_array": "{}"}.get(name)
    labels = {unnamed.format(room.LABELS.index(x)) if unnamed else x: x for x in room.OBJECTS}
    kept = [i for i in scan.instances if not i.left_out and i.label not in ("floor", "wall")]
    assert sorted(instance.label for instance in kept) == sorted(labels)
    for instance in kept:
        piece = room.surface(labels[instance.label])
        expected = room.moved(world_from_room(name), piece.vertices)[piece.triangles]
        np.testing.assert_allclose(instance.mesh.vertices[instance.mesh.faces], expected, atol=1e-6)
    if name != "bop" and "objects" not in written(name):
        assert len(scan.scene_mesh.faces) == len(room.surface().triangles)


def everything(capture):
    """All that a capture gives, as something comparable."""
    scan = capture.read_scan()
    arrays = [scan.up, *(i.mesh.vertices[i.mesh.faces] for i in scan.instances)]
    for frame in capture.frames:
        arrays += [frame.camera_from_world, frame.intrinsics]
        arrays += [frame.read_depth().metres(), frame.read_color()]
    return [array.tobytes() for array in arrays], [(i.id, i.label) for i in scan.instances]


@every_layout
def test_nothing_is_read_that_is_not_declared_and_watched(tmp_path, name):
    domain = as_domain(LAYOUTS[name](tmp_path))
    (scene,) = captures.list_scenes(domain)
    capture = captures.open_capture(domain, scene)
    before = everything(capture)
    declared = [*capture.sources, *(s for frame in capture.frames for s in frame.sources)]
    watched = captures.watched_paths(domain, scene)
    for path in {source.path for source in declared}:
        assert path.is_file() and any(path.is_relative_to(place) for place in watched)
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        spoiled = bytearray(b"\xff" * len(content))
        for source in (source for source in declared if source.path == path):
            span = slice(source.offset, source.size and source.offset + source.size)
            spoiled[span] = content[span]
        path.write_bytes(spoiled)
    again = captures.open_capture(domain, scene)
    assert everything(again) == before
    assert again.sources == capture.sources


@pytest.mark.parametrize("name", ["frames", "bop", "mask3d", "replica_vmap", "polycam"])
def test_an_emptied_scene_is_watched_and_fails_by_name(tmp_path, name):
    domain = as_domain(LAYOUTS[name](tmp_path))
    (scene,) = captures.list_scenes(domain)
    folder = captures.reader_of(domain, scene).folder
    shutil.rmtree(folder)
    folder.mkdir()
    assert not any(
        p.is_relative_to(folder) and p.exists() for p in captures.watched_paths(domain, scene)
    )
    with pytest.raises(InputError) as error:
        captures.open_capture(domain, scene)
    assert scene in str(error.value)


@pytest.mark.parametrize("name", ["frames", "bop", "scannet_sens", "replica_vmap", "polycam"])
def test_a_wrong_root_is_named(written, tmp_path, name):
    for root in (tmp_path / "absent", tmp_path):
        changes = {"root": root} | ({"frames_root": root} if "replica" in name else {})
        with pytest.raises(InputError, match=r"`(frames_)?root`") as error:
            captures.list_scenes(as_domain(written(name), **changes))
        assert str(root) in str(error.value)


@pytest.mark.parametrize(
    ("name", "same", "other"),
    [
        ("bop", "7", "70"),
        ("replica_vmap", "Room0", "room_1"),
        ("frames", "room [1] e\u0301", "room"),
    ],
)
def test_spellings_of_a_scene(written, name, same, other):
    domain = as_domain(written(name))
    keys = [
        captures.reader_of(domain, x).scene_key(x)
        for x in (*captures.list_scenes(domain), same, other)
    ]
    assert keys[0] == keys[1] != keys[2]


def test_listing_imports_nothing_heavy(written):
    names = [name for name in LAYOUTS if find_spec("pycolmap") or "colmap" not in name]
    script = (
        "import sys; from objecttwin import captures\n"
        f"for mapping in {[written(name) for name in names]!r}:\n"
        "    domain = captures.parse_domain(mapping)\n"
        "    captures.watched_paths(domain, *captures.list_scenes(domain))\n"
        "print(*{'PIL', 'numba', 'open3d', 'pandas', 'scipy', 'trimesh'} & sys.modules.keys())"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, "", "")
