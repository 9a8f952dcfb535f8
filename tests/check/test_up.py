"""A tilted world, a wrong up axis and leaning assets, as `check` and `run` tell them."""

import json
import shutil

import numpy as np
import pytest
import trimesh
from support.checking import check, paste, write_study
from support.tiny_study import (
    Y_UP_FROM_Z_UP,
    TinyStudy,
    block,
    chair,
    furniture,
    write_asset,
    write_scene,
)

from objecttwin import InputError
from objecttwin.formats.fields import parse_axis

pytestmark = pytest.mark.usefixtures("recalling", "no_colour_fit")
CRATE = block((0.7, 0.4, 0.3), (0, 0, 0.15))
ROOMY = {"chair_1": chair(), "crate_1": CRATE}


@pytest.fixture
def study(tmp_path):
    """One scene, whose assets are its objects' true shapes."""
    study = TinyStudy(tmp_path / "study", "a")
    for name, mesh in ROOMY.items():
        write_asset(study.asset("a", name), mesh)
    return study


def turn(degrees, axis=(1, 0, 0)):
    return trimesh.transformations.rotation_matrix(np.radians(degrees), axis)


def checked(study):
    return check(write_study(study.file, study.content)).stdout


def warnings(study, summary="summary.json"):
    return json.loads((study.results / summary).read_text())["warnings"]


def scores(study):
    return [row["mask_iou"] for row in study.table("instances")]


def pasted_up(study, said):
    (line,) = paste(study.file, said)
    return line.removeprefix("up: ")


@pytest.mark.parametrize("has_floor", [True, False])
@pytest.mark.parametrize("degrees", [2, 4, 20])
def test_a_tilt_is_told_from_3_degrees(study, degrees, has_floor):
    if not has_floor:
        (study.folder / "captures/a/objects/floor.obj").unlink()
    study.content["domains"]["room"]["up"] = turn(degrees, (1, 2, 0))[:3, 2].tolist()
    said = checked(study)
    assert (f"is {degrees} degrees from level" in said) == (degrees > 3)
    assert paste(study.file, said) == (["up: z"] if degrees > 3 else [])


def test_scenes_that_share_a_tilt_get_one_line_that_levels_them(tiny):
    for scene, degrees in (("a", 10), ("b", 10.3)):
        write_scene(tiny.folder / "captures" / scene, furniture(), new_from_world=turn(degrees))
    up = parse_axis(pasted_up(tiny, checked(tiny)))
    np.testing.assert_allclose(up, turn(10)[:3, 2], atol=1e-3)
    assert "Warnings: 0." in check(tiny.file).stdout


def test_a_wrong_world_up_is_not_blamed_on_the_generator_too(study):
    study.content["domains"]["room"]["up"] = "y"
    assert pasted_up(study, checked(study)) == "z"
    study.run()
    assert warnings(study) == [
        "room/a: the floor is 90 degrees from level under this `up`. Set the domain's `up: z`."
    ]


def test_every_summary_repeats_a_tilt_until_it_is_mended(study):
    study.content["generators"]["box"] = {"baseline": "box"}
    study.content["domains"]["room"]["up"] = turn(9)[:3, 2].tolist()
    study.run("report")
    (told,) = warnings(study)
    assert "9 degrees" in told
    assert warnings(study, "cells/room/box/summary.json") == [told]
    assert warnings(study, "provenance/inventory.json") == [told]
    assert "<b>Not upright.</b> room/a: the floor is 9" in (
        study.results / "report/index.html"
    ).read_text("utf-8")
    assert not study.run(forced=["freeze", "score"]).tested

    shutil.copytree(study.results / "frozen/room", study.folder / "copy")
    raw = study.content["domains"]["room"] | {"up": "z"}
    study.content["domains"]["room"] = {"format": "frozen", "root": "copy"}
    study.run()
    (told,) = warnings(study)
    assert "9 degrees" in told and told.endswith("from the raw capture, with `up: z`.")
    assert told in checked(study)

    study.content["domains"]["room"] = raw
    study.run()
    assert warnings(study) == []


