"""The sections of the optional sensitivity target: each gap's sign, and each pair's order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.table import HEADLINE
from objecttwin.report.blocks import Forest, Group, Line, Mark, Section, Table, estimate_marks
from objecttwin.report.results import GAP_AXIS, Results, Row
from objecttwin.stats.sensitivity_printout import claim_lines, limit_lines, ranking, read_tables
from objecttwin.stats.terms import POPULATIONS
from objecttwin.stats.wording import CELL, estimate, grouped, number

_WORST_FIRST = ("changes", "unknown", "weakens", "holds", "not_run")
_MOST_TOLD = 24


def signs(results: Results) -> Section | None:
    if results.sensitivity is None:
        return None
    tables = read_tables(results.sensitivity)
    gaps = [row for row in tables["variant_gaps"] if row["measure"] == HEADLINE.name]
    legend = {"point": "delivered", **results.interval_names, "other": "all objects"}
    columns = ["delivered", "all objects", "sign"]
    return Section(
        "sensitivity",
        "Sensitivity of the gaps",
        "The same meshes, scored with one setting changed: the anchor, what counts as hidden, the "
        "depth tolerance or the most views of an object. A gap holds if it keeps its sign, "
        "weakens if its error bar now takes in 0, and changes if its sign does. Each row gives the "
        "worse of its two gaps' verdicts. Primary is the study's own run.",
        Forest(GAP_AXIS, columns, [*_cells(results, gaps)], legend),
        [_table(results, "sensitivity_gaps", GAP_AXIS, "gap", gaps)],
        [*claim_lines(tables, "variant_gaps", _MOST_TOLD), *limit_lines(tables)],
    )


def rankings(results: Results) -> Section | None:
    if results.sensitivity is None:
        return None
    tables = read_tables(results.sensitivity)
    rows = [row for row in tables["variant_rankings"] if row["measure"] == HEADLINE.name]
    lines = defaultdict(list)
    for (domain, *_), own in grouped(rows, "domain", "generator_a", "generator_b").items():
        if own[0]["primary_difference"] is not None:
            lines[domain].append(_pair(own))
    if not lines:
        return None
    groups = [Group(*one) for one in lines.items()]
    columns, legend = ["primary", "least", "order"], {"point": "primary", "tick": "one variant"}
    caption = f"Paired {HEADLINE.title}, A minus B,"
    return Section(
        "rankings",
        "Sensitivity of the rankings",
        f"How far each pair's leader is ahead in {HEADLINE.title} at anchor, under the same "
        "variants. A tick to the left of 0 is a variant that reverses the order. Nothing is fitted "
        "again, so this does not test a ranking at fitted.",
        Forest(f"lead in {HEADLINE.title}", columns, groups, legend),
        [_table(results, "sensitivity_rankings", caption, "difference", rows)],
        [*claim_lines(tables, "variant_rankings", _MOST_TOLD)],
    )


def _cells(results: Results, gaps: Sequence[Row]) -> Iterator[Group]:
    cells = grouped(gaps, *CELL)
    for cell, primary in results.by_cell("gaps", endpoint=ANCHOR, measure=HEADLINE.name).items():
        variants = grouped(cells.get(cell, ()), "variant")
        lines = [_gap(name, rows, _worst(rows)) for name, rows in variants.items()]
        yield Group(results.title(cell), [_gap("primary", primary, ""), *lines])


def _gap(label: str, populations: Sequence[Row], verdict: str) -> Line:
    rows = {row["population"]: row for row in populations}
    conditional, complete = rows["conditional"], rows["complete"]["gap"]
    marks = estimate_marks(conditional, "gap", complete)
    values = [number(conditional["gap"]), number(complete), verdict]
    return Line(label, marks, values, verdict in ("holds", "not run"))


def _pair(rows: Sequence[Row]) -> Line:
    primary, (label, sign) = rows[0]["primary_difference"], ranking(rows[0])
    leads = [sign * row["difference"] for row in rows if row["difference"] is not None]
    marks = [*(Mark("tick", lead) for lead in leads), Mark("point", abs(primary))]
    verdict = _worst(rows)
    values = [number(abs(primary)), number(min(leads, default=None)), verdict]
    return Line(label, marks, values, verdict == "holds")


def _table(results: Results, name: str, caption: str, column: str, rows: Sequence[Row]) -> Table:
    ids = {"generator_a": "A", "generator_b": "B"}
    if column == "gap":
        ids = {"generator": "generator", "population": "on those"}
    header = ["domain", *ids.values(), "variant", "verdict", "objects", "primary", column]
    header += results.interval_names.values()
    lines = []
    for row in sorted(rows, key=itemgetter("domain", *ids)):
        keys = "domain", *ids, "variant"
        names = (POPULATIONS[row[one]] if one == "population" else row[one] for one in keys)
        primary = number(row[f"primary_{column}"])
        lines.append(
            [*names, _worst([row]), str(row["n_instances"]), primary, *estimate(row, column)]
        )
    return Table(name, f"{caption} under each variant", header, lines, len(ids) + 3)


def _worst(rows: Iterable[Row]) -> str:
    verdict: str = min((row["verdict"] for row in rows), key=_WORST_FIRST.index)
    return verdict.replace("_", " ")
