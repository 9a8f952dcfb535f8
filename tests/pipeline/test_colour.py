"""The colour measures in a study. Photographs are of a known field of colour, at their own size."""

import shutil

import numpy as np
import pytest
import trimesh
from PIL import Image
from support.auditing import Audit
from support.tiny_study import TinyStudy, block, furniture, ring, write_scene

from objecttwin import render_depth
from objecttwin.assets.colours import colour_fault, has_colour
from objecttwin.base.errors import InputError
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.settings import Statistics
from objecttwin.measures import encoders
from objecttwin.meshes import load_appearance
from objecttwin.protocol.colour import ColourView
from objecttwin.protocol.reading import FrozenScene, source_images
from objecttwin.stats.compute import all_statistics
from objecttwin.stats.reading import read_instances

SHAPE = (170, 250)
INTRINSICS = np.array([[260.0, 0, 131.0], [0, 250.0, 70.5], [0, 0, 1]])
CHAIR = furniture()["chair_1"]
POSES = ring(3)
COLOUR = ("psnr_db", "ssim")


def srgb_at(points_m):
    """The colour is linear in the position, so that vertex colours hold it exactly."""
    linear = (0.5 + 0.7 * (points_m - CHAIR.bounds.mean(axis=0))).clip(0.01, 1)
    return 1.055 * linear ** (1 / 2.4) - 0.055


def photograph(pose):
    depth_m = render_depth(CHAIR.vertices, CHAIR.faces, INTRINSICS, pose[None], SHAPE)[0]
    rows, columns = np.nonzero(np.isfinite(depth_m))
    seen = np.linalg.solve(INTRINSICS, [columns, rows, np.ones_like(rows)]) * depth_m[rows, columns]
    image = np.zeros((*SHAPE, 3), np.uint8)
    image[rows, columns] = np.rint(255 * srgb_at((seen.T - pose[:3, 3]) @ pose[:3, :3]))
    return Image.fromarray(image)


def write_obj(path, mesh, colours=None, head=""):
    rows = mesh.vertices if colours is None else np.hstack([mesh.vertices, colours])
    lines = [f"v {' '.join(map(str, row))}" for row in rows]
    lines += [f"f {' '.join(map(str, face))}" for face in mesh.faces + 1]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(head + "\n".join(lines) + "\n")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("colour"), scenes=())
    scene = study.folder / "captures" / "a"
    write_scene(scene, {"chair_1": CHAIR}, POSES)
    np.savetxt(scene / "color.txt", INTRINSICS)
    for frame, pose in enumerate(POSES):
        photograph(pose).save(scene / "color" / f"{frame}.png")
    speck = block((0.01,) * 3, (3, 0, 3))
    messy = trimesh.util.concatenate([speck, CHAIR])
    colours = srgb_at(messy.vertices)
    messy.vertices[:, 0] *= -1
    write_obj(study.folder / "true/chair_1.obj", CHAIR, srgb_at(CHAIR.vertices))
    write_obj(study.folder / "messy/chair_1.obj", messy, colours)
    write_obj(study.folder / "plain/chair_1.obj", CHAIR)
    write_obj(study.folder / "broken/chair_1.obj", CHAIR, head="mtllib a.mtl\nusemtl a\n")
    (study.folder / "broken/a.mtl").write_text("newmtl a\nKd 1 0 0\nmap_Kd gone.png\n")
    generators = {
        name: {"assets": f"{name}/{{instance}}.obj", "up": "z"}
        for name in ("true", "messy", "plain", "broken")
    }
    generators["true"]["frame"] = "world"
    generators["messy"] |= {"mirrored": True, "remove_debris": True}
    study.content["domains"]["room"]["color_intrinsics"] = "color.txt"
    study.content |= {
        "generators": generators | {"box": {"baseline": "box"}},
        "scoring": {"color": True, "fitted": False, "surface": False},
        "controls": [{"one_view_fit": {"cells": "*/messy"}}],
    }
    study.run("report")
    return study


@pytest.fixture
def small(study, tmp_path):
    """The same scene, with one generator and nothing run."""
    other = TinyStudy(tmp_path, scenes=())
    for part in ("captures", "true"):
        shutil.copytree(study.folder / part, tmp_path / part)
    other.content = study.content | {
        "generators": {"true": study.content["generators"]["true"]},
        "scoring": dict(study.content["scoring"]),
        "controls": [],
    }
    return other


def row_of(study, generator, endpoint="anchor"):
    (row,) = study.table("instances", generator=generator, endpoint=endpoint)
    return row