@pytest.mark.parametrize("is_drawn", [True, False])
def test_the_depth_alone_gives_up_before_a_box_is_cut(study, is_drawn):
    scene, domain = study.folder / "captures/a", study.content["domains"]["room"]
    write_scene(scene, furniture(), new_from_world=turn(25))
    (study.folder / "boxes").mkdir()
    if is_drawn:
        boxes = trimesh.Scene()
        boxes.add_geometry(block((1, 1, 1), (0, 9, 0)), node_name="chair_1")
        boxes.export(study.folder / "boxes/a.glb")
    del domain["objects"], study.content["generators"]
    domain |= {"boxes": "boxes", "mesh": "objects/floor.obj"}
    said = checked(study)
    assert "is 25 degrees from level" in said and "chair_1" not in said
    np.testing.assert_allclose(parse_axis(pasted_up(study, said)), turn(25)[:3, 2], atol=0.005)
    if is_drawn:
        with pytest.raises(InputError, match="no box was cut: the floor is 25 degrees"):
            study.run("inventory")


def test_run_tells_a_generators_wrong_up(study):
    for name, mesh in ROOMY.items():
        mesh.export(study.asset("a", name))
    study.run()
    (told,) = warnings(study)
    assert told.startswith("room/made: its assets fit much better with z up")
    assert told.endswith("Set the generator's `up: z`.")


@pytest.mark.parametrize("degrees", [7, 30])
def test_the_line_for_assets_that_lean_alike_restores_their_scores(study, degrees):
    study.run()
    upright = scores(study)
    assert warnings(study) == []
    for name, mesh in ROOMY.items():
        heavy = mesh.subdivide_to_size(0.03)  # so that it is simplified
        write_asset(study.asset("a", name), heavy.apply_transform(turn(degrees, (1, 1, 0))))
    study.run()
    (told,) = warnings(study)
    assert f"its assets lean: 2 of the 2 tried, by about {degrees} degrees" in told
    up = pasted_up(study, checked(study))
    assert f"`up: {up}`" in told
    true_up = (Y_UP_FROM_Z_UP @ turn(degrees, (1, 1, 0)))[:3, 2]
    np.testing.assert_allclose(parse_axis(up), true_up, atol=0.005)
    study.content["generators"]["made"]["up"] = up
    study.run()
    assert warnings(study) == []
    np.testing.assert_allclose(scores(study), upright, atol=0.005)


def test_assets_that_lean_their_own_ways_get_no_line(study):
    for (name, mesh), degrees in zip(ROOMY.items(), (15, -15), strict=True):
        write_asset(study.asset("a", name), mesh.copy().apply_transform(turn(degrees)))
    said = checked(study)
    assert "its assets lean" in said and not paste(study.file, said)


def test_assets_that_lean_as_their_objects_do_are_right(study):
    leaning = {name: mesh.apply_transform(turn(15)) for name, mesh in furniture().items()}
    write_scene(study.folder / "captures/a", leaning)
    for name, mesh in leaning.items():
        write_asset(study.asset("a", name), mesh)
    assert "Warnings: 0." in checked(study)


@pytest.mark.parametrize("is_removed", [True, False])
def test_a_slab_brings_no_advice_on_up(study, is_removed):
    panels = {
        f"panel_{at}": block((0.8, 0.15, 0.7), (x, 0, 0.35)) for at, x in enumerate((-0.5, 0.5))
    }
    shutil.rmtree(study.folder / "captures/a")
    write_scene(study.folder / "captures/a", panels)
    for name in panels:  # on its edge, the slab fills a panel's place
        parts = block((0.8, 0.15, 0.7), (0, 0, 0.35)), block((2.4, 2.1, 0.02), (0, 0, -0.01))
        write_asset(study.asset("a", name), trimesh.util.concatenate(parts))
    study.content["generators"]["made"]["remove_debris"] = is_removed
    assert "Warnings: 0." in checked(study)
