"""What is particular to ScanNet, Replica and Polycam."""

import json
import shutil

import numpy as np
import pytest
from ruamel.yaml import YAML
from support import layouts_room as room
from support.layouts import as_domain, open_only, polycam
from support.layouts_datasets import SCANNET_SCENE, replica, scannet
from support.layouts_files import put, put_image, sens

from objecttwin import captures
from objecttwin.base.errors import InputError
from objecttwin.captures.formats.scannet.sens import read_sens
from objecttwin.captures.labels import face_ids
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.freeze import take_inventory

SCAN = f"scans/{SCANNET_SCENE}/{SCANNET_SCENE}"


def test_rescans_share_a_group(written):
    groups = [
        captures.FORMATS["scannet"].reader.scene_group(x)
        for x in ("scene0000_00", "scene0000_01", "lab_01")
    ]
    assert groups == ["scene0000", "scene0000", "lab_01"]


@pytest.mark.parametrize("below", ["..", SCANNET_SCENE])
def test_root_may_be_the_download_or_one_scene(written, below):
    mapping = written("scannet_25k")
    frames = open_only(mapping, root=f"{mapping['root']}/{below}").frames
    assert [frame.id for frame in frames] == [100 * frame for frame in room.TRACKED]


def test_resolutions_never_mix(tmp_path):
    domain = scannet(tmp_path)
    decimated, full = (open_only(domain, resolution=x).read_scan() for x in ("decimated", "full"))
    assert [instance.id for instance in full.instances] == ["0", "1", "2", "3", "4"]
    for one, other in zip(decimated.instances, full.instances, strict=True):
        assert np.array_equal(one.mesh.vertices, other.mesh.vertices[::-1])
    put(tmp_path / f"{SCAN}_vh_clean.segs.json", {"segIndices": [1000] * 9})
    with pytest.raises(InputError, match=r"segs\.json: segments 9 vertices"):
        open_only(domain, resolution="full").read_scan()
    (tmp_path / f"{SCAN}_vh_clean_2.ply").unlink()
    with pytest.raises(InputError, match=r"_vh_clean_2\.ply.*`resolution`"):
        open_only(domain)


def test_the_later_group_wins_and_kinds_of_wall_are_structure(tmp_path):
    domain = scannet(tmp_path)
    groups = [
        {"objectId": 0, "segments": [1070, 1071, 1140, 1141], "label": "shower walls"},
        {"objectId": 1, "segments": [1140, 1141], "label": "wall clock"},
    ]
    put(tmp_path / f"{SCAN}.aggregation.json", {"segGroups": groups})
    wall, clock = open_only(domain).read_scan().instances
    assert (wall.left_out, clock.left_out) == ("structure", None)
    assert np.array_equal(wall.mesh.vertices, room.surface("wall").vertices)


@pytest.mark.parametrize(
    ("write", "file", "key", "entry"),
    [
        (
            scannet,
            "*01.aggregation.json",
            "segGroups",
            {"objectId": 99, "segments": [5], "label": "pen"},
        ),
        (replica, "info_semantic.json", "objects", {"id": 99, "class_id": 5, "class_name": "pen"}),
    ],
)
def test_an_object_with_no_triangle_is_listed_with_that_reason(tmp_path, write, file, key, entry):
    domain = write(tmp_path)
    (path,) = tmp_path.rglob(file)
    put(path, {key: [*json.loads(path.read_text())[key], entry]})
    inventory = take_inventory(open_only(domain).read_scan().instances, None, None, Protocol())
    pens = [(one.id, one.left_out) for one in inventory if one.label == "pen"]
    assert pens == [("99", "its scan has no area")]


def test_a_triangle_takes_the_id_of_two_corners():
    mesh = Mesh(np.zeros((5, 3)), [[0, 1, 2], [2, 0, 1], [0, 2, 1], [0, 2, 3], [0, 4, 4]])
    assert face_ids(mesh, np.array([5, 5, 7, 9, -1])).tolist() == [5, 5, 5, -1, -1]


