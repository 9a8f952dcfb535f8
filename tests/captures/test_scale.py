"""A capture with a unit of its own is brought to metres, or refused."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from support.checking import check, command, succeeding, write_study
from support.layouts import CUBE, CUBE_TRIANGLES, Y_UP_FROM_Z_UP, as_domain, open_only
from support.layouts_files import glb, put
from support.own_units import in_own_unit
from support.tiny_study import TinyStudy, block, furniture

from objecttwin import captures, load_mesh
from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Instance, Scan
from objecttwin.captures.deriving.heights import standing_height_m
from objecttwin.captures.formats.frames import FramesReader
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout
from objecttwin.geometry.mesh import Mesh
from objecttwin.steps import freeze
from objecttwin.steps.planner import Planner
from objecttwin.steps.room import _own_surface
from objecttwin.study.loading import load_study

CHAIR = {"instance": "chair_1", "height_m": 0.9}  # a seat of 0.4 m and a back of 0.5


@pytest.fixture
def study(tmp_path, no_colour_fit):
    return TinyStudy(tmp_path, scenes=("a",))


def scale_of(study, domain):
    return json.loads((study.results / f"frozen/{domain}/a/scene.json").read_bytes()).get("scale")


@pytest.fixture(scope="module")
def scaled(tmp_path_factory):
    """The room in metres, in a small unit by number, and in a large one by height."""
    study = TinyStudy(tmp_path_factory.mktemp("scaled"), scenes=("a",))
    in_own_unit(study, "small", 0.02, scale={"a": 0.02})
    in_own_unit(study, "large", 50, scale={"a": CHAIR}, up="auto")
    study.run()
    return study


def test_a_room_scores_alike_in_any_unit_by_number_or_by_height(scaled):
    def scores(domain):
        rows = scaled.table("instances", domain=domain)
        return [row[measure] for row in rows for measure in ("mask_iou", "depth_l1_m")]

    assert 0 < min(scores("room")[::2]) < 0.9
    assert scale_of(scaled, "room") is None
    for name in ("small", "large"):
        assert scores(name) == pytest.approx(scores("room"), abs=0.002)
    assert scale_of(scaled, "large") == CHAIR | {"m_per_unit": 50}
    doubts = json.loads((scaled.results / "summary.json").read_bytes())["verdict"]["doubts"]
    assert "comes from the study's `scale`" in doubts[0]


def test_the_room_and_the_twin_take_the_scale_that_was_frozen(scaled):
    frozen = json.loads(next(scaled.results.glob("provenance/freeze/large/*")).read_bytes())
    floor = _own_surface(frozen, SceneIndex(scaled.results / "frozen/large/a")).read()
    succeeding("export", scaled.results, "--generator", "made", "--with-scan")
    (twin,) = scaled.results.glob("twin*/**/large/a.glb")
    assert [np.ptp(one.vertices[:, 0]) for one in (floor, load_mesh(twin))] == pytest.approx([8, 8])


def test_world_from_scene_leads_to_the_capture_s_unit(study):
    in_own_unit(study, "room", 50, scale={"a": CHAIR})
    parts = {name: mesh.apply_scale(1 / 25) for name, mesh in furniture().items()}
    trimesh.Scene(parts).export(study.folder / "whole.glb")
    halving = np.diag([0.5, 0.5, 0.5, 1]).ravel().tolist()
    study.content["generators"] = {"whole": {"scene": "whole.glb", "world_from_scene": halving}}
    study.run("match", "room", "a", "whole")
    record = json.loads(next(study.results.glob("provenance/match/**/*.json")).read_bytes())
    (row,) = record["rows"]["whole_scenes"]
    assert (row["scale"], row["n_matched"]) == (pytest.approx(25), 2)


def test_one_scene_s_scale_freezes_no_other_again(study):
    study.add_scene("b", 1)
    study.content["domains"]["room"]["scale"] = {"a": 1, "b": 1}

    def tasks():
        planner = Planner(study.save(), Layout(study.results))
        return [freeze.plan(planner, "room", scene).task for scene in "ab"]

    study.results.mkdir()
    before = tasks()
    study.content["domains"]["room"]["scale"]["b"] = 1.1
    assert [old == new for old, new in zip(before, tasks(), strict=True)] == [True, False]


def crate_box(m_per_unit):
    """Round `crate_1`, which is 0.3 m high, as it is drawn in the capture's own unit."""
    placed = np.diag([0.9, 0.9, 0.5, 1])
    placed[:3, 3] = 0.55, -0.1, 0.2
    return (
        "crate",
        CUBE,
        CUBE_TRIANGLES,
        np.diag([*[1 / m_per_unit] * 3, 1]) @ Y_UP_FROM_Z_UP @ placed,
    )


def test_boxes_that_are_drawn_before_the_scale_is_known_hold_afterwards(study):
    pytest.importorskip("open3d")
    keys = {"objects": None, "scale": {}, "tolerance_m": 0.1, "fusion": {"max_frames": 4}}
    domain = in_own_unit(study, "room", 50, **keys)
    assert "in the capture's own unit" in command("export-scan", study.save()).output
    scan = load_mesh(next(study.results.rglob("a.glb")))
    assert scan.vertices[:, 1].max() == pytest.approx(0.9 / 50, rel=0.05)

    def height_m(shift_m, scale):
        moved = np.eye(4)
        moved[1, 3] = shift_m / 50
        nodes = [crate_box(50), ("scan", scan.vertices, scan.faces, moved)]
        boxes = put(study.folder / "boxes" / "a.glb", glb(nodes)).parent
        (crate,) = open_only(domain, boxes=boxes, scale={"a": scale}).read_scan().instances
        return crate.mesh.vertices[:, 2].max()

    assert height_m(0, {"instance": "crate", "height_m": 0.3}) == pytest.approx(0.3, abs=0.01)
    with pytest.raises(InputError, match="from where it was exported"):
        height_m(0.3, 50)


