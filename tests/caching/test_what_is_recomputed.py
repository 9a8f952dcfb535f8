"""Each test makes one change after a full run, and counts what is really computed."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.tiny_study import Y_UP_FROM_Z_UP, chair, file_bytes, write_asset

import objecttwin
from objecttwin.jobs import code

pytestmark = pytest.mark.usefixtures("recalling")
STATISTICS = {"cell room/made", "tables"}


def scores(scene, generator):
    return {f"score room/{scene}/{generator} {instance}" for instance in ("chair_1", "crate_1")}


def rewrite_unnoticeably(path, content):
    before = path.stat()
    assert content != path.read_bytes()
    path.write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_no_change_starts_no_job(done):
    assert done.run().started == []


def test_touching_everything_computes_nothing(done):
    for path in done.folder.rglob("*"):
        os.utime(path)
    run = done.run()
    assert run.started
    assert run.computed == set()


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_copying_or_moving_data_and_results_computes_nothing(done, tmp_path, carry):
    tables = file_bytes(done.results / "tables")
    carry(done.results, tmp_path / "other results")
    carry(done.folder / "captures", tmp_path / "scans")
    carry(done.folder / "assets", tmp_path / "meshes")
    done.results = tmp_path / "other results"
    done.content["domains"]["room"]["root"] = "../scans"
    done.content["generators"]["made"]["assets"] = "../meshes/{scene}/{instance}.glb"
    assert done.run().computed == set()
    assert file_bytes(done.results / "tables") == tables


def test_an_assets_bytes_with_size_and_mtime_kept(done):
    path = done.asset("a", "chair_1")
    rewrite_unnoticeably(path, _nudged(path))
    assert done.run().computed == {"score room/a/made chair_1"} | STATISTICS


def test_an_asset_goes_and_another_appears(done):
    done.asset("a", "chair_1").unlink()
    assert done.run().computed == STATISTICS
    assert done.table("availability", endpoint="anchor")[0]["n_missing"] == 1
    write_asset(done.asset("a", "chair_1"), chair(0.9))
    assert done.run().computed == {"score room/a/made chair_1"} | STATISTICS


def test_a_gltf_buffer_changes_goes_and_comes_back(tiny):
    tiny.content["generators"]["made"]["assets"] = "assets/{scene}/{instance}.gl*"
    tiny.asset("a", "chair_1").unlink()
    files = trimesh.exchange.gltf.export_gltf(
        chair().apply_transform(Y_UP_FROM_Z_UP).scene(), merge_buffers=True
    )
    folder = tiny.folder / "assets" / "a"
    (folder / "chair_1.gltf").write_bytes(files.pop("model.gltf"))
    ((name, buffer),) = files.items()

    def after_the_change():
        assert tiny.run().computed == {"score room/a/made chair_1"} | STATISTICS
        return tiny.table("instances", scene="a", instance="chair_1", endpoint="anchor")[0]

    (folder / name).write_bytes(buffer)
    tiny.run()
    rewrite_unnoticeably(folder / name, _nudged(folder / name))
    assert after_the_change()["mask_iou"] < 0.99
    (folder / name).unlink()
    assert after_the_change()["status"] == "invalid"
    (folder / name).write_bytes(buffer)
    assert tiny.run().computed == set()
    assert tiny.table("availability", endpoint="anchor")[0]["n_visible"] == 4


def _nudged(path):
    """The file with its last coordinate, a float32, moved by a metre."""
    content = path.read_bytes()
    return content[:-4] + (np.frombuffer(content[-4:], "<f4") + 1).tobytes()


def test_a_texture_appears_changes_and_goes(tiny):
    tiny.content["generators"]["made"]["assets"] = "assets/{scene}/{instance}.obj"
    folder = tiny.folder / "assets" / "a"
    (folder / "chair_1.obj").write_text("mtllib paint.mtl\n" + chair().export(file_type="obj"))
    (folder / "paint.mtl").write_text("newmtl paint\nmap_Kd paint.png\n")
    tiny.run()
    for colour in ("red", "blue"):
        Image.new("RGB", (2, 2), colour).save(folder / "paint.png")
        # The scores come out the same, so the statistics are cut off early.
        assert tiny.run().computed == {"score room/a/made chair_1"}
    (folder / "paint.png").unlink()
    run = tiny.run()
    assert "score/room/a/made" in run.started
    assert run.computed == set()


def test_a_depth_frame_refreezes_its_scene_and_goes_no_further_unless_it_matters(done):
    frame = done.table("frozen_views", scene="a", instance="chair_1", role="source")[0]["frame"]
    path = done.folder / "captures" / "a" / "depth" / f"{frame}.png"
    depth_mm = np.array(Image.open(path))
    Image.fromarray(depth_mm).save(path, compress_level=0)
    assert done.run().computed == {"freeze room/a"}
    Image.fromarray(depth_mm + np.uint16(1) * (depth_mm > 0)).save(path)
    computed = done.run().computed
    assert {"freeze room/a", "score room/a/made chair_1"} | STATISTICS <= computed
    assert not any("room/b" in what for what in computed)


def test_a_new_generator_computes_only_its_own_work(done):
    done.content["generators"]["box"] = {"baseline": "box"}
    run = done.run()
    assert run.computed == scores("a", "box") | scores("b", "box") | {"cell room/box", "tables"}
    assert run.started == ["score/room/a/box", "score/room/b/box", "cell/room/box", "tables"]


def test_a_new_scene_computes_only_its_own_work(done):
    done.add_scene("c", 2)
    own = {"freeze room/c"} | scores("c", "scan") | scores("c", "made")
    assert done.run().computed == own | {"inventory"} | STATISTICS


def test_the_seed_recomputes_only_the_statistics(done):
    done.content["statistics"]["seed"] = 7
    run = done.run()
    assert (run.started, run.computed) == (["cell/room/made", "tables"], STATISTICS)


@pytest.mark.parametrize(
    ("setting", "refreezes"), [({"views": 2}, True), ({"occlusion": "others"}, False)]
)
def test_a_setting_changed_back_computes_nothing(done, setting, refreezes):
    before = {part: file_bytes(done.results / part) for part in ("tables", "frozen", "inputs")}
    done.content["protocol"] = setting
    computed = done.run().computed
    assert scores("a", "made") <= computed
    assert ("freeze room/a" in computed) == refreezes
    del done.content["protocol"]
    assert done.run().computed == set()
    assert {part: file_bytes(done.results / part) for part in before} == before


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Another copy of the source, which the keys are then taken from."""
    source = tmp_path / "checkout" / "objecttwin"
    shutil.copytree(
        Path(objecttwin.__file__).parent, source, ignore=shutil.ignore_patterns("*.nb?", "*.pyc")
    )
    monkeypatch.setattr(code, "_SOURCE", source.parent)

    def forget():
        code.code_of.cache_clear()
        code._read.cache_clear()
        code._file_of.cache_clear()

    def edit(module):
        with (source / module).open("a") as file:
            file.write("# an edit\n")
        forget()

    forget()
    yield edit
    forget()


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("cli.py", set()),
        ("protocol/crops.py", {"freeze room/a", "freeze room/b"}),
        (
            "protocol/yaw.py",
            {one for scene in "ab" for by in ("scan", "made") for one in scores(scene, by)},
        ),
        ("stats/intervals.py", STATISTICS),
    ],
)
def test_a_steps_code_recomputes_that_step_alone(done, checkout, module, expected):
    checkout(module)
    assert done.run().computed == expected


def test_a_steps_code_reaches_later_steps_where_its_output_changes(done, checkout, monkeypatch):
    from objecttwin.protocol import placement

    choose = placement.choose_yaw
    monkeypatch.setattr(
        placement, "choose_yaw", lambda *given: choose(*given)._replace(angle_rad=0)
    )
    checkout("protocol/placement.py")
    computed = done.run().computed
    assert computed >= STATISTICS
    assert not any(what.startswith("freeze") for what in computed)


def test_a_librarys_version_recomputes_the_steps_that_use_it(done, checkout, monkeypatch):
    real = code._version
    monkeypatch.setattr(code, "_version", lambda name: "0" if name == "pyarrow" else real(name))
    assert done.run().computed == {"inventory"} | STATISTICS
