"""ScanNet++: its three depth codings, two kinds of pose, labels and anonymization."""

import json
import shutil
import zlib

import numpy as np
import pytest
from support import layouts_phones as phones
from support import layouts_room as room
from support.checking import check, write_study
from support.layouts import as_domain, open_only
from support.layouts_files import lines, put

from objecttwin.base.errors import InputError
from objecttwin.captures import FORMATS, list_scenes
from objecttwin.captures.files import inflating
from objecttwin.captures.formats.scannetpp.depth import open_depth
from objecttwin.captures.labels import NoInstances
from objecttwin.captures.scenes import Scenes
from objecttwin.formats.settings import Protocol
from objecttwin.protocol.freeze import Freezer

CODINGS = ["lz4", "deflate", "stream"]
JAR = room.LABELS.index("jar")


@pytest.fixture
def copied(written, tmp_path):
    """A scene to change, and its domain."""
    root = shutil.copytree(written("scannetpp")["root"], tmp_path / "download")
    return root / "data" / phones.SCANNETPP_SCENE, written("scannetpp") | {"root": root}


def put_depth(path, coding, count=room.FRAMES):
    return put(path, b"".join(phones.depth_bin(map(phones.depth_m, range(count)), coding)))


@pytest.mark.parametrize("coding", CODINGS)
def test_each_coding_gives_any_frame_in_any_order(tmp_path, monkeypatch, coding):
    monkeypatch.setattr(inflating, "_MARK_EVERY", 300_000)
    depth = open_depth(put_depth(tmp_path / "depth.bin", coding), 99)
    assert len(depth) == room.FRAMES
    for frame in (11, 0, 7, 6, 8, 7):
        np.testing.assert_allclose(depth.read(frame).metres(), phones.depth_m(frame), atol=5.01e-4)


