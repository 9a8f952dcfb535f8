"""A lock from before a correction verifies, or the audit names the correction."""

import json

import numpy as np
from support.checking import change_depth
from support.layouts import LAYOUTS, open_only

from objecttwin.audit.lock import departures, explanations, scene_lock
from objecttwin.audit.values import changed_settings
from objecttwin.base.digests import file_digest
from objecttwin.base.files import write_json
from objecttwin.formats.frozen.files import FORMAT_VERSION, SCENE_FILE, STUDY_FILE
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.settings import Protocol
from objecttwin.protocol.freeze import Freezer, take_inventory
from objecttwin.protocol.writing import write_scene


def lock_of(domain, folder, **keys):
    capture, settings = open_only(domain, **keys), Protocol()
    scan = capture.read_scan()
    inventory = take_inventory(scan.instances, None, None, settings)
    freezer = Freezer.of(capture.frames, scan.up, 0.05, settings)
    folder.mkdir()
    write_scene(folder, inventory, freezer, None, capture.corrections)
    study = {"format_version": FORMAT_VERSION, "occlusion": "none", "scene_group": "room"}
    write_json(folder / STUDY_FILE, study | {"scene_sha256": file_digest(folder / SCENE_FILE)})
    return scene_lock(SceneIndex(folder))


def test_holes_as_65535_explain_an_older_lock(tmp_path, monkeypatch):
    domain = LAYOUTS["frames"](tmp_path)
    zero = lock_of(domain, tmp_path / "zero")
    change_depth(tmp_path.rglob("depth/[0-9]*.png"), lambda depth: np.where(depth, depth, 65535))
    most = lock_of(domain, tmp_path / "most")
    assert "corrections" not in zero and not [*departures(zero, most), *explanations(zero, most)]
    monkeypatch.setattr(
        "objecttwin.captures.files.images._GREATEST", 2**16
    )  # as before the correction
    (why,) = explanations(lock_of(domain, tmp_path / "old"), most)
    assert "holes_as_65535" in why


def test_replicas_gravity_explains_an_older_lock(tmp_path):
    domain = LAYOUTS["replica_vmap"](tmp_path)
    (info,) = tmp_path.rglob("info_semantic.json")
    info.write_text(json.dumps(json.loads(info.read_text()) | {"gravity_dir": [0, 0.15, -0.99]}))
    (why,) = explanations(
        lock_of(domain, tmp_path / "z", up="z"), lock_of(domain, tmp_path / "new")
    )
    assert "replica_gravity" in why


def test_replicas_former_default_up_is_no_changed_setting():
    def task(**keys):
        return {"domain": "a", "capture": {"format": "replica", **keys}}

    now, z = task(depth_along="z"), [0.0, 0.0, 1.0]
    assert not [*changed_settings(task(up=z), now)]
    assert [*changed_settings(task(up=z, depth_along="z"), now)]


def test_a_bop_scene_from_before_whole_scans_has_no_changed_setting():
    before = {"domain": "a", "capture": {"format": "bop"}}
    now = before | {"whole_scans": True}
    assert not [*changed_settings(before, now)]
    assert [*changed_settings(before | {"whole_scans": False}, now)]