def test_a_resized_export_gets_resized_intrinsics(tmp_path):
    domain, scene = scannet(tmp_path, "python"), tmp_path / "scans" / SCANNET_SCENE
    put(scene / "intrinsic/intrinsic_depth.txt", "320 0 318 0\n0 320 238 0\n0 0 1 0\n0 0 0 1")
    # Pixel u of the export is pixel 4u of the recording, and 4 x 79.5 is 318.
    np.testing.assert_allclose(open_only(domain).frames[0].intrinsics, room.INTRINSICS)
    put(scene / "intrinsic/intrinsic_depth.txt", "320 0 2000\n0 320 238\n0 0 1")
    with pytest.raises(InputError, match=r"0\.png: is 160 x 120.*centred on \(2000, 238\)"):
        open_only(domain)


@pytest.mark.parametrize("codecs", [(0, 0), (1, 1)])
def test_lossless_sens_codecs(tmp_path, codecs):
    record = room.world_from_camera(0), room.color(0), room.stored_depth(0)
    path = put(tmp_path / "a.sens", sens([record], room.INTRINSICS, room.INTRINSICS, codecs))
    (frame,) = read_sens(path).frames
    assert np.array_equal(frame.read_color(), record[1])
    assert np.array_equal(frame.read_depth().values, record[2])


def test_replicas_scenes_and_unclassed_objects(tmp_path):
    domain = replica(tmp_path)
    reasons = {i.id: i.left_out for i in open_only(domain).read_scan().instances}
    assert reasons == {"0": "Replica gives it no class", **dict.fromkeys(["7", "14", "21", "28"])}
    shutil.copytree(tmp_path / "Replica/room0", tmp_path / "Replica/office3")
    assert captures.list_scenes(as_domain(domain)) == ["office3", "room_0"]
    with pytest.raises(InputError, match=r"office3: no file matches habitat.*official release"):
        captures.open_capture(as_domain(domain), "office3")
    put_image(tmp_path / "Replica/room0/results/depth000000.png", np.ones((60, 80), np.uint16))
    with pytest.raises(InputError, match=r"cam_params\.json: is for 160 x 120"):
        captures.open_capture(as_domain(domain), "room_0")


def test_polycam_uses_one_set_of_cameras(tmp_path):
    domain = polycam(tmp_path)
    corrected = open_only(domain)
    assert "1 of 12 depth images have no file in corrected_cameras" in corrected.notes[0]
    for path in sorted(tmp_path.rglob("corrected_cameras/*"))[2:]:
        path.unlink()
    raw = open_only(domain)
    assert "raw ones are used" in raw.notes[0]
    drifts = [
        np.linalg.inv(frame.camera_from_world)[0, 3] - room.world_from_camera(number)[0, 3]
        for number, frame in enumerate(raw.frames)
    ]
    np.testing.assert_allclose(drifts, [0.3] * room.FRAMES)
    assert len(open_only(domain, cameras="corrected").frames) == 2


def test_polycams_confidence_levels(written):
    def depth(level):
        return open_only(written("polycam"), min_confidence=level).frames[0].read_depth().values

    stored = room.stored_depth(0)
    assert (stored == 0).any() and (stored > 2500).any()
    assert np.array_equal(depth("low"), np.where(stored == 0, 900, stored))
    assert np.array_equal(depth("high"), np.where(stored > 2500, 0, stored))


def test_polycam_says_what_it_lacks(tmp_path):
    domain = polycam(tmp_path)
    with pytest.raises(InputError, match=r"names no objects.*`boxes`"):
        open_only(domain, boxes=None)
    info = next(tmp_path.rglob("mesh_info.json"))
    row_major = np.reshape(json.loads(info.read_text())["alignmentTransform"], (4, 4)).T.ravel()
    put(info, {"alignmentTransform": row_major})
    with pytest.raises(InputError, match=r"mesh_info\.json: not a rigid pose"):
        open_only(domain)


def test_the_published_shape_is_a_valid_study(pytestconfig):
    study = YAML().load(pytestconfig.rootpath / "config" / "replica_scannet.yaml")
    for mapping in study["domains"].values():
        domain = as_domain(mapping)
        assert (
            len(
                {
                    captures.FORMATS[domain.format].reader.scene_group(scene)
                    for scene in domain.scenes
                }
            )
            == 5
        )
    assert list(study["generators"]) == ["tripo", "hunyuan"]
