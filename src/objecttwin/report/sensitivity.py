"""The section of the optional sensitivity target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from objecttwin.report.blocks import (
    Forest,
    Group,
    Line,
    Section,
    Table,
    estimate,
    estimate_marks,
    number,
)
from objecttwin.report.results import Results, Row
from objecttwin.sensitivity.telling import read_tables, verdict_lines
from objecttwin.stats.terms import ANCHOR

_KEY = (
    "A result holds if it keeps its sign, weakens if an interval now takes in 0, and changes if "
    "its sign does."
)


def section(results: Results) -> Section | None:
    if results.sensitivity is None:
        return None
    tables = read_tables(results.sensitivity)
    gaps, rankings = (
        [
            row
            for row in tables[name]
            if row["measure"] == "mask_iou" and row.get("population") != "complete"
        ]
        for name in ("variant_gaps", "variant_rankings")
    )
    figure = Forest(
        "sensitivity",
        "Conditional MaskIoU gap",
        ["gap", "sign"],
        list(_groups(results, gaps)),
        {"point": "gap", **results.interval_names},
    )
    shown = [_table(results, "sensitivity_gaps", "Conditional MaskIoU gap", "gap", gaps)]
    if rankings:
        caption = "Paired MaskIoU, A minus B,"
        shown += [_table(results, "sensitivity_rankings", caption, "difference", rankings)]
    lead = " ".join([*map(str.strip, verdict_lines(tables)), _KEY])
    return Section("sensitivity", "Sensitivity", lead, figure, shown)


def _groups(results: Results, gaps: Sequence[Row]) -> Iterator[Group]:
    lines = defaultdict(list)
    for row in gaps:
        marks, values = estimate_marks(row, "gap"), [number(row["gap"]), _verdict(row)]
        lines[row["domain"], row["generator"]].append(Line(row["variant"], marks, values, True))
    primary = results.by_cell("gaps", endpoint=ANCHOR, measure="mask_iou", population="conditional")
    for cell, (row,) in primary.items():
        first = Line("primary", estimate_marks(row, "gap"), [number(row["gap"]), ""])
        yield Group(results.title(cell), [first, *lines[cell]])


def _table(results: Results, name: str, caption: str, column: str, rows: Sequence[Row]) -> Table:
    ids = (
        {"generator": "generator"} if column == "gap" else {"generator_a": "A", "generator_b": "B"}
    )
    header = ["domain", *ids.values(), "variant", "verdict", "instances", "primary", column]
    return Table(
        name,
        f"{caption} under each variant",
        [*header, *results.interval_names.values()],
        [
            [
                *(row[one] for one in ("domain", *ids, "variant")),
                _verdict(row),
                str(row["n_instances"]),
                number(row[f"primary_{column}"]),
                *estimate(row, column),
            ]
            for row in rows
        ],
        len(ids) + 3,
    )


def _verdict(row: Row) -> str:
    return row["verdict"].replace("_", " ")
