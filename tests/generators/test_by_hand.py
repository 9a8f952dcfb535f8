"""Meshes that users make themselves from `objecttwin freeze`'s inputs."""

import hashlib
import json
import os

from support.tiny_study import chair, write_asset

PATTERN = "assets/{scene}/{instance}.glb"


def crop_digest(study):
    return hashlib.sha256((study.results / "inputs/room/a/chair_1.png").read_bytes()).hexdigest()


def make_chair(study, back):
    write_asset(study.asset("a", "chair_1"), chair(back))


def warnings(study):
    return " ".join(json.loads((study.results / "summary.json").read_text())["warnings"])


def test_a_link_is_kept_and_flagged_when_the_crop_changes(study):
    study.content["generators"] = {
        "hand": {"assets": PATTERN, "from_inputs": True},
        "undeclared": {"assets": PATTERN},
    }
    study.run("inventory")
    first = crop_digest(study)
    make_chair(study, 0.4)
    study.run()
    rows = study.anchored("hand")
    assert (rows["chair_1"]["input_sha256"], rows["chair_1"]["note"]) == (first, None)
    assert rows["crate_1"]["input_sha256"] is None  # it was there before any crop
    assert study.anchored("undeclared")["chair_1"]["input_sha256"] is None

    study.content["protocol"]["crop_margin"] = 0.3
    study.run("inventory")
    os.utime(study.asset("a", "chair_1"))
    study.run()
    row = study.anchored("hand")["chair_1"]
    assert (row["input_sha256"], row["status"]) == (first, "visible")
    assert "has since changed" in row["note"]
    assert "room/hand: a/chair_1: made from a crop that has since changed" in warnings(study)

    make_chair(study, 0.45)  # from either crop, for all that we know
    study.run()
    row = study.anchored("hand")["chair_1"]
    assert row["input_sha256"] is None
    assert "unknown which" in row["note"]


def test_a_crop_that_changes_before_the_first_scoring_is_noticed(study):
    study.run("inventory")
    first = crop_digest(study)
    make_chair(study, 0.4)
    study.content["protocol"]["crop_margin"] = 0.3
    study.content["generators"] = {"hand": {"assets": PATTERN, "from_inputs": True}}
    study.run()
    assert study.anchored("hand")["chair_1"]["input_sha256"] == first != crop_digest(study)
    assert "has since changed" in warnings(study)


def test_a_user_who_says_nothing_is_warned(study):
    study.content["generators"] = {
        "silent": {"assets": PATTERN},
        "unrelated": {"assets": PATTERN, "from_inputs": False},
    }
    study.run("inventory")
    make_chair(study, 0.4)
    study.run()
    assert "crop" not in warnings(study)
    study.content["protocol"]["crop_margin"] = 0.3
    study.run("inventory")
    os.utime(study.asset("a", "chair_1"))
    study.run()
    assert "room/silent: a/chair_1: the crop has changed since" in warnings(study)
    assert "unrelated" not in warnings(study)
    row = study.anchored("silent")["chair_1"]
    assert (row["input_sha256"], row["note"]) == (None, None)
    make_chair(study, 0.45)
    study.run()
    assert "crop" not in warnings(study)


def test_a_sheet_can_state_the_link(study):
    study.run("inventory")
    first = crop_digest(study)
    (study.folder / "made.csv").write_text(
        f"scene,instance,path,input_sha256\na,chair_1,assets/a/chair_1.glb,{first.upper()}\n"
    )
    study.content["generators"] = {"hand": {"assets": "made.csv"}}
    study.run()
    assert (study.anchored("hand")["chair_1"]["input_sha256"], warnings(study)) == (first, "")
    study.content["protocol"]["crop_margin"] = 0.3
    study.run()
    assert "has since changed" in study.anchored("hand")["chair_1"]["note"]
