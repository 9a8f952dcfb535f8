"""A generator's `scene`, from its files to the tables, the report, the audit and the twin."""

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.auditing import Audit, holding
from support.checking import check
from support.tiny_study import TinyStudy, block, furniture, looking_at, ring, write_scene
from support.twins import assert_reproduces_the_tables, export

from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json
from objecttwin.formats.summary import SUMMARY_VERSION
from objecttwin.report import matches
from objecttwin.report.results import Results

pytestmark = pytest.mark.usefixtures("recalling", "no_colour_fit")
FLOOR, INVENTED = block((4, 4, 0.02), (0, 0, -0.01)), block((0.3, 0.3, 0.3), (0, 0.9, 0.9))


def write(study, name, meshes, scene_from_world=None):
    path = study.folder / "out" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    scene = trimesh.Scene({key: mesh.copy() for key, mesh in meshes.items()})
    scene.apply_transform(np.eye(4) if scene_from_world is None else scene_from_world).export(path)


def study_of(folder, scenes="a", **keys):
    study = TinyStudy(folder, scenes)
    study.content["generators"] = {"whole": {"scene": "out/{scene}.glb", **keys}}
    return study


def fates(study):
    return {(row["part"], row["instance"], row["fate"]) for row in study.table("matches")}


def summary(study):
    return read_json(study.results / "summary.json", SUMMARY_VERSION)


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """In a camera's OpenGL axes, at half size. Scene b is damaged, and c absent."""
    study = study_of(tmp_path_factory.mktemp("whole"), "abc", frame="opengl_camera", camera_frame=2)
    seat, crate = furniture().values()
    seat.visual.vertex_colors = [200, 0, 0, 255]
    study.scene_from_world = np.diag([0.5, -0.5, -0.5, 1]) @ ring()[2]
    write(
        study, "a.glb", {"0": FLOOR, "1": crate, "2": INVENTED, "3": seat}, study.scene_from_world
    )
    (study.folder / "out/b.glb").write_bytes(b"cut short")
    study.run()
    return study


def test_a_scene_is_scaled_matched_and_scored_where_it_stands(ran):
    (row,) = ran.table("whole_scenes", scene="a")
    assert (row["status"], row["estimated"], row["n_missed"], row["n_extra"]) == (
        "aligned",
        "scale",
        0,
        1,
    )
    expected = np.linalg.inv(ran.scene_from_world).ravel()
    assert row["world_from_scene"] == pytest.approx(expected, abs=0.01)
    assert row["precision"] < 0.95 < row["recall"]
    assert fates(ran) > {("0", "", "background"), ("1", "crate_1", "matched"), ("2", "", "extra")}
    scans = ran.table("instances", scene="a", endpoint="scan")
    for endpoint in ("as_given", "anchor"):
        rows = ran.table("instances", scene="a", endpoint=endpoint)
        assert [r["mask_iou"] for r in rows] == pytest.approx(
            [r["mask_iou"] for r in scans], abs=0.02
        )
        assert {row["in_frame"] for row in rows} == {None}
    (seat,) = trimesh.load(ran.results / "assets/room/whole/a/chair_1.glb").geometry.values()
    assert (seat.visual.vertex_colors[:, 1:3] == 0).all()


def test_a_failure_is_its_scenes_status(ran):
    _, damaged, absent = ran.table("whole_scenes")
    assert (damaged["status"], absent["status"], damaged["fscore"]) == ("invalid", "missing", 0)
    assert damaged["note"].startswith("b.glb: ")
    (count,) = ran.table("availability", endpoint="as_given")
    assert (count["n_visible"], count["n_missing"]) == (2, 4)
    warnings = " ".join(summary(ran)["warnings"])
    assert "b: the scene cannot be read" in warnings
    assert "no file for c" in warnings


def test_the_audit_and_the_twin_take_it_like_any_other(ran):
    Audit(ran.results, "--recompute", 3).passes()
    assert "parts: 3" in Audit(ran.results, "--instance", "room/a/chair_1").text
    with holding(ran.folder / "out/a.glb", b"other"):
        Audit(ran.results).names("altered", ran.folder / "out/a.glb")
    with holding(ran.folder / "out/c.glb", b"new"):
        assert ("stale", ran.folder / "out/c.glb") in Audit(ran.results).faults
    export(ran.results, "--endpoint", "as_given")
    assert len(assert_reproduces_the_tables(ran.results, *(ran.results / "twin").iterdir())) == 2


def test_the_plan_draws_what_is_missed_and_extra(ran):
    section = matches.section(Results(ran.results / "tables", summary(ran), {}, (), {}))
    kinds = [[shape.kind for shape in plan.shapes] for plan in section.plans]
    assert kinds == [["scan", "scan", "part", "part", "extra"], *[["missed", "missed"]] * 2]
    # The invented cube is 0.3 m wide, and the scale bar must say so.
    plan = section.plans[0]
    xs = [float(corner.split(",")[0]) for corner in plan.shapes[-1].path[1:-1].split()]
    assert np.ptp(xs) * plan.bar_m / plan.bar == pytest.approx(0.3, abs=0.02)