def pictures_of(study, generator, world_from_asset):
    index = SceneIndex(study.results / "frozen/room/a")
    instance = FrozenScene(index)["chair_1"].instance
    asset = load_appearance(study.folder / generator / "chair_1.obj")
    view = ColourView(instance, source_images(index, instance), asset)
    return view.pictures(np.reshape(world_from_asset, (4, 4)))


def test_the_true_asset_renders_as_the_photograph(study):
    render, photo, overlap = pictures_of(study, "true", np.eye(4))
    # The frozen photograph is a JPEG.
    assert np.median(abs(render[overlap].astype(int) - photo[overlap])) <= 1
    given = row_of(study, "true", "as_given")
    assert given["psnr_db"] > 35
    assert given["ssim"] > 0.9


def test_the_pictures_cover_the_overlap_and_no_more(study):
    moved = trimesh.transformations.translation_matrix([0.1, 0.1, 0.05])
    scorer = FrozenScene(SceneIndex(study.results / "frozen/room/a"))["chair_1"]
    (score,) = scorer.score_placed(scorer.scan, [moved])
    (source,) = (view for view in score.views if view.role == "source")
    assert source.overlap_px < 0.8 * min(source.support_px, source.render_px)
    expected_px = source.overlap_px * 260 * 250 / 150**2
    assert pictures_of(study, "true", moved).overlap.sum() == pytest.approx(expected_px, rel=0.03)
    assert pictures_of(study, "true", trimesh.transformations.translation_matrix([0, 0, 9])) is None


def test_mirroring_and_removing_debris_keep_the_colours_in_place(study):
    messy, true = row_of(study, "messy"), row_of(study, "true")
    assert messy["debris"].startswith("removed")
    assert [messy[name] for name in COLOUR] == pytest.approx([true[name] for name in COLOUR], 1e-3)


def test_a_control_is_measured_at_its_own_pose(study):
    row = row_of(study, "messy", "one_view_fit")
    render, photo, overlap = pictures_of(study, "messy", row["world_from_asset"])
    error = np.mean((render[overlap].astype(float) - photo[overlap]) ** 2)
    assert row["psnr_db"] == pytest.approx(10 * np.log10(255**2 / error))
    (change,) = study.table("controls", generator="messy", endpoint="one_view_fit", measure="ssim")
    assert change["change"] == pytest.approx(row["ssim"] - row_of(study, "messy")["ssim"])
    assert change["change"] != 0


def test_no_colour_is_null_and_a_lost_texture_is_noted_too(study):
    plain, broken, box = (row_of(study, name) for name in ("plain", "broken", "box"))
    assert {row[name] for row in (plain, broken, box) for name in COLOUR} == {None}
    assert (plain["note"], broken["status"]) == (None, "visible")
    assert "the texture 'gone.png' is missing" in broken["note"]
    assert broken["mask_iou"] == plain["mask_iou"] > 0.5
    assert "gone.png" in (study.results / "cells/room/broken/summary.json").read_text()


def test_colour_is_compared_but_has_no_gap_and_the_csv_gives_the_same(study):
    tables = {name: study.table(name) for name in ("gaps", "scores", "paired")}
    again = all_statistics(read_instances(study.results / "tables/instances.csv"), Statistics())
    true, messy = row_of(study, "true")["ssim"], row_of(study, "messy")["ssim"]
    for found in (tables, again):
        assert not {row["measure"] for row in found["gaps"]} & {*COLOUR}
        own = {
            name: [
                row
                for row in found[name]
                if (row["measure"], row["endpoint"]) == ("ssim", "anchor")
            ]
            for name in ("scores", "paired")
        }
        scores = {(row["generator"], row["score"], row["scan_score"]) for row in own["scores"]}
        assert {one for one in scores if one[1:] != (None, None)} == {
            ("true", true, None),
            ("messy", messy, None),
        }
        (pair,) = (row for row in own["paired"] if row["n_instances"])
        assert pair["difference"] == pytest.approx(messy - true)


def test_the_report_shows_the_scores(study):
    table = (study.results / "report/tables/colour.md").read_text()
    assert f"{row_of(study, 'true')['psnr_db']:.2f}" in table
    assert "plain" not in table


