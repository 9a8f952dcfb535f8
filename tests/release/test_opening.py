"""Commands that read what the release stored."""

import json
import zipfile
from pathlib import Path

import pytest
import trimesh
from release.kept import file_bytes, file_losses, losses, objecttwin, read

from objecttwin import load_mesh, open_frozen

SCORE = ("status", "mask_iou", "coverage", "depth_l1_m", "yaw_ambiguous")


def purchases(state):
    records = Path("results/store/paid").rglob("record.json")
    return [path for path in records if read(path)["state"] == state]


def nodes_of(path):
    """Each node's name, extras and triangles, as another program reads them."""
    scene, data = trimesh.load_scene(path, process=False), path.read_bytes()
    document = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    nodes = {node["name"]: {"extras": node.get("extras", {})} for node in document["nodes"]}
    for name, node in nodes.items():
        placement, geometry = scene.graph[name]
        mesh = scene.geometry[geometry].copy().apply_transform(placement)
        node["triangles"] = mesh.triangles.ravel().tolist()
    return nodes


def test_the_frozen_scenes_give_the_stored_scores(stored):
    rows = read(stored / "results/tables/instances.parquet")
    rows = [row for row in rows if row["generator"] == "local"]
    assert len(rows) == 8
    for row in rows:
        scene = open_frozen(stored / "results", row["domain"], row["scene"])
        mesh = load_mesh(stored / "meshes/chair.glb")
        score = scene[row["instance"]].score(mesh, endpoint=row["endpoint"])
        found = {name: getattr(score, name) for name in SCORE}
        found["world_from_asset"] = score.world_from_asset.ravel().tolist()
        assert losses({name: row[name] for name in found}, found) == []


def test_the_audit_recomputes_the_results_and_accepts_their_lock(copy, stored):
    objecttwin("audit", "results", "--recompute", 1, "--seed", 3, "--lock", "room.lock.json")
    objecttwin("audit", "scene_results", "--skip-inputs")  # it looks where they were
    assert file_bytes(copy) == file_bytes(stored)


def test_the_audit_names_each_kind_of_file_that_is_altered(copy):
    altered = {
        "results": [
            "captures/den/depth/3.png",
            "listed/chair.obj",
            "results/tables/gaps.csv",
            "results/summary.json",
            "results/sensitivity/variants.csv",
            "results/frozen/room/007/depth/0.npz",
            "results/assets/room/bought/007/crate_1.glb",
            "results/provenance/cell/room/box.json",
        ],
        "scene_results": ["scene_results/results_paired.csv"],
    }
    for results, names in altered.items():
        for name in names:
            (copy / name).write_bytes((copy / name).read_bytes() + b"\n")
        printed = objecttwin("audit", results, "--skip-inputs", status=1)
        assert [name for name in names if name not in printed] == []


def test_the_audit_sees_a_changed_setting(copy):
    study = copy / "study.yaml"
    study.write_text(study.read_text().replace("hypotheses: 24", "hypotheses: 25"))
    assert "hypotheses" in objecttwin("audit", "results", status=1)


def test_lineage_gives_the_stored_digests_and_the_task(copy):
    rows = read("results/tables/instances.parquet")
    (row,) = (
        row
        for row in rows
        if (row["scene"], row["instance"]) == ("007", "crate_1")
        and (row["generator"], row["endpoint"]) == ("bought", "anchor")
    )
    (task,) = (
        record["task_id"]
        for record in map(read, purchases("done"))
        if record["task_id"] and "room/007/crate_1" in record["instances"]
    )
    for asked in (("--instance", "room/007/crate_1"), ("--cell", "room/bought")):
        printed = objecttwin("audit", "results", *asked)
        facts = row["asset_sha256"][:8], row["input_sha256"][:8], task, "painter-1"
        assert [fact for fact in facts if fact not in printed] == []