def test_the_layout_costs_what_a_misplaced_part_loses(tmp_path):
    study, objects = study_of(tmp_path, frame="world"), furniture()
    study.content["scoring"]["fitted"] = True
    write(study, "a.glb", objects | {"crate_1": objects["crate_1"].apply_translation([0.15, 0, 0])})
    study.run()
    given, fitted = (study.table("instances", endpoint=one) for one in ("as_given", "fitted"))
    assert given[1]["mask_iou"] < 0.8 < 0.97 < fitted[1]["mask_iou"]
    cost = np.mean([b["mask_iou"] - a["mask_iou"] for a, b in zip(given, fitted, strict=True)])
    section = matches.section(Results(study.results / "tables", summary(study), {}, (), {}))
    assert f"Its layout costs {cost:.3f} of MaskIoU" in section.findings[0]


def test_an_edited_copy_of_the_table_overrides_it(tmp_path):
    study, (seat, crate) = study_of(tmp_path, frame="world"), furniture().values()
    write(study, "a.glb", {"x": seat, "y": crate, "z": INVENTED})
    study.run()
    before, sheet = study.table("matches"), tmp_path / "mine.csv"
    study.content["generators"]["whole"]["matches"] = "results/tables/matches.csv"
    with pytest.raises(InputError, match="Copy it beside the study"):
        study.run()
    study.content["generators"]["whole"]["matches"] = "mine.csv"
    text = (study.results / "tables/matches.csv").read_text()
    sheet.write_text(text)
    assert not any(one.startswith("score") for one in study.run().computed)
    assert study.table("matches") == before
    sheet.write_text(text.replace("y,crate_1,matched", "y,,").replace("z,,extra", "z,crate_1,"))
    study.run()
    assert fates(study) == {
        ("x", "chair_1", "matched"),
        ("y", "", "extra"),
        ("z", "crate_1", "matched"),
    }
    for edit, told in (("z,crate_1,extra", "both extra and"), ("w,,extra", "no part 'w'")):
        sheet.write_text(text.replace("z,,extra", edit))
        with pytest.raises(InputError, match=told):
            study.run()


def test_a_method_that_saw_one_frame_misses_only_what_that_shows(tmp_path):
    study = study_of(tmp_path, frame="opencv_camera", metric=True, seen_frame="seen.csv")
    objects, close_up = furniture(), looking_at((-0.9, -1.2, 0.8), (-0.9, 0.1, 0.4))
    write_scene(tmp_path / "captures/a", objects, [*ring(), close_up])
    study.content["protocol"] = {"max_frames": 3}
    (tmp_path / "seen.csv").write_text("scene;frame\na;8.0\n")
    write(study, "a.glb", {"only": objects["chair_1"]}, close_up)
    study.run()
    rows = study.table("instances", endpoint="as_given")
    assert [(row["status"], row["in_frame"]) for row in rows] == [
        ("visible", True),
        ("missing", False),
    ]
    (row,) = study.table("whole_scenes")
    assert (row["estimated"], row["n_missed"], row["fscore"] > 0.99) == ("nothing", 0, True)
    study.content["generators"]["whole"]["seen_frame"] = {"a": 80}
    with pytest.raises(InputError, match=r"frame 80 of a .* nearest is 8"):
        study.run()


def test_a_scene_with_nothing_to_align_and_one_with_a_doubled_part_are_told(tmp_path):
    study = study_of(tmp_path, "ab", scene="out/{scene}/*.glb", frame="world")
    seat, crate = furniture(1).values()
    write(study, "a/background.glb", {"room": FLOOR})
    for name, mesh in {"0": seat, "1": crate, "finer": crate.subdivide()}.items():
        write(study, f"b/{name}.glb", {"it": mesh})
    study.run()
    assert [row["status"] for row in study.table("whole_scenes")] == ["unaligned", "aligned"]
    warnings = " ".join(summary(study)["warnings"])
    assert "a: the scene was not aligned" in warnings
    assert "b: the parts 1 and finer stand in one place" in warnings


def test_a_run_clears_the_parts_of_what_has_gone(tmp_path):
    study = study_of(tmp_path, frame="world")
    with pytest.raises(InputError, match="finds no scene"):
        study.run()
    for meshes in (furniture(), {"only": furniture()["crate_1"]}):
        write(study, "a.glb", meshes)
        study.run("match", "room", "a", "whole")
    assert [path.name for path in study.results.glob("assets/**/*.glb")] == ["crate_1.glb"]
    study.content["generators"] = {"box": {"baseline": "box"}}
    study.run("freeze", "room", "a")
    assert not [*study.results.glob("assets/**/*.glb")]


def test_check_draws_the_alignment_before_a_run(tmp_path):
    study = study_of(tmp_path, frame="world")
    write(study, "a.glb", {"seat": furniture()["chair_1"], "odd": INVENTED})
    result = check(study.save())
    assert result.exit_code == 0
    assert "1 of 2 instances matched, 1 extra part" in result.stdout
    red, green, blue = np.moveaxis(
        np.asarray(Image.open(study.results / "check/room/whole/a.png"), int)[80:], 2, 0
    )
    for tinted in (blue > red + 80, red > green + 60, green > blue + 90):  # matched, extra, missed
        assert tinted.mean() > 0.005
