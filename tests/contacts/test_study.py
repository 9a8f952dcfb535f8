"""Grounding and contacts in a study, its audit and its report."""

import pytest
from click.testing import CliRunner
from support.tiny_study import TinyStudy, block, write_asset

from objecttwin.cli import main
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout
from objecttwin.protocol.room.stored import room_of
from objecttwin.report import contacts
from objecttwin.report.results import Results


def steps(run):
    return {job.step for job in run.started}


def test_a_grounded_cell_has_contacts_which_the_audit_recomputes(tmp_path):
    study = TinyStudy(tmp_path, ["a"])
    study.content |= {"controls": ["reshaped_grounded"], "scoring": {"surface": False}}
    study.run()
    rows = study.table("contacts", endpoint="reshaped_grounded")
    told = [(r["rests_on"], r["height_m"], r["penetration_m"], r["is_balanced"]) for r in rows]
    assert told == [("floor", 0, 0, True)] * 2
    deformed = [study.table("deformations", endpoint=e) for e in ("reshaped", "reshaped_grounded")]
    assert [row["deformation"] for row in deformed[0]] == [r["deformation"] for r in deformed[1]]
    endpoints = {row["endpoint"] for row in study.table("contacts")}
    assert endpoints == {"anchor", "bounds_anchor", "fitted", "reshaped", "reshaped_grounded"}
    audit = CliRunner().invoke(main, ["audit", str(study.results), "--recompute", "1"])
    assert audit.exit_code == 0, audit.output
    assert "no record lists" not in audit.output


def test_contacts_are_measured_only_when_asked_for(tmp_path):
    study, layout = TinyStudy(tmp_path, ["a"]), Layout(tmp_path / "results")
    # Of the scan's extent, so that the anchor leaves it at this size, with its middle 0.15 m up.
    write_asset(study.asset("a", "crate_1"), block((0.3, 0.4, 0.7), (0, 0, 0)))
    assert steps(study.run()).isdisjoint({"room", "contacts"}) and not study.table("contacts")

    study.content["scoring"]["contacts"] = True
    assert steps(study.run()) == {"room", "contacts", "cell", "tables"}
    (row,) = study.table("contacts", instance="crate_1", endpoint="anchor")
    assert (row["height_m"], row["penetrates"]) == (pytest.approx(-0.2, abs=0.002), "floor")
    section = contacts.section(Results(layout.tables, {}, {}, (), {}))
    assert section.tables[1].rows[0][1:6] == [
        "a / crate_1",
        "anchor",
        "the floor",
        "the floor",
        "yes",
    ]
    assert section.tables[0].rows[0][:3] == ["room / made", "anchor", "2"]
    stored = room_of(SceneIndex(layout.frozen("room", "a")), layout.room("room", "a"))
    assert stored.floor.corners_m[:, :2].max() > 3.9  # the floor's scan, of which no view saw all

    del study.content["scoring"]["contacts"]
    study.run()
    assert not study.table("contacts") and not layout.room("room", "a").exists()
