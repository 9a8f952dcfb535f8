"""Which scenes and instances are frozen, and what `freeze` leaves for the user."""

import csv
import hashlib
import json

import pytest
from PIL import Image
from support.tiny_study import block, furniture, write_scene

from objecttwin import InputError

pytestmark = pytest.mark.usefixtures("recalling")


def inventory(tiny):
    tiny.run("inventory")
    return {f"{row['scene']}/{row['instance']}": row["reason"] for row in tiny.table("inventory")}


def use_sheet(tiny, text):
    (tiny.folder / "keep.csv").write_text(text, encoding="utf-8")
    tiny.content["domains"]["room"]["instances"] = "keep.csv"


def test_every_exclusion_has_its_reason(tiny):
    buried = {"mole": block((0.2, 0.2, 0.2), (0, 0, -1))}
    write_scene(tiny.folder / "captures" / "a", furniture() | buried)
    assert {key: why for key, why in inventory(tiny).items() if key.startswith("a/")} == {
        "a/chair_1": None,
        "a/crate_1": None,
        "a/floor": "structure",
        "a/mole": "no eligible view",
    }


def test_freezing_needs_no_generator_and_lays_out_the_crops(tiny):
    del tiny.content["generators"]
    tiny.run("inventory")
    inputs = tiny.results / "inputs"
    with (inputs / "manifest.csv").open() as file:
        manifest = list(csv.DictReader(file))
    assert [row["path"] for row in manifest] == [
        f"room/{scene}/{instance}.png" for scene in "ab" for instance in ("chair_1", "crate_1")
    ]
    for row in manifest:
        assert hashlib.sha256((inputs / row["path"]).read_bytes()).hexdigest() == row["sha256"]
        with Image.open(inputs / row["path"]) as crop:
            assert (crop.mode, crop.width) == ("RGBA", crop.height)
    assert (inputs / "room" / "contact_sheet_a.jpg").is_file()
    with pytest.raises(InputError, match="has no `generators`"):
        tiny.run()


def test_a_sheet_keeps_drops_and_relabels(tiny):
    use_sheet(
        tiny, "Scene;Instance;Label;Keep\na;chair_1;seat;Yes\na;crate_1;;no\n\nB;floor;;TRUE\n"
    )
    kept = {key for key, reason in inventory(tiny).items() if reason is None}
    assert kept == {"a/chair_1", "b/floor"}
    assert tiny.table("inventory", scene="a", instance="chair_1")[0]["label"] == "seat"


def test_ids_that_a_spreadsheet_made_numbers_still_match(tiny):
    (tiny.folder / "captures" / "a").rename(tiny.folder / "captures" / "000050")
    objects = tiny.folder / "captures" / "000050" / "objects"
    (objects / "chair_1.obj").rename(objects / "007.obj")
    use_sheet(tiny, "scene,instance\n50,7\n")
    assert [key for key, reason in inventory(tiny).items() if reason is None] == ["000050/007"]
    summary = json.loads((tiny.results / "provenance" / "inventory.json").read_text())
    assert "room/b has no included instance" in summary["warnings"][0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,chair_1,yes", r"keep.csv, line 3: .* has no scene 'c'"),
        ("a,sofa,yes", "keep.csv, line 3: the scene has no instance 'sofa'"),
        ("a,crate_1,no", "line 3: contradicts line 2"),
        ("a,chair_1,maybe", "line 3: keep is 'maybe'"),
        ("a,chair_1,", "line 3: keep is empty"),
    ],
)
def test_a_bad_row_is_named(tiny, row, message):
    use_sheet(tiny, f"scene,instance,keep\na,crate_1,yes\n{row}\n")
    with pytest.raises(InputError, match=message):
        tiny.run("inventory")


def test_the_offered_sheet_can_be_edited_in_place_and_is_never_overwritten(tiny):
    before = inventory(tiny)
    sheet = tiny.results / "inputs" / "room" / "instances.csv"
    edited = sheet.read_text().replace("a,chair_1,chair,yes", "a,chair_1,chair,no")
    sheet.write_text(edited)
    tiny.content["domains"]["room"]["instances"] = str(sheet)
    assert inventory(tiny) == before | {"a/chair_1": "not kept by the instances sheet"}
    assert sheet.read_text() == edited
    assert not (sheet.parent / "a" / "chair_1.png").exists()


def test_scenes_are_chosen_by_list_split_file_and_exclusion(tiny):
    room = tiny.content["domains"]["room"]
    (tiny.folder / "split.txt").write_text("# ours\r\nb\r\n\r\n")
    for keys in ({"scenes": ["b"]}, {"scenes": "split.txt"}, {"exclude": {"a": "blurred"}}):
        tiny.content["domains"]["room"] = room | keys
        assert {key[0] for key in inventory(tiny)} == {"b"}
    tiny.content["domains"]["room"] = room | {"exclude": {"aa": "blurred"}}
    with pytest.raises(InputError, match=r"domains.room.exclude: .* no scene 'aa'.* mean 'a'"):
        tiny.run("inventory")


def test_rescans_count_as_one_scene(tiny):
    tiny.content["domains"]["room"]["scene_groups"] = {"a": "attic", "b": "attic"}
    tiny.run()
    assert {(row["n_instances"], row["n_scenes"]) for row in tiny.table("gaps")} == {(4, 1)}


def test_freezing_anew_sets_the_old_scores_aside(tiny):
    tiny.run()
    tiny.content["protocol"] = {"views": 2}
    tiny.run("inventory")
    assert not (tiny.results / "tables" / "gaps.csv").exists()
    assert (tiny.results / "outdated" / "tables" / "gaps.csv").exists()


def test_results_inside_the_root_are_no_scene_and_hide_none(tiny):
    for name in ("results", "second results", "runs/1", "b"):
        tiny.results = tiny.folder / "captures" / name
        assert {key[0] for key in inventory(tiny)} == {"a", "b"}


@pytest.mark.parametrize("title", ["included", "Exclude"])
def test_a_column_that_chooses_under_another_name_is_not_ignored(tiny, title):
    use_sheet(tiny, f"scene,instance,{title}\na,chair_1,true\na,floor,false\n")
    with pytest.raises(InputError, match=f"the column '{title}' looks like keep"):
        tiny.run("inventory")


def test_another_domains_rows_do_not_choose_for_this_one(tiny):
    use_sheet(tiny, "domain,scene,instance\nRoom,a,chair_1\nhall,a,crate_1\n")
    with pytest.raises(InputError, match="line 3: is for the domain 'hall'"):
        tiny.run("inventory")
