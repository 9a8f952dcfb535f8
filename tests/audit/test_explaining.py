"""Lineage, and what differs between two results folders."""

import hashlib
import re
import shutil
from importlib.metadata import version

import pytest
from support.auditing import Audit, flipped
from support.tiny_study import chair, write_asset

from objecttwin.jobs import job

pytestmark = pytest.mark.usefixtures("recalling")


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12]


def test_an_instances_lineage(whole):
    text = Audit(whole.results, "--instance", "room/a/crate_1").passes().text
    for view in whole.table("frozen_views", scene="a", instance="crate_1"):
        assert re.search(
            rf"{view['role']} frames:.* {view['frame']} \({view['support_px']:,} ", text
        )
    files = ("results/inputs/room/a/crate_1.png", "assets/a/crate_1.glb", "other/wood.png")
    for path in (whole.folder / name for name in files):
        assert f"{path}, sha256 {digest(path)}" in text
    for row in whole.table("instances", scene="a", instance="crate_1"):
        assert f"{row['endpoint']}: visible, mask_iou {row['mask_iou']:.4f}" in text
    # The crate is 0.7 by 0.4 by 0.3 m, and stands at (0.55, -0.1).
    assert "anchor: centroid [0.55, -0.1, 0.15] m, extent 0.8602 m" in text
    for part in ("crop filter: ", "input: unknown", "renderer: cpu", "views=5", version("numpy")):
        assert part in text
    assert "chair_1" not in text


def test_a_cells_lineage(whole):
    text = Audit(whole.results, "--cell", "room/listed").passes().text
    assert len(re.findall(r"^[ab]/\w+_1 ", text, re.M)) == 4
    assert "missing, mask_iou 0.0000, coverage 0.0000, no file late.obj" in text
    assert "replicates=200" in text and ".glb" not in text


@pytest.mark.parametrize(
    ("flag", "typed", "code", "told"),
    [
        ("--instance", "room/a/floor", 0, "left out: "),
        ("--instance", "room/a/chiar_1", 1, "Did you mean 'chair_1'?"),
        ("--instance", "chair_1", 1, "DOMAIN/SCENE/INSTANCE"),
        ("--cell", "room/mad", 1, "Did you mean 'room/made'?"),
    ],
)
def test_other_names(whole, flag, typed, code, told):
    audit = Audit(whole.results, flag, typed)
    assert audit.code == code and told in audit.text


def test_the_same_study_elsewhere_differs_in_nothing(done, tmp_path):
    other = type(done)(tmp_path / "elsewhere")
    other.recalls = False
    other.run()
    audit = Audit(done.results, "--compare", other.results).passes()
    assert audit.section("What differs:") == "  no file that both folders have\n"
    assert "were made" not in audit.text


def test_each_cause_of_a_difference_is_told(done, tmp_path, monkeypatch):
    before = shutil.copytree(done.results, tmp_path / "before")
    where = {"endpoint": "anchor", "measure": "mask_iou", "population": "complete"}
    old = done.table("gaps", **where)[0]["gap"]
    write_asset(done.asset("b", "chair_1"), chair(0.9))
    done.content["statistics"]["seed"] = 7
    done.content["generators"]["box"] = {"baseline": "box"}
    real = job.step_code
    monkeypatch.setattr(
        job,
        "step_code",
        lambda *step: {"sha256": "0" * 64, "libraries": real(*step)["libraries"] | {"numpy": "9"}},
    )
    done.run()
    new = done.table("gaps", generator="made", **where)[0]["gap"]
    with flipped(before / "frozen/room/a/study.json", 3):
        audit = Audit(done.results, "--compare", before).passes()
    what, why = audit.section("What differs"), audit.section("Why")
    assert "room/made: the scores of 1 instance: b/chair_1" in what
    assert re.search(rf"complete mask_iou gap is {old:.4f} .* there, and {new:.4f} .* here", what)
    assert "setting: statistics.seed there is 0, and here is 7" in why
    assert re.findall("input: (.*) has other", why) == [str(done.asset("b", "chair_1"))]
    assert f'library: numpy there is "{version("numpy")}", and here is "9"' in why
    assert "code: " in why and "recorded only here [score/room/a/box" in why
    assert "altered or lost there since the run: frozen/room/a/study.json" in why
