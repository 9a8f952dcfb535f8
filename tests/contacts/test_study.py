"""Grounding and contacts in a study, its audit and its report."""

import pytest
from click.testing import CliRunner
from support.tiny_study import TinyStudy, block, write_asset

from objecttwin.base.errors import InputError
from objecttwin.cli import main
from objecttwin.formats.layout import Layout
from objecttwin.report import contacts
from objecttwin.report.results import Results
from objecttwin.twin.scored import Scored


def steps(run):
    return {job.step for job in run.started}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Both tests share it, and so find its room once."""
    study = TinyStudy(tmp_path_factory.mktemp("contacts"), ["a"])
    study.asset("a", "chair_1").unlink()
    return study


def test_contacts_are_measured_only_when_asked_for(study):
    study.content |= {"controls": [], "scoring": {"fitted": False, "surface": False}}
    layout = Layout(study.results)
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
    assert section.tables[0].rows[0][:3] == ["room / made", "anchor", "1"]
    stored = Scored(study.results, None).room("room", "a")
    assert stored.floor.corners_m[:, :2].max() > 3.9  # the floor's scan, of which no view saw all
    (layout.room("room", "a") / "room.json").unlink()  # one found afresh would have another floor
    with pytest.raises(InputError, match=r"room\.json: missing or altered"):
        Scored(study.results, None).room("room", "a")

    del study.content["scoring"]["contacts"]
    study.run()
    assert not study.table("contacts") and not layout.room("room", "a").exists()


def test_a_grounded_cell_has_contacts_which_the_audit_recomputes(study):
    study.content |= {"controls": ["reshaped_grounded"], "scoring": {"surface": False}}
    write_asset(study.asset("a", "crate_1"), block((0.7, 0.6, 0.2), (0, 0, 0)).subdivide())
    study.run()
    (row,) = study.table("contacts", endpoint="reshaped_grounded")
    told = row["rests_on"], row["height_m"], row["penetration_m"], row["is_balanced"]
    assert told == ("floor", 0, 0, True)
    deformations = {row["endpoint"]: row["deformation"] for row in study.table("deformations")}
    assert deformations["reshaped"] == deformations["reshaped_grounded"]
    endpoints = {row["endpoint"] for row in study.table("contacts")}
    assert endpoints == {"anchor", "bounds_anchor", "fitted", "reshaped", "reshaped_grounded"}
    audit = CliRunner().invoke(main, ["audit", str(study.results), "--recompute", "1"])
    assert audit.exit_code == 0, audit.output
    assert "no record lists" not in audit.output
