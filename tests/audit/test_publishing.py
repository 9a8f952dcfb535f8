"""The lock and the RO-Crate."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image
from support.auditing import Audit, flipped
from support.tiny_study import TinyStudy, furniture, posed, write_scene

pytestmark = pytest.mark.usefixtures("recalling")


@pytest.fixture(scope="module")
def lock(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("author"))
    study.run("inventory")
    Audit(study.results, "--write-lock", study.folder / "lock.json").passes()
    return study.folder / "lock.json"


def test_a_lock_holds_ids_and_digests_but_no_path(lock):
    chair = json.loads(lock.read_bytes())["domains"]["room"]["a"]["instances"]["chair_1"]
    depth = np.asarray(Image.open(lock.parent / "captures/a/depth/3.png"), "<f4")
    assert chair["frames"]["3"]["depth_sha256"] == hashlib.sha256(depth.tobytes()).hexdigest()
    assert "/" not in lock.read_text() and lock.stat().st_size < 12_000


def test_a_lock_survives_last_bits_and_other_encoders(tiny, lock, monkeypatch):
    dice = np.random.default_rng(0)
    for path in sorted(tiny.folder.glob("captures/*/poses/*.txt")):
        pose = np.loadtxt(path)
        pose[:3] *= 1 + 1e-12 * dice.standard_normal((3, 4))
        np.savetxt(path, pose)
    for path in sorted(tiny.folder.glob("captures/*/*/*.png")):
        pixels = np.asarray(Image.open(path))
        Image.fromarray(pixels).save(path, compress_level=1)
    save = Image.Image.save

    def other_encoder(image, file, format=None, **options):
        save(image, file, format, **options | {"compress_level": 9, "quality": 90})

    monkeypatch.setattr(Image.Image, "save", other_encoder)
    tiny.run("inventory")
    crop = "results/inputs/room/a/chair_1.png"
    assert (tiny.folder / crop).read_bytes() != (lock.parent / crop).read_bytes()
    assert "freezing of 2 scenes agrees" in Audit(tiny.results, "--lock", lock).passes().text


def other_depth(study):
    path = study.folder / "captures/b/depth/3.png"
    depth = np.array(Image.open(path))
    depth[0, 0] += 1
    Image.fromarray(depth).save(path)


def other_colour(study):
    for path in study.folder.glob("captures/b/color/*.png"):
        Image.fromarray(np.asarray(Image.open(path))[..., ::-1]).save(path)


def moved_chair(study):
    objects = furniture(1)
    posed(objects["chair_1"], at=(0.002, 0, 0)).export(
        study.folder / "captures/b/objects/chair_1.obj"
    )


def other_scene(study):
    shutil.rmtree(study.folder / "captures/b")
    write_scene(study.folder / "captures/c", furniture(1))


@pytest.mark.parametrize(
    ("change", "scenes", "told"),
    [
        (other_depth, "b", "frames.3.depth_sha256"),
        (other_colour, "b", "crop.mean_colour"),
        (moved_chair, "b", "chair_1.centroid_m"),
        (other_scene, "bc", "the lock has no such scene"),
        (lambda one: one.content.update(protocol={"views": 4}), "ab", "views is locked as 5"),
    ],
)
def test_other_freezing_departs_from_the_lock(tiny, lock, change, scenes, told):
    change(tiny)
    tiny.run("inventory")
    folders = (tiny.results / "frozen/room" / scene for scene in scenes)
    assert told in Audit(tiny.results, "--lock", lock).names("differs", *folders).text


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda text: text[:500], "not a whole lock"),
        (lambda text: "[1]", "not a whole lock"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "newer"),
        (lambda text: text.replace('"room"', '"hall"'), "its domains are hall"),
        (lambda text: text.replace('"extent_m": ', '"extent_m": "x", "was": '), "locked as"),
    ],
)
def test_a_lock_that_does_not_fit(lock, tmp_path, change, told):
    (tmp_path / "lock.json").write_text(change(lock.read_text()))
    audit = Audit(lock.parent / "results", "--lock", tmp_path / "lock.json")
    assert audit.code == 1 and told in audit.text


def test_nothing_is_published_from_faulty_results_or_over_a_file(whole, tmp_path):
    with flipped(whole.results / "tables/gaps.csv", 80):
        audit = Audit(whole.results, "--write-lock", tmp_path / "a", "--crate", tmp_path / "b")
    assert audit.code == 1 and not list(tmp_path.iterdir())
    before = whole.file.read_bytes()
    assert Audit(whole.results, "--write-lock", whole.file).code == 2
    assert whole.file.read_bytes() == before


@pytest.fixture(scope="module")
def crate(whole, tmp_path_factory):
    path = tmp_path_factory.mktemp("crate") / "study.zip"
    Audit(whole.results, "--crate", path).passes()
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_crate_holds_the_tables_and_no_licence_bound_data(whole, crate):
    for path in whole.results.glob("tables/*"):
        assert crate[f"tables/{path.name}"] == path.read_bytes()
    assert {Path(name).suffix for name in crate} == {
        "",
        ".smk",
        ".yaml",
        ".json",
        ".csv",
        ".parquet",
    }
    assert not any(name.startswith(("frozen", "inputs", "store", "provenance")) for name in crate)
    assert not any(str(whole.folder.parent).encode() in data for data in crate.values())


def test_a_crate_meets_the_workflow_run_profile(crate):
    graph = {one["@id"]: one for one in json.loads(crate["ro-crate-metadata.json"])["@graph"]}
    root, profile = graph["./"], "https://w3id.org/ro/wfrun/workflow/0.5"
    assert {"@id": profile} in root["conformsTo"] and graph[profile]["@type"] == "CreativeWork"
    assert all(root[key] for key in ("name", "description", "datePublished", "license"))
    workflow = graph[root["mainEntity"]["@id"]]
    assert set(workflow["@type"]) == {"File", "SoftwareSourceCode", "ComputationalWorkflow"}
    assert graph[workflow["programmingLanguage"]["@id"]]["name"] == "Snakemake"
    action = graph[root["mentions"][0]["@id"]]
    assert (action["@type"], action["instrument"]) == ("CreateAction", root["mainEntity"])
    assert {"@id": "study.yaml"} in action["object"] and {"@id": "lock.json"} in action["result"]
    assert {unquote(one["@id"]) for one in root["hasPart"]} == crate.keys() - {
        "ro-crate-metadata.json"
    }
    for one in action["result"]:
        data = crate[unquote(one["@id"])]
        assert graph[one["@id"]]["sha256"] == hashlib.sha256(data).hexdigest()
