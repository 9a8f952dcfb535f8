"""What the sections say."""

import html
import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from support.instance_rows import instance_row, random_rows, rows_with_gaps
from support.made_up_report import made_up_results

from objecttwin.report import causes, comparisons, gaps
from objecttwin.report.blocks import Table, axis_over
from objecttwin.report.cautions import cautions
from objecttwin.report.markup import markdown
from objecttwin.report.page import SECTIONS
from objecttwin.stats.printout import controls_text, headline_rows

ODD = ["<script>", "a_b & 50%", "=1+1", "$x$", r"\input{x} #1 ^~", "[a](b) | *c* `d`", '"é" -- !`']
TABLE = Table("odd", "50%\n\\stop", ["a_b", "gap"], [[text, "[-0.1, 0.2]"] for text in ODD], 1)


def test_markdown_renders_as_the_text():
    rendered = MarkdownIt().enable("table").render(markdown(TABLE))
    cells = re.findall(r"<td[^>]*>([^<]*)</td>", rendered)
    assert [*map(html.unescape, cells)] == [cell for row in TABLE.rows for cell in row]
    assert "$" not in markdown(TABLE)


@given(st.lists(st.floats(-50, 50), max_size=4))
def test_an_axis_holds_zero_and_every_value(values):
    axis = axis_over("", values)
    assert 0 in axis.ticks
    assert 2 <= len(axis.ticks) <= 8
    assert all(-1e-5 <= axis.share(value) <= 1 + 1e-5 for value in (*values, *axis.ticks))


def test_a_pairs_points_are_the_ones_that_its_table_counts(tmp_path):
    results = made_up_results(tmp_path, random_rows(3, {"a": ["anchor"], "b": ["anchor"]}))
    (pair,) = results.rows("paired", measure="mask_iou")
    (panel,) = comparisons.paired(results).figure.panels
    assert pair["n_input_mismatch"] > 0
    assert (panel.y.label, len(panel.points)) == ("a", pair["n_instances"])
    assert sum(y > x for x, y in panel.points) == pair["wins"] != pair["losses"]
    assert f"jackknife t [{pair['t_low']:.3f}, {pair['t_high']:.3f}]" in panel.note


def test_labels_average_their_visible_instances_and_rare_ones_are_pooled(tmp_path):
    scores = [("mug", 0.9), ("mug", 0.7), ("mug", 0), *((f"rare{n:02}", 0.5) for n in range(14))]
    rows = [
        instance_row("s", n, by, one, label=label, status="visible" if one else "missing")
        for n, (label, score) in enumerate(scores)
        for by, one in (("scan", 1), ("g", score))
    ]
    (table,) = gaps.by_label(made_up_results(tmp_path, rows)).tables
    assert [row[2:] for row in table.rows[-2:]] == [
        ["mug", "0.200", "2"],
        ["(3 other labels)", "0.500", "3"],
    ]
    (table,) = gaps.by_label(made_up_results(tmp_path, rows[:-4])).tables
    assert "rare11" in [row[2] for row in table.rows]


def test_warnings_appear_only_with_their_cause(tmp_path):
    def titles(rows, share, seen_share, baselines):
        agreement = {"share": share, "seen_share": seen_share}
        results = made_up_results(tmp_path, rows, agreement, baselines=baselines)
        return [caution.title for caution in cautions(results)]

    assert titles(rows_with_gaps([[0.1]] * 10), 0.9, 0.6, {"box": "box"}) == []
    assert titles(rows_with_gaps([[0.1]]), 0.9, 0.2, {}) == [
        "Weak calibration",
        "One scene",
        "No baseline",
    ]
    rows = rows_with_gaps([[0.1, 1]] * 2)
    rows[1] |= {"yaw_ambiguous": True, "debris": "1 floater"}
    rows[3] |= {"status": "invalid"}
    rows[7] |= {"status": "missing"}
    assert titles(rows, 0.75, 0.9, {"box": "box"}) == [
        "Weak calibration",
        "Few scenes",
        "Missing meshes",
        "Invalid meshes",
        "Debris",
        "Unsure heading",
    ]


def test_with_nothing_visible_no_section_is_made_up(tmp_path):
    lost = {"status": "missing", "depth_l1_m": None}
    rows = [instance_row("s", 1, "scan", 1), instance_row("s", 1, "g", 0, **lost)]
    results = made_up_results(tmp_path, rows)
    _, first, *others = filter(None, (build(results) for build in SECTIONS))
    assert [section.name for section in others] == ["availability"]
    (group,) = first.figure.groups
    assert group.sentence.startswith("delivered none of its 1 object")
    assert group.lines[0].values == ["n/a", "n/a", "n/a", "1.000"]


def test_a_control_is_a_bound_by_its_declaration_and_not_by_its_name(tmp_path):
    rows = random_rows(3, {"g": ["anchor", "a_new_bound", "best_pose", "new_method"]})
    results = made_up_results(tmp_path, rows, bounds=["a_new_bound"])
    (group,) = causes.controls(results).figure.groups
    labels = ["best_pose", "new_method", "a_new_bound (optimistic)"]
    assert [line.label for line in group.lines] == labels
    printed = controls_text(headline_rows(results.rows("controls"), []), 0.95, results.bounds)
    assert [line.split()[0] for line in printed if "optimistic bound" in line] == ["a_new_bound"]