def test_the_lock_is_written_alike_and_a_different_one_is_refused(copy):
    objecttwin("audit", "results", "--write-lock", "again.json")
    lock = read("room.lock.json")
    assert losses(lock, read("again.json")) == []
    lock["domains"]["room"]["den"]["instances"]["chair_1"]["extent_m"] += 0.01
    (copy / "other.json").write_text(json.dumps(lock))
    assert "chair_1" in objecttwin("audit", "results", "--lock", "other.json", status=1)


def test_a_crate_holds_the_stored_tables(copy):
    objecttwin("audit", "results", "--crate", "crate.zip")
    with zipfile.ZipFile("crate.zip") as crate:
        assert "ro-crate-metadata.json" in crate.namelist()
        held = {crate.read(name) for name in crate.namelist()}
    tables = file_bytes("results/tables") | {"summary": Path("results/summary.json").read_bytes()}
    assert [name for name, content in tables.items() if content not in held] == []


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_stats_gives_the_stored_tables(stored, tmp_path, suffix):
    tables = stored / "results/tables"
    objecttwin("stats", tables / f"instances.{suffix}", "--out", tmp_path)
    names = "gaps scenes loso availability view_roles scores paired controls decomposition"
    assert file_losses(tables, tmp_path, *(f"{name}.*" for name in names.split())) == []


@pytest.mark.parametrize(
    ("twin", "flags"),
    [("made-anchor", ["--generator", "made"]), ("best", ["--best", "--with-scan"])],
)
def test_an_export_gives_the_stored_twin(copy, stored, twin, flags):
    old, new = (folder / "results/twin" / twin for folder in (stored, copy))
    for path in (*new.glob("room/*.glb"), *new.glob("transforms.*")):
        path.unlink()
    objecttwin("export", "results", *flags)
    assert file_losses(old, new, "*.csv", "*.parquet") == []
    manifest = read(old / "twin.json")
    assert manifest["scenes"].keys() == read(new / "twin.json")["scenes"].keys()
    for name in manifest["scenes"]:
        assert losses(nodes_of(old / name), nodes_of(new / name), name) == []


def test_a_twins_manifest_tells_its_own_files_from_the_users(copy):
    twin = copy / "results/twin/best"
    picks = "domain,scene,instance,generator,endpoint\nroom,007,crate_1,bought,anchor\n"
    (twin / "picks.csv").write_text(picks)
    (twin / "room/mine.glb").write_bytes(b"the user's")
    objecttwin("export", "results", "--best")
    assert (twin / "picks.csv").read_text() == picks
    assert sorted(path.name for path in twin.glob("room/*")) == ["007.glb", "mine.glb"]
    assert nodes_of(twin / "room/007.glb")["crate_1"]["extras"]["generator"] == "bought"


@pytest.mark.parametrize("results", ["results", "scene_results"])
def test_pruning_keeps_all_that_the_records_name_and_all_that_was_paid_for(copy, results):
    records = b"".join(file_bytes(copy / results / "provenance").values())
    used = {
        name: content
        for name, content in file_bytes(copy / results / "store").items()
        if name.startswith("paid/")
        or any(len(part) == 64 and part.encode() in records for part in name.split("/"))
    }
    assert len(used) > 10
    objecttwin("store", results, "--prune")
    left = file_bytes(copy / results / "store")
    assert [name for name in used if left.get(name) != used[name]] == []


@pytest.mark.parametrize("flags", [["--give-up"], ["--task", "task-99"]])
def test_the_ledgers_open_request_is_listed_and_can_be_settled(copy, flags):
    (failed,), (unknown,) = (
        [path.parent.name[:12] for path in purchases(state)] for state in ("failed", "unknown")
    )
    listed = objecttwin("paid")
    assert failed in listed
    assert unknown in listed
    objecttwin("paid", failed, *flags, status=1)
    objecttwin("paid", unknown, *flags)
    after = objecttwin("paid", "--results", "results")
    assert after != listed
    assert ("task-99" in after) == ("--task" in flags)