@pytest.mark.parametrize("is_on", [True, False])
def test_another_photograph_is_scored_again_only_with_colour_on(small, is_on):
    small.content["scoring"]["color"] = is_on
    small.run("score", "room", "a", "true")
    for file in (small.folder / "captures/a/color").iterdir():
        Image.open(file).point(lambda level: 255 - level).save(file)
    computed = small.run("score", "room", "a", "true").computed
    assert ("score room/a/true chair_1" in computed) == is_on


def test_the_models_revision_is_in_the_key_and_the_audit_recomputes(small, monkeypatch):
    class MeanColour:
        def __init__(self, folder, threads):
            pass

        def embed(self, images):
            means = np.mean(images, axis=(1, 2)) - 128
            return means / np.linalg.norm(means, axis=1, keepdims=True)

    def run_with(revision):
        (folder := small.folder / revision).mkdir()
        monkeypatch.setattr(encoders, "fetch", lambda _: encoders.Checkpoint(folder, revision))
        return small.run().computed

    monkeypatch.setattr(encoders, "require_installed", lambda: None)
    monkeypatch.setattr(encoders, "ImageEncoder", MeanColour)
    small.content["scoring"]["dinov2"] = True
    run_with("first")
    assert 0.99 < row_of(small, "true", "as_given")["dinov2_similarity"] <= 1
    (small.folder / "first").rmdir()
    assert "which needs DINOv2" in Audit(small.results, "--recompute", 1).passes().text
    assert "score room/a/true chair_1" in run_with("second")
    assert "which needs DINOv2" not in Audit(small.results, "--recompute", 1).passes().text


def test_a_missing_extra_stops_the_planning(small, monkeypatch):
    monkeypatch.setattr(encoders, "find_spec", lambda _: None)
    small.content["scoring"]["dinov2"] = True
    with pytest.raises(InputError, match=r"study.yaml: scoring.dinov2: .*\[controls\]"):
        small.run()
    assert not (small.results / "frozen").exists()


@pytest.mark.parametrize(
    ("library", "has_uvs", "is_coloured", "fault"),
    [
        ("newmtl a\nKd 1 1 1", True, False, None),
        ("newmtl a\nKd 1 0 0", False, True, None),
        ("newmtl a\nmap_Kd good.png", True, True, None),
        ("newmtl a\nmap_Kd good.png", False, True, "no texture coordinates"),
        ("newmtl a\nmap_Kd a.mtl", True, True, "cannot be decoded"),
        ("newmtl a\nmap_Kd deep.png", True, True, "cannot be decoded"),
        ("newmtl a\nKd 1 0 0\nmap_Kd gone.png", True, True, "'gone.png' is missing"),
        ("newmtl b", True, False, "the material 'a' is missing"),
    ],
)
def test_which_materials_are_colours_and_which_are_faults(
    tmp_path, library, has_uvs, is_coloured, fault
):
    Image.new("RGB", (2, 2)).save(tmp_path / "good.png")
    Image.new("I;16", (2, 2)).save(tmp_path / "deep.png")
    (tmp_path / "a.mtl").write_text(library)
    face = "vt 0 0\nvt 1 0\nf 1/1 2/2 3/1\n" if has_uvs else "f 1 2 3\n"
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\n" + face)
    surface = load_appearance(tmp_path / "a.obj")
    assert has_colour(surface) == is_coloured
    assert fault in colour_fault(surface) if fault else colour_fault(surface) is None


@pytest.mark.parametrize("head", ["mtllib gone.mtl\nusemtl None.004\n", "usemtl a\n"])
def test_a_material_that_never_had_a_definition_is_no_fault(tmp_path, head):
    write_obj(tmp_path / "a.obj", CHAIR, head=head)
    assert colour_fault(load_appearance(tmp_path / "a.obj")) is None


def test_a_gltf_or_a_ply_whose_texture_is_gone_has_a_fault(tmp_path):
    mesh = block((1, 1, 1), (0, 0, 0))
    mesh.visual = trimesh.visual.TextureVisuals(
        mesh.vertices[:, :2], image=Image.new("RGB", (2, 2))
    )
    mesh.export(tmp_path / "a.glb")
    assert colour_fault(load_appearance(tmp_path / "a.glb")) is None
    data = (tmp_path / "a.glb").read_bytes()
    (tmp_path / "a.glb").write_bytes(data.replace(b'"source":0', b'"source":7'))
    data = mesh.export(file_type="ply").replace(
        b"element", b"comment TextureFile a.png\nelement", 1
    )
    (tmp_path / "a.ply").write_bytes(data)
    for name in ("a.glb", "a.ply"):
        assert "is missing" in colour_fault(load_appearance(tmp_path / name))
