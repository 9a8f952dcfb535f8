import random
from collections import Counter
from statistics import fmean

import pyarrow as pa
import pytest
from support.instance_rows import instance_row, random_rows, rows_with_gaps

from objecttwin.base.errors import InputError
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table
from objecttwin.formats.tables.names import CELL_STATISTICS, STUDY_STATISTICS
from objecttwin.stats.compute import all_statistics, cell_statistics, study_statistics

SETTINGS = Statistics(replicates=200, tie=0.05)
GENERATORS = {"a": ["anchor", "hybrid"], "b": ["anchor", "hybrid", "any6d"], "c": ["anchor"]}
ROWS = random_rows(1, GENERATORS) + random_rows(2, {"a": ["anchor"]}, "other", (3, 5, 2))


def statistics(rows, cells=()):
    return all_statistics(as_table("instances", rows), SETTINGS, cells)


@pytest.fixture(scope="module")
def tables():
    return statistics(ROWS)


def scored(domain, generator, endpoint):
    return {
        (row["scene"], row["instance"]): row
        for row in ROWS
        if (row["domain"], row["generator"], row["endpoint"]) == (domain, generator, endpoint)
    }


def visible(domain, generator):
    anchors = scored(domain, generator, "anchor")
    return {key for key, row in anchors.items() if row["status"] == "visible"}


def pairs(row, reference, columns):
    """(endpoint's row, reference row) for the instances that a statistics row should be over."""
    domain, population = row["domain"], row.get("population", "conditional")
    keys = visible(domain, row["generator"])
    if population == "complete":
        keys = scored(domain, "scan", "scan").keys()
    elif population == "common" and domain == "d":
        keys = visible("d", "a") & visible("d", "b") & visible("d", "c")
    placed, others = scored(domain, row["generator"], row["endpoint"]), scored(domain, *reference)
    both = [(placed[key], others[key]) for key in keys]
    return [pair for pair in both if all(side[c] is not None for side in pair for c in columns)]


def losses(row, column, also=()):
    sign = -1 if "depth" in column else 1
    return [
        (scan["scene_group"], sign * (scan[column] - placed[column]))
        for placed, scan in pairs(row, ("scan", "scan"), [column, *also])
    ]


def test_gaps(tables):
    assert len(tables["gaps"]) == 7 * 5
    for row in tables["gaps"]:
        groups, values = zip(*losses(row, row["measure"]), strict=True)
        assert (row["n_instances"], row["n_scenes"]) == (len(values), len(set(groups)))
        assert row["gap"] == pytest.approx(fmean(values))
        assert row["ci_low"] < row["gap"] < row["ci_high"]
        assert (row["measure"], row["population"]) != ("depth_l1_m", "complete")


@pytest.mark.parametrize(("name", "inside"), [("scenes", True), ("loso", False)])
def test_scenes_and_loso(tables, name, inside):
    assert len(tables[name]) == sum(row["n_scenes"] for row in tables["gaps"])
    for row in tables[name]:
        all_losses = losses(row, row["measure"])
        values = [loss for group, loss in all_losses if (group == row["scene_group"]) == inside]
        assert (row["n_instances"], row["gap"]) == (len(values), pytest.approx(fmean(values)))


def test_scores(tables):
    assert len(tables["scores"]) == 7 * 8
    for row in tables["scores"]:
        measure = row["measure"]
        both = pairs(row, ("scan", "scan"), [measure])
        assert row["n_instances"] == len(both)
        assert row["score"] == pytest.approx(fmean(placed[measure] for placed, _ in both))
        assert row["scan_score"] == pytest.approx(fmean(scan[measure] for _, scan in both))


def test_availability(tables):
    assert len(tables["availability"]) == 7
    for row in tables["availability"]:
        rows = scored(row["domain"], row["generator"], row["endpoint"]).values()
        counts = Counter(each["status"] for each in rows)
        for status in ("visible", "out_of_view", "missing", "invalid", "failed"):
            assert row[f"n_{status}"] == counts[status]
        assert row["n_instances"] == len(rows)
        assert row["n_yaw_ambiguous"] == sum(each["yaw_ambiguous"] for each in rows)


def test_view_roles(tables):
    assert len(tables["view_roles"]) == 7 * 3
    for row in tables["view_roles"]:
        columns = [f"{role}_{row['measure']}" for role in ("source", "novel")]
        source, novel = (fmean(loss for _, loss in losses(row, c, columns)) for c in columns)
        found = row["source_gap"], row["novel_gap"], row["difference"]
        assert found == pytest.approx((source, novel, novel - source))


def test_controls(tables):
    assert len(tables["controls"]) == 4 * 2 * 3 * 2
    for row in tables["controls"]:
        assert row["present"] == bool(scored(row["domain"], row["generator"], row["endpoint"]))
        if not row["present"]:
            assert row["change"] is None
            assert row["note"].startswith("Absent")
            continue
        column = row["measure"] if row["views"] == "all" else f"novel_{row['measure']}"
        both = pairs(row, (row["generator"], "anchor"), [column])
        assert row["change"] == pytest.approx(fmean(new[column] - old[column] for new, old in both))
        assert row["n_failed"] == sum(new["status"] == "failed" for new, _ in both)


