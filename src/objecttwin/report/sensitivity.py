"""The sections of the optional sensitivity target: each gap's sign, and each pair's order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.report.blocks import (
    Forest,
    Group,
    Line,
    Mark,
    Section,
    Table,
    estimate,
    estimate_marks,
    number,
)
from objecttwin.report.results import Results, Row
from objecttwin.stats.sensitivity_printout import claim_lines, limit_lines, read_tables

_WORST_FIRST = ("changes", "unknown", "weakens", "holds", "not_run")
_MOST_TOLD = 24


def signs(results: Results) -> Section | None:
    if results.sensitivity is None:
        return None
    tables = read_tables(results.sensitivity)
    gaps = _of_mask_iou(tables["variant_gaps"])
    legend = {"point": "conditional", **results.interval_names, "other": "complete"}
    columns = ["conditional", "complete", "sign"]
    return Section(
        "sensitivity",
        "Sensitivity of the gaps",
        "The same assets, scored with one setting changed: the anchor, the occlusion rule, the "
        "depth tolerance or the most views of an instance. A gap holds if it keeps its sign, "
        "weakens if an interval now takes in 0, and changes if its sign does. Each row gives the "
        "worse of its two gaps' verdicts.",
        Forest("sensitivity", "MaskIoU gap", columns, [*_cells(results, gaps)], legend),
        [_table(results, "sensitivity_gaps", "MaskIoU gap", "gap", gaps)],
        [*claim_lines(tables, "variant_gaps", _MOST_TOLD), *limit_lines(tables)],
    )


def rankings(results: Results) -> Section | None:
    if results.sensitivity is None:
        return None
    tables = read_tables(results.sensitivity)
    rows = _of_mask_iou(tables["variant_rankings"])
    pairs, lines = defaultdict(list), defaultdict(list)
    for row in rows:
        pairs[row["domain"], row["generator_a"], row["generator_b"]].append(row)
    for (domain, *pair), own in pairs.items():
        if own[0]["primary_difference"] is not None:
            lines[domain].append(_pair(pair, own))
    if not lines:
        return None
    groups = [Group(*one) for one in lines.items()]
    legend = {"point": "primary", "tick": "one variant"}
    caption = "Paired MaskIoU, A minus B,"
    return Section(
        "rankings",
        "Sensitivity of the rankings",
        "How far each pair's leader is ahead, under the same variants. A tick to the left of 0 is "
        "a variant that reverses the order.",
        Forest("rankings", "lead in MaskIoU", ["primary", "least", "order"], groups, legend),
        [_table(results, "sensitivity_rankings", caption, "difference", rows)],
        [*claim_lines(tables, "variant_rankings", _MOST_TOLD)],
    )


def _of_mask_iou(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["measure"] == "mask_iou"]


def _cells(results: Results, gaps: Sequence[Row]) -> Iterator[Group]:
    variants: dict[tuple[str, str], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in gaps:
        variants[row["domain"], row["generator"]][row["variant"]].append(row)
    for cell, primary in results.by_cell("gaps", endpoint=ANCHOR, measure="mask_iou").items():
        lines = [_gap(name, rows, _worst(rows)) for name, rows in variants[cell].items()]
        yield Group(results.title(cell), [_gap("primary", primary, ""), *lines])


def _gap(label: str, populations: Sequence[Row], verdict: str) -> Line:
    rows = {row["population"]: row for row in populations}
    conditional, complete = rows["conditional"], rows["complete"]["gap"]
    marks = estimate_marks(conditional, "gap")
    if complete is not None:
        marks.append(Mark("other", complete))
    values = [number(conditional["gap"]), number(complete), verdict]
    return Line(label, marks, values, verdict in ("holds", "not run"))


def _pair(pair: Sequence[str], rows: Sequence[Row]) -> Line:
    primary = rows[0]["primary_difference"]
    sign = -1 if primary < 0 else 1
    leads = [sign * row["difference"] for row in rows if row["difference"] is not None]
    marks = [*(Mark("tick", lead) for lead in leads), Mark("point", abs(primary))]
    verdict = _worst(rows)
    values = [number(abs(primary)), number(min(leads, default=None)), verdict]
    label = (" over " if primary else " against ").join(pair[::sign])
    return Line(label, marks, values, verdict == "holds")


def _table(results: Results, name: str, caption: str, column: str, rows: Sequence[Row]) -> Table:
    ids = {"generator_a": "A", "generator_b": "B"}
    if column == "gap":
        ids = {"generator": "generator", "population": "population"}
    header = ["domain", *ids.values(), "variant", "verdict", "instances", "primary", column]
    return Table(
        name,
        f"{caption} under each variant",
        [*header, *results.interval_names.values()],
        [
            [
                *(row[one] for one in ("domain", *ids, "variant")),
                _worst([row]),
                str(row["n_instances"]),
                number(row[f"primary_{column}"]),
                *estimate(row, column),
            ]
            for row in sorted(rows, key=lambda row: [row[one] for one in ("domain", *ids)])
        ],
        len(ids) + 3,
    )


def _worst(rows: Iterable[Row]) -> str:
    verdict: str = min((row["verdict"] for row in rows), key=_WORST_FIRST.index)
    return verdict.replace("_", " ")
