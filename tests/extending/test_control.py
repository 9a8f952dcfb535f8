"""A new control is one module and one line. These three each start from the one before."""

import pytest
from support.extended import Extended
from support.tiny_study import TinyStudy

LIFTING = '''
    """Lifts the asset from where it starts."""

    from objecttwin.controls.interface import Control, ControlSettings, Pose, one_by_one


    class Lifting(ControlSettings):
        """Lifts the asset."""

        lift_m: float = 0.01
        """How far."""


    def lift(case, settings, context):
        placed = case.placed[START].copy()
        placed[2, 3] += settings.lift_m
        return Pose(placed)


    START = "{start}"
    CONTROL = Control(Lifting, one_by_one(lift), starts_from=START, {declared})
'''
CHAIN = {
    "first": ("bounds_anchor", "is_recomputable=True"),
    "second": ("first", ""),
    "third": ("second", "is_recomputable=True, is_bound=True"),
}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    copy = Extended(tmp_path_factory.mktemp("extended"))
    for name, (start, declared) in CHAIN.items():
        code = LIFTING.format(start=start, declared=declared)
        copy.add(f"objecttwin.controls.{name}", code, below="objecttwin.controls.hybrid")
    return copy


@pytest.fixture(scope="module")
def study(extended, tmp_path_factory):
    """It names only the last control, which undoes the others' lifts."""
    study = TinyStudy(tmp_path_factory.mktemp("controlled") / "study", ["a"])
    study.fill_store("tables")
    study.content["controls"] = [{"third": {"lift_m": -0.02}}]
    study.printed = extended.run("run", study.save(), "--details", cwd=study.folder)
    return study


def test_a_new_control_runs_after_all_that_it_starts_from_and_is_told_as_declared(study, extended):
    rows = study.table("instances", instance="crate_1", generator="made")
    heights_m = {row["endpoint"]: row["world_from_asset"][11] for row in rows}
    lifts_m = {name: heights_m[name] - heights_m["bounds_anchor"] for name in CHAIN}
    assert lifts_m == pytest.approx({"first": 0.01, "second": 0.02, "third": 0}, abs=1e-7)
    assert {row["endpoint"] for row in study.table("controls")} >= CHAIN.keys()

    page = (study.results / "report/index.html").read_text(encoding="utf-8")
    lines = study.printed.splitlines()
    assert [line.split()[0] for line in lines if "optimistic bound" in line] == ["third"]
    assert "third (optimistic)" in page
    assert "second" in page and "second (optimistic)" not in page

    audited = extended.run("audit", study.results, "--recompute", 1, cwd=study.folder)
    assert "recomputing second, whose rows are taken as stored" in audited
    assert "recomputing first" not in audited and "recomputing third" not in audited