def test_paired(tables):
    assert len(tables["paired"]) == 4 * 3
    for row in tables["paired"]:
        names, measure = (row["generator_a"], row["generator_b"]), row["measure"]
        first, second = (scored("d", name, row["endpoint"]) for name in names)
        differences, outcomes = [], Counter()
        for key in visible("d", names[0]) & visible("d", names[1]):
            a, b = first[key], second[key]
            if {a["input_sha256"], b["input_sha256"]} == {"aa", "bb"}:
                outcomes["n_input_mismatch"] += 1
            elif None not in (a[measure], b[measure]):
                differences.append(a[measure] - b[measure])
                better = a[measure] < b[measure] if "depth" in measure else a[measure] > b[measure]
                tied = abs(differences[-1]) <= 0.05
                outcomes["ties" if tied else "wins" if better else "losses"] += 1
        assert row["difference"] == pytest.approx(fmean(differences))
        for name in ("wins", "losses", "ties", "n_input_mismatch"):
            assert row[name] == outcomes[name]


@pytest.mark.parametrize(
    ("digest", "expected"), [("x", ("yes", 1)), (None, ("unknown", 1)), ("y", ("unknown", 0))]
)
def test_only_a_known_input_mismatch_is_left_out(digest, expected):
    rows = [
        instance_row("s", 1, name, input_sha256=given)
        for name, given in (("scan", None), ("a", "x"), ("b", digest))
    ]
    row = statistics(rows)["paired"][0]
    assert (row["same_input"], row["n_instances"]) == expected


def test_a_control_cannot_improve_by_leaving_a_lost_object_blank():
    rows = [instance_row("s", 1, name, novel_mask_iou=0.5) for name in ("scan", "g")]
    rows.append(instance_row("s", 1, "g", 0.0, endpoint="hybrid", status="out_of_view"))
    changes = {(row["measure"], row["views"]): row for row in statistics(rows)["controls"]}
    assert changes["mask_iou", "novel"]["change"] == -0.5


def test_row_order_changes_nothing(tables):
    order = random.Random(0).sample(range(len(ROWS)), len(ROWS))
    assert all_statistics(as_table("instances", ROWS).take(order), SETTINGS) == tables


def test_cells_and_study_together_are_the_whole(tables):
    parts = []
    for domain, generator in (("d", "a"), ("d", "b"), ("d", "c"), ("other", "a")):
        rows = [r for r in ROWS if r["domain"] == domain and r["generator"] in ("scan", generator)]
        parts.append(cell_statistics(as_table("instances", rows), SETTINGS))
    study = study_statistics(as_table("instances", ROWS), SETTINGS)
    assert (tuple(parts[0]), tuple(study)) == (CELL_STATISTICS, STUDY_STATISTICS)
    joined = {name: [row for part in parts for row in part[name]] for name in CELL_STATISTICS}
    assert joined | study == tables


def test_other_endpoints_and_cells_change_nothing(tables):
    fewer = statistics([r for r in ROWS if r["endpoint"] != "any6d" and r["generator"] != "c"])
    for name in ("gaps", "view_roles", "paired", "controls"):
        assert fewer[name]
        # Holm's correction depends on how many pairs there are.
        rows = [row | {"p_holm": None} for row in tables[name]]
        assert all(row | {"p_holm": None} in rows for row in fewer[name])


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([], "The domain has no instances."),
        (
            [instance_row("s", 1, "scan"), instance_row("s", 1, "g", 0.0, status="missing")],
            "No instance is visible at anchor.",
        ),
    ],
)
def test_an_empty_population_is_null_with_a_reason(rows, reason):
    others = [{**row, "generator": "h"} for row in rows[1:]]
    found = statistics(rows + others, [("d", "g"), ("d", "h")])
    row = found["gaps"][0]
    assert (row["gap"], row["ci_low"], row["n_instances"], row["note"]) == (None, None, 0, reason)
    assert found["paired"][0]["difference"] is None


@pytest.mark.parametrize("rows", [ROWS, rows_with_gaps([[0.5]]), rows_with_gaps([[0.5], [0]]), []])
def test_rows_fit_their_schemas_and_every_null_has_a_note(rows):
    for name, found in statistics(rows, [("empty", "g")]).items():
        for row in as_table(name, found).to_pylist():
            nulls = {column for column, value in row.items() if value is None}
            nulls.discard("depth_origin")  # which is filled in as a table is written
            assert row.get("note") or nulls <= {"note", "n_yaw_ambiguous"}


def test_only_the_key_status_and_measures_are_needed():
    table = as_table("instances", rows_with_gaps([[0.5, 0.25], [0]]))
    bare = table.select([*table.column_names[:5], "status", "mask_iou", "coverage", "depth_l1_m"])
    assert all_statistics(bare, SETTINGS) == all_statistics(table, SETTINGS)


def test_mixed_protocols_are_refused():
    with pytest.raises(InputError, match=r"different protocols \(p1, p2\)"):
        statistics([instance_row("s", 1, "scan"), instance_row("s", 1, protocol="p2")])


def test_rows_that_do_not_line_up_with_the_scan_are_refused():
    with pytest.raises(InputError, match="d/g: the anchor rows"):
        statistics([instance_row("s", 1, "scan"), instance_row("s", 2)])
    twice = pa.concat_tables([as_table("instances", rows_with_gaps([[0.5]]))] * 2)
    with pytest.raises(InputError, match="more than one scan row"):
        all_statistics(twice, SETTINGS)
