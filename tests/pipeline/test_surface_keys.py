"""Which rows of a study have the surface measures."""

import pytest
from support.layouts import as_domain
from support.tiny_study import TinyStudy

from objecttwin.measures.table import MEASURES

SEEN, WHOLE = (
    {
        column
        for measure in MEASURES.values()
        if measure.group == group
        for column in measure.columns
    }
    for group in ("surface", "whole")
)


def test_the_keys_decide_the_columns_of_every_row(tmp_path):
    def rows():
        study.run()
        return study.table("instances")

    def filled(row):
        return {column for column in SEEN | WHOLE if row[column] is not None}

    study = TinyStudy(tmp_path, scenes=["a"])
    study.asset("a", "crate_1").unlink()
    study.content |= {"controls": ["hybrid"], "scoring": {"fitted": False}}
    study.content["domains"]["room"]["whole_scans"] = True
    whole = rows()
    assert {row["endpoint"] for row in whole} == {"scan", "anchor", "bounds_anchor", "hybrid"}
    shares = {column for column in SEEN | WHOLE if not column.endswith("_m")}
    for row in whole:
        if row["status"] == "missing":
            assert filled(row) == shares
            assert not any(row[column] for column in shares)
        else:
            assert filled(row) == SEEN | WHOLE
    chair = {row["endpoint"]: row for row in whole if row["instance"] == "chair_1"}
    assert chair["hybrid"]["chamfer_m"] != chair["anchor"]["chamfer_m"]

    del study.content["domains"]["room"]["whole_scans"]
    assert rows() == [row | dict.fromkeys(WHOLE) for row in whole]
    study.content["domains"]["room"]["whole_scans"] = True
    study.content["scoring"]["surface"] = False
    assert rows() == [row | dict.fromkeys([*SEEN, *WHOLE, "cut_edge_share"]) for row in whole]


@pytest.mark.parametrize(("name", "is_whole"), [("bop", True), ("scannet", False)])
def test_scans_are_whole_by_default_only_in_bop(tmp_path, name, is_whole):
    assert as_domain({"format": name}, root=tmp_path).whole_scans is is_whole