def test_a_single_stream_is_read_from_a_bookmark(tmp_path, monkeypatch):
    monkeypatch.setattr(inflating, "_MARK_EVERY", 300_000)
    path = put_depth(tmp_path / "depth.bin", "stream")
    depth, content = open_depth(path, 99), path.read_bytes()
    path.write_bytes(bytes(len(content) // 2) + content[len(content) // 2 :])
    np.testing.assert_allclose(depth.read(11).metres(), phones.depth_m(11), atol=1e-6)


@pytest.mark.parametrize("coding", CODINGS)
def test_depth_that_is_cut_short_is_named(tmp_path, coding):
    path = put_depth(tmp_path / "depth.bin", coding, 3)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"depth\.bin: damaged or cut short, as .*frame 2"):
        open_depth(path, 99)


@pytest.mark.parametrize("coding", CODINGS[:2])
def test_a_record_of_another_size_is_refused(tmp_path, coding):
    parts = phones.depth_bin([phones.depth_m(0), phones.depth_m(1)[:-1]], coding)
    with pytest.raises(InputError, match="frame 1 does not decode"):
        open_depth(put(tmp_path / "depth.bin", b"".join(parts)), 99).read(1)


def test_a_stream_far_longer_than_its_video_is_not_inflated_to_its_end(tmp_path):
    path = put(tmp_path / "depth.bin", zlib.compress(bytes(9_000_000), 1, wbits=-15))
    with pytest.raises(InputError, match="holds over 5 frames"):
        open_depth(path, 5)


def test_files_may_differ_by_a_frame_and_no_more(copied):
    scene, domain = copied
    put_depth(scene / "iphone/depth.bin", "lz4", 11)
    capture = open_only(domain)
    assert capture.frames[-1].id == 10 and "depth.bin has 11 frames" in capture.notes[-1]
    put_depth(scene / "iphone/depth.bin", "lz4", 9)
    with pytest.raises(InputError, match=r"depth\.bin: has 9 frames, but .* has 12"):
        open_only(domain)
    assert open_only(domain, skip_unpaired=True).frames[-1].id == 8


def test_colmaps_poses_come_first_and_the_phones_stand_in(copied):
    scene, domain = copied
    true = np.linalg.inv(room.world_from_camera(0))
    drifted = open_only(domain, cameras="aligned").frames[0].camera_from_world
    assert np.linalg.inv(drifted)[0, 3] - room.world_from_camera(0)[0, 3] == pytest.approx(0.3)
    np.testing.assert_allclose(open_only(domain).frames[0].camera_from_world, true, atol=1e-6)
    shutil.rmtree(scene / "iphone/colmap")
    capture = open_only(domain)
    np.testing.assert_array_equal(capture.frames[0].camera_from_world, drifted)
    assert [frame.id for frame in capture.frames] == room.TRACKED
    assert "the phone's own poses are used" in capture.notes[0]
    with pytest.raises(InputError, match="`cameras: aligned`"):
        open_only(domain, cameras="colmap")


def test_a_camera_for_a_slightly_smaller_image_is_refused(copied):
    """Taken for the video's, its focal length would be 5% short."""
    scene, domain = copied
    poses, shape = {0: room.world_from_camera(0)}, (228, 304)
    phones.put_colmap(scene / "iphone/colmap", poses, room.color_intrinsics(shape), shape)
    with pytest.raises(InputError, match=r"cameras\.txt: is for 304 x 228 .* is 320 x 240"):
        open_only(domain)


def test_check_offers_the_other_poses_where_these_do_not_fit(written, tmp_path):
    study = {"domains": {"d": written("scannetpp") | {"cameras": "aligned"}}}
    result = check(write_study(tmp_path / "study.yaml", study))
    assert result.exit_code == 1 and "set `cameras` to `colmap`" in result.stdout


def test_colmaps_lens_is_taken_out_of_the_depth_and_the_anonymized_pixels(copied):
    scene, domain = copied
    pose, lens, k1 = room.world_from_camera(0), room.color_intrinsics(phones.VIDEO_SHAPE), 0.06
    phones.put_colmap(scene / "iphone/colmap", {0: pose}, lens, phones.VIDEO_SHAPE, (k1, 0, 0, 0))
    rows, columns = np.indices(phones.DEPTH_SHAPE)
    rays = bent = np.dstack([columns - 127.5, rows - 95.5]) / 128
    for _ in range(30):
        rays = bent / (1 + k1 * (rays**2).sum(axis=2, keepdims=True))
    depth_m = room.cast_rays(pose, np.dstack([rays, np.ones(rows.shape)]))[0]
    put(scene / "iphone/depth.bin", b"".join(phones.depth_bin([depth_m] * room.FRAMES, "lz4")))
    phones.put_masks(scene, [np.indices(phones.VIDEO_SHAPE)[1] >= 40] * room.FRAMES)
    (frame,) = open_only(domain).frames
    found_m, ignored = frame.read_depth().metres(), frame.read_ignored()
    assert np.quantile(np.abs(found_m - phones.depth_m(0))[found_m > 0], 0.97) < 0.002
    # Column 32 is the margin's, and 32.5 is where the lens shows column 35.3.
    assert np.flatnonzero(ignored[96, :128]).max() == 35 and not found_m[ignored].any()


def test_the_makers_marks_and_structure_are_left_out(copied):
    scene, domain = copied
    path = scene / "scans/segments_anno.json"
    content = json.loads(path.read_text())
    for group, label in zip(content["segGroups"], ["SPLIT", "shower wall", "REMOVE"], strict=False):
        group["label"] = label
    put(path, content)
    kept = [one.label for one in open_only(domain).read_scan().instances if not one.left_out]
    assert kept == ["bench", "chair"]
    path.unlink()
    with pytest.raises(NoInstances, match=r"segments_anno\.json"):
        open_only(domain)


def test_a_split_file_names_the_scenes(copied):
    scene, domain = copied
    (scene.parent / "ffffffffff").mkdir()
    assert len(Scenes("d", as_domain(domain), scene / "results").used) == 2
    split = as_domain(domain, scenes=domain["root"] / "splits/nvs_sem_val.txt")
    assert Scenes("d", split, scene / "results").used == [scene.name]


def test_anonymized_vertices_are_in_no_scan_and_keep_their_numbers(copied):
    scene, domain = copied
    whole, path = room.surface(), scene / "scans/mesh_aligned_0.05_mask.txt"
    put(path, lines(np.argwhere((whole.vertex_ids == JAR) & (whole.vertices[:, 2] > 0.6)), "%d"))
    for skips, top_m in ((True, 0.57), (False, 0.75)):
        scan = open_only(domain, skip_anonymized=skips).read_scan()
        (jar,) = (one for one in scan.instances if one.label == "jar")
        assert jar.mesh.vertices[:, 2].max() == pytest.approx(top_m)
        assert len(scan.scene_mesh.vertices) == len(whole.vertices)
    put(path, f"{len(whole.vertices)}\n")
    with pytest.raises(InputError, match=r"_mask\.txt: is not a list of the mesh's"):
        open_only(domain).read_scan()


@pytest.mark.parametrize("origin", ["sensor", "rendered"])
def test_anonymized_pixels_count_in_no_view_and_no_crop(copied, origin):
    scene, domain = copied
    painted = []
    for frame in range(room.FRAMES):
        is_jar = room.sight(frame, phones.VIDEO_SHAPE)[1] == JAR
        rows = np.indices(is_jar.shape)[0]
        painted.append(is_jar & (rows < np.median(rows[is_jar])))
    phones.put_masks(scene, ~np.array(painted))
    images = np.where(np.array(painted)[..., None], np.uint8([255, 0, 255]), phones.colors())
    phones.write_video(scene / "iphone/rgb.mkv", images)
    if origin == "rendered":
        (scene / "iphone/depth.bin").unlink()
    capture = open_only(domain, depth_origin=origin)
    scan = capture.read_scan()
    jar = [one for one in scan.instances if one.label == "jar"]
    (frozen,) = Freezer.of(capture.frames[::4], scan.up, 0.05, Protocol()).freeze(jar)
    for view in frozen.instance.views:
        rows, columns = (at * view.support.shape[0] // 240 for at in painted[view.frame].nonzero())
        assert view.support.any() and not view.depth.values[rows, columns].any()
    shown = frozen.crop.cutout[frozen.crop.cutout[..., 3] > 0]
    assert len(shown) and not ((shown[:, 0] > 150) & (shown[:, 2] > 220)).any()
    assert frozen.crop.provenance["hidden_share"] > 0.45 and not frozen.crop.provenance["accepted"]


def test_absent_masks_are_not_passed_over_unasked(copied):
    scene, domain = copied
    (scene / "iphone/rgb_mask.mkv").unlink()
    with pytest.raises(InputError, match=r"rgb_mask\.mkv.*`skip_anonymized: false`"):
        open_only(domain)
    assert open_only(domain, skip_anonymized=False).frames[0].read_ignored is None


def test_it_is_recognized_from_any_of_its_folders(copied):
    scene, domain = copied
    for folder in (domain["root"], scene.parent, scene, scene / "iphone"):
        root = FORMATS["scannetpp"].recognize(folder).keys["root"]
        assert list_scenes(as_domain(domain, root=root)) == [scene.name]
