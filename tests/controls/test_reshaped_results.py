"""`reshaped` in a study: its stored deformations, its headline, the API and the audit."""

import numpy as np
import pytest
from support.auditing import Audit
from support.tiny_study import TinyStudy, chair, write_asset

from objecttwin import load_mesh, open_frozen
from objecttwin.audit import deformations
from objecttwin.geometry.mesh import Mesh
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.stats.printout import controls_text, headline_rows
from objecttwin.stats.wording import changes_by_endpoint


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = TinyStudy(tmp_path_factory.mktemp("reshaped"), scenes=["a"])
    write_asset(study.folder / "flipped/chair_1.glb", chair(0.3).apply_scale([-1, 1, 1]))
    study.content["generators"]["flipped"] = {"assets": "flipped/{instance}.glb", "mirrored": True}
    study.content |= {"controls": ["reshaped"], "scoring": {}}
    study.run()
    return study


def row_of(study, table, generator="made"):
    (row,) = study.table(table, instance="chair_1", generator=generator, endpoint="reshaped")
    return row


def test_the_tables_give_back_the_mesh_that_was_scored(study):
    instance = open_frozen(study.results, "room", "a")["chair_1"]
    files = {"made": study.asset("a", "chair_1"), "flipped": study.folder / "flipped/chair_1.glb"}
    for generator, file in files.items():
        row, stored = (row_of(study, name, generator) for name in ("instances", "deformations"))
        mesh = deformed(Appearance(load_mesh(file)), stored["deformation"]).mesh
        pose = np.reshape(row["world_from_asset"], (4, 4))
        again = instance.score(mesh, endpoint="as_given", world_from_asset=pose)
        assert again.novel_mask_iou == row["novel_mask_iou"] > 0.95
    assert not study.table("deformations", generator="flipped", instance="crate_1")


def test_python_gives_the_pipelines_numbers_and_the_deformed_mesh(study):
    instance, row = open_frozen(study.results, "room", "a")["chair_1"], row_of(study, "instances")
    mesh = load_mesh(study.asset("a", "chair_1"))
    score = instance.score(mesh, endpoint="reshaped")
    assert score.deformation == row_of(study, "deformations")["deformation"]
    assert (score.mask_iou, score.chamfer_m) == (row["mask_iou"], row["chamfer_m"])
    assert len(instance.renders(mesh, score)) == row["n_views"]
    bent = Mesh(score.deformed(mesh.vertices), mesh.faces)
    again = instance.score(bent, endpoint="as_given", world_from_asset=score.world_from_asset)
    assert again.views == score.views


@pytest.mark.parametrize("endpoint", ["grounded", "reshaped_grounded"])
def test_python_refuses_a_control_that_needs_the_whole_scene(study, endpoint):
    instance = open_frozen(study.results, "room", "a")["chair_1"]
    with pytest.raises(ValueError, match="all of a scene's assets"):
        instance.score(study.asset("a", "chair_1"), endpoint=endpoint)


def test_its_headline_is_on_the_novel_views_or_else_called_optimistic(study):
    rows = study.table("controls", generator="made", measure="mask_iou")
    views = {endpoint: row["views"] for endpoint, row, _ in changes_by_endpoint(rows, ())}
    assert views == {"bounds_anchor": "all", "fitted": "all", "reshaped": "novel"}
    one_view = [row | {"change": None} if row["views"] == "novel" else row for row in rows]
    for found, remark in ((rows, "novel views"), (one_view, "optimistic")):
        lines = controls_text(headline_rows(found, []), 0.95, ())
        assert remark in next(line for line in lines if "reshaped" in line)


def test_the_audit_makes_each_mesh_again_from_its_deformation(study, monkeypatch):
    assert "3 stored deformations" in Audit(study.results, "--recompute", 1).passes().text
    monkeypatch.setattr(deformations, "deformed", lambda surface, _: surface)
    assert "its deformation gives" in Audit(study.results, "--recompute", 1).text
