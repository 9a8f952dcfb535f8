import pickle
import shutil

import numpy as np
import pytest
import trimesh
from support.tiny_study import (
    TinyStudy,
    block,
    chair,
    file_bytes,
    furniture,
    posed,
    write_asset,
    write_scene,
)

import objecttwin

pytestmark = pytest.mark.usefixtures("recalling")
BASELINES = {name: {"baseline": name} for name in ("box", "hull", "extrusion")}
MEASURES = ("mask_iou", "coverage", "depth_l1_m")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_rigid_change_of_world_frame_changes_no_score(tmp_path, seed):
    random = np.random.default_rng(seed)
    moved_from_world = trimesh.transformations.random_rotation_matrix(random.random(3))
    moved_from_world[:3, 3] = random.normal(size=3) * 500
    plain, moved = (TinyStudy(tmp_path / name, ["a"]) for name in ("plain", "moved"))
    write_scene(moved.folder / "captures" / "a", furniture(), new_from_world=moved_from_world)
    moved.content["domains"]["room"]["up"] = moved_from_world[:3, 2].tolist()
    for study in (plain, moved):
        study.content["generators"] |= BASELINES
        study.run()
    assert moved.table("frozen_views") == plain.table("frozen_views")
    for ours, theirs in zip(moved.table("instances"), plain.table("instances"), strict=True):
        for measure in MEASURES:
            assert ours[measure] == pytest.approx(theirs[measure], abs=1e-6), ours


def test_assets_never_reach_a_frozen_byte(tiny, tmp_path):
    tiny.run()
    before = file_bytes(tiny.results / "frozen") | file_bytes(tiny.results / "inputs")
    write_asset(tiny.asset("a", "chair_1"), block((1, 2, 3), (0, 0, 0)))
    tiny.asset("b", "crate_1").unlink()
    tiny.results, tiny.recalls = tmp_path / "afresh", False
    tiny.run()
    assert file_bytes(tiny.results / "frozen") | file_bytes(tiny.results / "inputs") == before


@pytest.mark.parametrize("occlusion", ["recorded", "others"])
def test_scoring_in_memory_gives_the_pipelines_numbers_without_the_capture(tiny, occlusion):
    tiny.content["protocol"] = {"occlusion": occlusion}
    tiny.run()
    shutil.rmtree(tiny.folder / "captures")
    scene = pickle.loads(pickle.dumps(objecttwin.open_frozen(str(tiny.results), "room", "b")))
    assert list(scene) == ["chair_1", "crate_1"]
    rows = tiny.table("instances", scene="b", generator="made")
    assert len(rows) == 4
    for row in rows:
        mesh = objecttwin.load_mesh(tiny.asset("b", row["instance"]))
        score = scene[row["instance"]].score(mesh, up="y", endpoint=row["endpoint"])
        assert [getattr(score, name) for name in MEASURES] == [row[name] for name in MEASURES]
        assert score.world_from_asset.ravel().tolist() == row["world_from_asset"]


def test_an_unknown_scene_or_instance_lists_the_known(tiny):
    tiny.run("inventory")
    with pytest.raises(objecttwin.InputError, match="room/a, room/b"):
        objecttwin.open_frozen(tiny.results, "room", "c")
    with pytest.raises(KeyError, match="chair_1"):
        objecttwin.open_frozen(tiny.results, "room", "a")["chair"]


def test_an_altered_frozen_file_is_refused(tiny):
    tiny.run("inventory")
    for path in (tiny.results / "frozen" / "room" / "a" / "depth").iterdir():
        path.write_bytes(path.read_bytes() + b"\0")
    with pytest.raises(objecttwin.InputError, match="altered"):
        objecttwin.open_frozen(tiny.results, "room", "a")["chair_1"]


@pytest.mark.parametrize("frame", ["world", "source_camera"])
def test_a_posed_mesh_is_also_scored_as_given(tiny, frame):
    tiny.run("inventory")
    scene = objecttwin.open_frozen(tiny.results, "room", "a")
    for instance, scan in furniture().items():
        lift_m = 0.2 if instance == "crate_1" else 0
        mesh = posed(scan, at=(0, 0, lift_m))
        if frame == "source_camera":
            mesh.apply_transform(scene[instance].instance.source_view.camera.camera_from_world)
        mesh.export(tiny.asset("a", instance))
    tiny.content["generators"]["made"]["frame"] = frame
    tiny.run()
    rows = tiny.table("instances", scene="a", generator="made")
    iou = {(row["instance"], row["endpoint"]): row["mask_iou"] for row in rows}
    assert iou["chair_1", "as_given"] > 0.995
    assert iou["crate_1", "as_given"] < 0.7
    assert min(iou["chair_1", "anchor"], iou["crate_1", "anchor"]) > 0.995


def chair_row(tiny):
    tiny.run()
    return tiny.table("instances", scene="a", instance="chair_1", endpoint="anchor")[0]


def test_a_mirrored_generator_is_flipped_back(tiny):
    write_asset(tiny.asset("a", "chair_1"), chair().apply_scale([1, -1, 1]))
    assert chair_row(tiny)["mask_iou"] < 0.97
    tiny.content["generators"]["made"]["mirrored"] = True
    row = chair_row(tiny)
    assert row["mask_iou"] > 0.995
    assert np.linalg.det(np.reshape(row["world_from_asset"], (4, 4))) == pytest.approx(-1)


def test_debris_is_flagged_and_removed_only_on_request(tiny):
    floater = block((0.03, 0.03, 0.03), (2, 2, 2))
    write_asset(tiny.asset("a", "chair_1"), trimesh.util.concatenate([chair(), floater]))
    kept = chair_row(tiny)
    assert kept["mask_iou"] < 0.5
    assert "float" in kept["debris"]
    assert "remove_debris" in (tiny.results / "summary.json").read_text()
    tiny.content["generators"]["made"]["remove_debris"] = True
    removed = chair_row(tiny)
    assert removed["mask_iou"] > 0.995
    assert removed["debris"].startswith("removed")
