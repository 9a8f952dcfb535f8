"""Each claim, against a pipeline that breaks it while keeping its records in perfect order."""

import numpy as np
import pytest
from PIL import Image
from support.auditing import Audit

from objecttwin.audit.tolerances import difference
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.jobs.job import Job
from objecttwin.protocol.scoring import Scorer
from objecttwin.steps import cell, inventory, tables

pytestmark = pytest.mark.usefixtures("recalling")


def tamper(monkeypatch, module, table, change):
    """Makes a step write `change(rows)` in place of a table's rows."""
    write = module.write_table

    def writing(name, rows, folder, **options):
        if name == table:
            rows = change(rows if isinstance(rows, list) else rows.to_pylist())
        write(name, rows, folder, **options)

    monkeypatch.setattr(module, "write_table", writing)


def test_the_claims_hold(whole):
    audit = Audit(whole.results).passes()
    assert "nothing frozen depends on an asset" in audit.section("Checked")
    assert "one denominator" in audit.section("Checked")
    assert "one input" not in audit.section("Checked")
    assert "unknown for listed and made in room, 2 instances" in audit.section("Not checked")


def test_an_asset_that_freezing_read(tiny):
    tiny.content["generators"] = {"own": {"assets": "captures/a/objects/{instance}.obj"}}
    tiny.run()
    audit = Audit(tiny.results).names("untrue", tiny.results / "provenance/freeze/room/a.json")
    assert "objects/chair_1.obj" in audit.text


def test_a_score_against_other_frozen_data(tiny, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SceneIndex, "geometry_digest", lambda self, one: f"{self.folder.name}{one}")
        tiny.run()
    Audit(tiny.results).names("untrue", *tiny.results.glob("provenance/score/*/*/*.json"))


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("instances", lambda rows: rows[:-1]),
        ("views", lambda rows: rows[1:]),
        ("views", lambda rows: [rows[0] | {"support_px": 7}, *rows[1:]]),
        ("gaps", lambda rows: [rows[0] | {"n_instances": 3}, *rows[1:]]),
    ],
)
def test_an_endpoint_with_its_own_denominator(tiny, monkeypatch, table, change):
    tamper(monkeypatch, cell, table, change)
    tiny.run("cell", "room", "made")
    audit = Audit(tiny.results)
    assert audit.code == 1
    assert ("untrue", tiny.results / f"cells/room/made/{table}.parquet") in audit.faults


@pytest.fixture
def paired(tiny, monkeypatch):
    """Two generators with known inputs, which differ for the instances in `tiny.differing`."""
    tiny.content["generators"]["twin"] = tiny.content["generators"]["made"]
    tiny.differing, record = set(), Job.record

    def with_inputs(job, provenance, *more):
        for row in provenance.get("rows", {}).get("instances", []):
            row["input_sha256"] = row["generator"] if row["instance"] in tiny.differing else "same"
        return record(job, provenance, *more)

    monkeypatch.setattr(Job, "record", with_inputs)
    return tiny


def test_pairs_with_one_input_pass_and_others_are_left_out(paired):
    paired.differing = {"crate_1"}
    paired.run()
    audit = Audit(paired.results, "--instance", "room/a/chair_1").passes()
    assert "paired generators had one input" in audit.section("Checked")
    assert "leaves out 2 pairs" in audit.section("Notes")
    assert "generator's input: sha256 same" in audit.text


def test_pairing_different_inputs(paired, monkeypatch):
    paired.differing = {"crate_1"}
    blind = {"n_instances": 4, "n_input_mismatch": 0}
    tamper(monkeypatch, tables, "paired", lambda rows: [row | blind for row in rows])
    paired.run()
    Audit(paired.results).names("untrue", paired.results / "tables/paired.parquet")


@pytest.mark.parametrize(
    ("column", "error", "is_fault"),
    [("mask_iou", 0.0005, False), ("mask_iou", 0.01, True), ("novel_depth_l1_m", 0.0005, True)],
)
def test_recomputing_bypasses_a_wrong_store(tiny, monkeypatch, column, error, is_fault):
    right = Scorer.score_placed

    def wrong(*arguments):
        scores = right(*arguments)
        for one in scores:
            one.measures[column] -= error
        return scores

    with monkeypatch.context() as patch:
        patch.setattr(Scorer, "score_placed", wrong)
        tiny.run()
    Audit(tiny.results).passes()
    audit = Audit(tiny.results, "--recompute", 1)
    if is_fault:
        audit.names("differs", tiny.results / "cells/room/made/instances.parquet")
    else:
        assert "tolerance of 0.002 is mask_iou, by 0.0005" in audit.passes().text
        assert "the columns note, debris" in audit.section("Not checked")


def test_recomputing_finds_wrong_gaps_and_wrong_freezing(tiny, monkeypatch):
    with monkeypatch.context() as patch:
        tamper(patch, cell, "gaps", lambda rows: [row | {"gap": 0.9} for row in rows])
        patch.setattr(Image, "fromarray", lambda pixels, make=Image.fromarray: make(pixels // 2))
        tiny.run()
    Audit(tiny.results, "--recompute", 2).names(
        "differs", tiny.results / "cells/room/made/gaps.parquet", *tiny.results.glob("frozen/*/*")
    )


def test_recomputing_compares_every_table(tiny, monkeypatch):
    tiny.content["generators"]["box"] = {"baseline": "box"}
    changes = {
        (inventory, "frozen_views"): lambda rows: [*rows][1:],
        (cell, "loso"): lambda rows: [row | {"gap": row["gap"] + 1e-6} for row in rows],
        (tables, "paired"): lambda rows: [
            row | {"wins": row["wins"] + (row["measure"] == "coverage")} for row in rows
        ],
    }
    with monkeypatch.context() as patch:
        for (step, table), change in changes.items():
            tamper(patch, step, table, change)
        tiny.run()
    files = [f"cells/room/{generator}/loso" for generator in ("box", "made")]
    files += ["tables/frozen_views", "tables/paired"]
    Audit(tiny.results, "--recompute", 1).names(
        "differs", *(tiny.results / f"{file}.parquet" for file in files)
    )


def test_each_kind_of_column_has_its_own_tolerance():
    def agrees(table, column, old, new):
        found, tolerance = difference(table, column, {"support_px": 10_000, column: old}, new)
        return found <= tolerance

    assert agrees("views", "render_px", 9_000, 9_010) and not agrees("views", "render_px", 0, 11)
    assert not agrees("views", "support_px", 10_000, 10_001)
    assert not agrees("instances", "depth_l1_m", None, 0.0)
    # An asset in millimetres: every entry of its rotation is under the tolerance of an IoU.
    placed = np.diag([0.001, 0.001, 0.001, 1]).ravel()
    turned, nudged = np.diag([-0.0005, -0.0005, 0.001, 1]).ravel(), placed + np.eye(16)[3] * 1e-5
    assert agrees("instances", "world_from_asset", [*placed], [*nudged])
    assert not agrees("instances", "world_from_asset", [*placed], [*turned])