def test_a_height_gives_a_small_unit_too(study):
    capture = open_only(in_own_unit(study, "room", 0.02, scale={"a": CHAIR}))
    assert capture.scale["m_per_unit"] == 0.02


def test_a_sheet_s_boxes_are_in_the_capture_s_unit(study):
    domain = in_own_unit(study, "room", 0.002, objects=None, scale={"a": 0.002}, mesh="whole.ply")
    folder = study.folder / "room" / "a"
    whole = trimesh.util.concatenate([*map(trimesh.load, (folder / "objects").iterdir())])
    whole.subdivide_to_size(150).export(folder / "whole.ply")
    text = "scene,instance,x,y,z,size_x,size_y,size_z\na,crate,275,-50,100,450,450,250"
    (crate,) = open_only(domain, boxes=put(folder / "boxes.csv", text)).read_scan().instances
    assert crate.mesh.vertices[:, 2].max() == pytest.approx(0.3)


def test_a_height_runs_from_the_surface_below_though_the_legs_are_lost():
    def height_m(piece, *others):
        whole = trimesh.util.concatenate([piece, *others])
        instance = Instance("it", "it", Mesh(piece.vertices, piece.faces))
        scan = Scan([instance], np.array([0, 0, 1.0]), Mesh(whole.vertices, whole.faces))
        return standing_height_m(instance, scan, 0.05)

    def sides(size, centre):
        one = block(size, centre)
        return one.submesh([np.flatnonzero(one.face_normals[:, 2] > -0.5)], append=True)

    floor, bench = sides((9, 9, 0.1), (0, 0, -0.05)), sides((1, 1, 0.5), (0, 0, 0.25))
    assert height_m(sides((0.5, 0.5, 0.6), (0, 0, 0.6)), floor) == pytest.approx(0.9)
    assert height_m(sides((0.1, 0.1, 0.18), (0, 0, 0.61)), floor, bench) == pytest.approx(0.2)
    jar, scrap = sides((0.2, 0.2, 0.4), (0.3, 0, 0.7)), sides((0.01, 0.05, 0.2), (0.5, 0, 0.4))
    assert height_m(jar + scrap, floor, bench) == pytest.approx(0.4)  # a scrap of the bench's side
    assert height_m(sides((0.5, 0.1, 0.4), (0, 0, 1.5)), floor) is None  # it hangs
    scrap = sides((0.05, 0.05, 0.01), (0.3, 0, 0.28))
    assert height_m(sides((0.5, 0.5, 0.6), (0, 0, 0.6)), scrap) is None  # its floor is hidden


def test_a_format_with_no_scale_is_refused_and_init_and_check_say_how(study, monkeypatch):
    read = FramesReader.read_stream
    monkeypatch.setattr(FramesReader, "read_stream", lambda it: replace(read(it), is_metric=False))
    how = "`scale: {a: {instance: chair_1, height_m: 0.82}}`"
    with pytest.raises(InputError, match="has no metric scale") as refusal:
        study.run()
    assert how in str(refusal.value)
    checked = check(study.file)
    assert checked.exit_code == 1
    assert how in checked.output

    first = study.folder / "first.yaml"
    assert how in succeeding("init", study.folder / "captures", "--study", first)
    assert "    # scale:\n" in first.read_text()


def test_check_prints_the_scale_and_the_heights_that_follow(study):
    domain = in_own_unit(study, "room", 50, scale={"a": CHAIR})
    output = check(write_study(study.file, {"domains": {"room": domain}})).output
    assert "one unit is 50 m, by the height of chair_1." in output
    assert "chair_1 0.900 m, crate_1 0.300 m." in output
    assert "Faults: 0. Warnings: 0." in output


@pytest.mark.parametrize(
    ("scale", "told"),
    [
        ({"a": 1 / 50}, "the metres in one unit, not the units in a metre"),
        ({"a": CHAIR | {"height_m": 90}}, "a height is in metres"),
        ({"a": CHAIR | {"instance": "chair1"}}, "Did you mean 'chair_1'"),
        ({"a": None}, "has no metric scale"),
        ({"a": 50, "kitchen": 2}, "scale: .* has no scene 'kitchen'"),
        ({"a": {"instance": "chair_1"}}, r"scale\.a: give the metres in one unit, or else"),
        (50, "name the scene"),
        (CHAIR, "name the scene"),
    ],
)
def test_a_wrong_scale_is_refused_with_its_fix(study, scale, told):
    in_own_unit(study, "room", 50, scale=scale)
    with pytest.raises(InputError, match=told):
        study.run("inventory")


def test_a_decimal_comma_is_refused(tmp_path):
    study = put(tmp_path / "study.yaml", "domains: {d: {format: colmap, root: ., scale: {a: 2,5}}}")
    with pytest.raises(InputError, match=r"with a point, as in 2\.5"):
        load_study(study)


def test_a_guess_is_never_used_unless_it_is_asked_for(study):
    domain = as_domain(in_own_unit(study, "room", 50, scale={"a": CHAIR}))
    with pytest.raises(InputError, match="has no metric scale"):
        captures.reader_of(domain, "a").stream  # noqa: B018


def test_bop_takes_no_scale(study):
    study.content["domains"]["room"] = {"format": "bop", "root": ".", "scale": {"1": 2}}
    with pytest.raises(InputError, match="takes no `scale`"):
        load_study(study.save())
