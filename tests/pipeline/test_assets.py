"""How meshes come back: by pattern or by sheet, present or not."""

import json
import shutil

import pytest
from support.tiny_study import chair, write_asset

from objecttwin import InputError

pytestmark = pytest.mark.usefixtures("recalling")


def statuses(tiny):
    tiny.run()
    rows = tiny.table("instances", generator="made", endpoint="anchor")
    return {f"{row['scene']}/{row['instance']}": row["status"] for row in rows}


def use(tiny, assets):
    tiny.content["generators"]["made"]["assets"] = assets


def use_sheet(tiny, text):
    (tiny.folder / "assets" / "sheet.csv").write_text(text, encoding="utf-8")
    use(tiny, "assets/sheet.csv")


def test_missing_and_unreadable_assets_are_results(tiny):
    tiny.asset("a", "chair_1").unlink()
    tiny.asset("a", "crate_1").write_bytes(b"not a mesh")
    assert list(statuses(tiny).values()) == ["missing", "invalid", "visible", "visible"]
    missing, invalid = tiny.table("instances", scene="a", endpoint="anchor")
    assert (missing["mask_iou"], missing["depth_l1_m"], missing["note"]) == (0, None, "no file")
    assert invalid["note"].startswith("a/crate_1.glb: ")
    (warning,) = json.loads((tiny.results / "summary.json").read_text())["warnings"]
    assert invalid["note"] in warning
    seen = [row["mask_iou"] for row in tiny.table("instances", scene="b", endpoint="anchor")]
    gaps = tiny.table("gaps", endpoint="anchor", measure="mask_iou")
    assert {row["population"]: row["gap"] for row in gaps} == pytest.approx(
        {"conditional": 1 - sum(seen) / 2, "complete": 1 - sum(seen) / 4}
    )


@pytest.mark.parametrize(
    "pattern",
    [
        "assets/{scene}/{instance}.*",
        "assets/**/{scene}/{label}_?.glb",
        "**/{scene}/{Instance}.GLB",
        "assets\\{scene}\\{instance}.glb",
        "captures/{scene}/../../assets/{scene}/{instance}.glb",
    ],
)
def test_patterns_that_name_the_same_files(tiny, pattern):
    (tiny.folder / "assets" / "a" / "chair_1.png").write_bytes(b"a texture")
    (tiny.folder / "assets" / "a" / "._chair_1.glb").write_bytes(b"left by macOS")
    use(tiny, pattern)
    assert set(statuses(tiny).values()) == {"visible"}


def test_a_crop_is_no_asset_but_a_mesh_of_another_format_is_invalid(tiny):
    tiny.asset("a", "chair_1").rename(tiny.folder / "assets" / "a" / "chair_1.png")
    tiny.asset("a", "crate_1").rename(tiny.folder / "assets" / "a" / "crate_1.fbx")
    use(tiny, "assets/{scene}/{instance}.*")
    assert list(statuses(tiny).values()) == ["missing", "invalid", "visible", "visible"]


def test_a_mesh_too_far_off_to_place_exactly_is_invalid(tiny):
    tiny.run()
    near = tiny.table("instances", endpoint="anchor", scene="a", instance="chair_1")[0]
    for scene, offset in (("a", 6.4e6), ("b", 1e10)):
        tiny.asset(scene, "chair_1").unlink()
        far = chair(0.3).apply_translation([offset] * 3)
        write_asset(tiny.asset(scene, "chair_1").with_suffix(".obj"), far)
    use(tiny, "assets/{scene}/{instance}.*")
    tiny.run()
    on_earth, beyond = tiny.table("instances", endpoint="anchor", instance="chair_1")
    assert on_earth["mask_iou"] == pytest.approx(near["mask_iou"], abs=0.002)
    assert beyond["status"] == "invalid" and "from its origin" in beyond["note"]


