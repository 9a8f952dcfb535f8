"""What `check` says of whole studies, and `export-scan`."""

import shutil

import numpy as np
import pytest
import trimesh
import yaml
from PIL import Image
from support import layouts_room as room
from support.checking import change_depth, check, command, paste, write_study
from support.layouts import LAYOUTS, Y_UP_FROM_Z_UP, as_domain
from support.tiny_study import TinyStudy, block, chair, file_bytes, furniture, write_scene

from objecttwin import captures
from objecttwin.check.scene import Scene
from objecttwin.formats.settings import Protocol


@pytest.fixture
def tiny(tiny, recalling, no_colour_fit):
    return tiny


def checked(tiny):
    return check(write_study(tiny.file, tiny.content))


def test_a_sound_study_passes_and_only_gains_pictures(tmp_path, recalling):
    tiny = TinyStudy(tmp_path)
    tiny.run()
    before = file_bytes(tiny.folder)
    result = check(tiny.file)
    assert (result.exit_code, "Checking scenes" in result.stderr) == (0, True)
    assert "Faults: 0. Warnings: 0." in result.stdout
    assert "4 of 4 instances have an asset" in result.stdout
    after = file_bytes(tiny.folder)
    assert after.keys() - before.keys() == {f"results/check/room/{name}.png" for name in "ab"}
    assert before.items() <= after.items()


def test_the_overlay_tells_agreeing_from_contradicted_and_hidden(tiny):
    write_scene(tiny.folder / "captures/c", furniture())
    change_depth(tiny.folder.glob("captures/b/depth/*"), lambda depth: depth * 1.5)
    change_depth(tiny.folder.glob("captures/c/depth/*"), lambda depth: depth * 0.5)
    checked(tiny)
    for at, scene in enumerate("abc"):
        pixels = np.array(Image.open(tiny.results / f"check/room/{scene}.png"), int)[70:]
        red, green, blue = pixels.reshape(-1, 3).T
        orange = (red > green + 60) & (red > blue + 100)
        counts = np.sum([blue > red + 80, orange, (green > blue + 90) & ~orange], axis=1)
        assert counts[at] > 0.9 * counts.sum() > 10_000


def test_a_broken_scene_is_named_and_the_others_go_on(tiny):
    (tiny.folder / "captures/a/depth/3.png").write_bytes(b"cut short")
    tiny.content["domains"]["gone"] = tiny.content["domains"]["room"] | {"root": "nowhere"}
    result = checked(tiny)
    assert result.exit_code == 1
    for words in ("FAULT    room/a: ", "3.png", "FAULT    domains.gone: ", "ok       room/b: "):
        assert words in result.stdout


def test_missing_and_invalid_assets_are_listed(tiny):
    tiny.asset("a", "crate_1").unlink()
    result = checked(tiny)
    assert (result.exit_code, "  room/a: crate_1\n" in result.stdout) == (0, True)
    tiny.asset("b", "chair_1").write_bytes(b"<html>")
    result = checked(tiny)
    assert (result.exit_code, "invalid asset for room/b, chair_1" in result.stdout) == (1, True)


def test_faulty_sheets_and_patterns_are_each_told_once(tiny):
    (tiny.folder / "keep.csv").write_text("scene,instance\na,chair_1\nb,stool_1\n")
    (tiny.folder / "files.csv").write_text("scene,instance,path\nz,chair_1,x.glb\n")
    tiny.content["domains"]["room"]["instances"] = "keep.csv"
    tiny.content["generators"] = {
        "listed": {"assets": "files.csv"},
        "astray": {"assets": "asets/{scene}/{instance}.glb"},
        "wide": {"assets": "assets/*/{instance}.glb"},
        "box": {"baseline": "box"},
    }
    said = checked(tiny).stdout
    for words in ("no instance 'stool_1'", "no scene 'z'", "asets/a/chair_1.glb", "finds 2 files"):
        assert said.count(words) == 1
    assert "Faults: 4." in said


def test_assets_with_another_up_axis(tiny):
    for scene in "ab":
        chair().export(tiny.asset(scene, "chair_1"))
        block((0.7, 0.4, 0.3), (0, 0, 0)).export(tiny.asset(scene, "crate_1"))
    assert paste(tiny.file, checked(tiny).stdout) == ["up: z"]
    assert "Warnings: 0." in check(tiny.file).stdout


@pytest.mark.parametrize(("up", "has_floor"), [("y", True), ("-z", True), ("x", False)])
def test_a_wrong_up(tiny, up, has_floor):
    if not has_floor:
        (tiny.folder / "captures/a/objects/floor.obj").unlink()
    tiny.content["domains"]["room"] |= {"up": up, "scenes": ["a"]}
    del tiny.content["generators"]
    said = checked(tiny).stdout
    assert f"is {180 if up == '-z' else 90} degrees from level" in said
    assert paste(tiny.file, said) == ["up: z"]
    assert "Warnings: 0." in check(tiny.file).stdout


def test_a_frozen_domain_has_its_assets_checked(tiny):
    tiny.run("inventory")
    shutil.copytree(tiny.results / "frozen/room", tiny.folder / "shared")
    tiny.content["domains"]["room"] = {"format": "frozen", "root": "shared"}
    tiny.asset("a", "crate_1").unlink()
    result = checked(tiny)
    assert result.exit_code == 0
    assert "when frozen" in result.stdout and "  room/a: crate_1\n" in result.stdout


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_agrees(tmp_path, name):
    domain = as_domain(LAYOUTS[name](tmp_path))
    assert Scene(domain, *captures.list_scenes(domain), None, Protocol()).agreement.share > 0.9


def test_the_real_captures_pass(tmp_path, real_data):
    domains = yaml.safe_load((real_data / "study.yaml").read_text())["domains"]
    domains["lmo"] = {"format": "bop", "root": "lmo"}
    for domain in domains.values():
        domain["root"] = str(real_data / domain["root"])
    result = check(write_study(tmp_path / "study.yaml", {"domains": domains}))
    assert "Faults: 0. Warnings: 0." in result.stdout
    assert result.stdout.count("ok   ") == 5


def test_export_scan_writes_what_it_can(tmp_path):
    domain = LAYOUTS["scannet_sens"](tmp_path)
    (scene,) = (tmp_path / "scans").iterdir()
    for labels in scene.glob("*.json"):
        labels.unlink()
    (tmp_path / "scans/scene0000_00").mkdir()
    result = command("export-scan", write_study(tmp_path / "s.yaml", {"domains": {"d": domain}}))
    assert (result.exit_code, "d/scene0000_00: " in result.stderr) == (1, True)
    assert "`boxes: " in result.stdout
    exported = trimesh.load(tmp_path / f"results/scans/d/{scene.name}.glb")
    upright = room.moved(Y_UP_FROM_Z_UP, room.surface().vertices)
    np.testing.assert_allclose(exported.bounds, [upright.min(0), upright.max(0)], atol=1e-5)