def test_a_pattern_that_matches_nothing_shows_itself_and_an_example(tiny):
    use(tiny, "assets/{scene}/{instance}.obj")
    with pytest.raises(InputError, match=r"\{scene\}/\{instance\}\.obj.*assets/a/chair_1\.obj"):
        tiny.run()
    assert not (tiny.results / "tables" / "gaps.parquet").exists()


def test_a_generator_may_skip_one_domain_but_not_all(tiny):
    tiny.content["domains"]["other"] = tiny.content["domains"]["room"]
    shutil.copytree(tiny.folder / "assets", tiny.folder / "by_domain" / "room")
    use(tiny, "by_domain/{domain}/{scene}/{instance}.glb")
    tiny.run()
    assert "other/made: no instance has an asset" in (tiny.results / "summary.json").read_text()
    use(tiny, "by_domain/{domain}/{scene}/{label}.glb")
    with pytest.raises(InputError, match="matches no instance"):
        tiny.run()


def test_two_files_for_one_instance_are_an_error(tiny):
    shutil.copy(tiny.asset("b", "chair_1"), tiny.asset("b", "chair_1 (1)"))
    use(tiny, "assets/{scene}/{instance}*.glb")
    with pytest.raises(InputError, match=r"\{instance\}\*\.glb.*2 files.*chair_1 \(1\)\.glb"):
        tiny.run()


def test_one_file_for_two_instances_is_an_error(tiny):
    objects = tiny.folder / "captures" / "a" / "objects"
    (objects / "crate_1.obj").rename(objects / "chair_10.obj")
    tiny.asset("a", "chair_1").rename(tiny.asset("a", "chair_10"))
    use(tiny, "assets/{scene}/{instance}*.glb")
    with pytest.raises(InputError, match="to both 'chair_1' and 'chair_10'"):
        tiny.run()


def test_a_sheet_names_files_and_their_up_axes(tiny):
    tiny.run()
    by_pattern = tiny.table("instances", endpoint="anchor")
    use_sheet(
        tiny,
        "Our meshes\n\nScene;Instance;Path;Up\n"
        "a;chair_1;a\\chair_1.glb;\nA;CRATE_1;a/crate_1.glb;Y\n"
        "b;chair_1;b/chair_1.glb;-y\nb;crate_1;b/gone.glb;\n",
    )
    tiny.run()
    by_sheet = tiny.table("instances", endpoint="anchor")
    assert by_sheet[:2] == by_pattern[:2]
    assert by_sheet[2]["world_from_asset"][9] < 0 < by_pattern[2]["world_from_asset"][9]
    assert (by_sheet[3]["status"], by_sheet[3]["note"]) == ("missing", "no file b/gone.glb")
    (warning,) = json.loads((tiny.results / "summary.json").read_text())["warnings"]
    assert "do not exist" in warning and "b/gone.glb" in warning


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,chair_1,a/chair_1.glb,", "line 3: the study has no scene 'c'"),
        ("a,chiar_1,a/chair_1.glb,", "line 3: the scene has no instance 'chiar_1'.*'chair_1'"),
        ("a,crate_1,b/crate_1.glb,", "line 3: instance 'crate_1' already has .* on line 2"),
        ("a,chair_1,a/chair_1.glb,sky", "line 3: up: 'sky' is no axis"),
    ],
)
def test_a_bad_row_is_named(tiny, row, message):
    use_sheet(tiny, f"scene,instance,path,up\na,crate_1,a/crate_1.glb,\n{row}\n")
    with pytest.raises(InputError, match=message):
        tiny.run()


def test_a_sheet_must_say_which_domain_a_shared_scene_name_is_in(tiny):
    tiny.content["domains"]["other"] = tiny.content["domains"]["room"]
    use_sheet(tiny, "scene,instance,path\na,chair_1,a/chair_1.glb\n")
    with pytest.raises(InputError, match="Add a column `domain`"):
        tiny.run()
    use_sheet(tiny, "domain,scene,instance,path\nother,a,chair_1,a/chair_1.glb\n")
    tiny.run()
    (visible,) = tiny.table("instances", endpoint="anchor", status="visible")
    assert visible["domain"] == "other"
