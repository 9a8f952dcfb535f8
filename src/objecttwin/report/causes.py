"""The sections on why there is a gap: pose controls, the decomposition, and availability."""

from collections import defaultdict
from collections.abc import Iterable

from objecttwin.formats.tables.terms import ANCHOR, GAP_TERMS, PLACEMENTS
from objecttwin.measures.table import HEADLINE
from objecttwin.report.blocks import Forest, Group, Line, Mark, Section, Table, estimate_marks
from objecttwin.report.results import GAP_AXIS, Results
from objecttwin.stats.wording import (
    CELL,
    changes_by_endpoint,
    estimate,
    number,
    pass_counts,
    views_remarks,
)

_TERMS = dict(zip(GAP_TERMS, ("blue", "sky", "orange", "grey"), strict=True))
_STATUSES = {"visible": "blue", "out_of_view": "sky", "missing": "grey", "invalid": "orange"}


def controls(results: Results) -> Section | None:
    groups, rows = [], []
    passed = pass_counts(results.rows("control_gates"))
    for cell, found in results.by_cell("controls", measure=HEADLINE.name).items():
        lines, absent = [], []
        for endpoint, row, novel in changes_by_endpoint(found, results.bounds):
            remarks = ["optimistic"] if endpoint in results.bounds else views_remarks(row)
            label = endpoint + "".join(f" ({remark})" for remark in remarks)
            if not row["present"]:
                absent.append(endpoint)
                rows.append([*cell, label, "absent", *[""] * 6])
                continue
            marks = estimate_marks(row, "change", novel["change"])
            values = [*estimate(row, "change"), number(novel["change"])]
            lines.append(Line(label, marks, values, endpoint in results.bounds))
            counts = str(row["n_instances"]), str(row["n_failed"])
            rows.append([*cell, label, *values, *counts, passed.get((*cell, endpoint), "no gate")])
        remark = f"(absent: {', '.join(absent)})" if absent else ""
        groups.append(Group(results.title(cell), lines, remark))
    if not rows:
        return None
    endpoints = {row["endpoint"] for row in results.rows("controls")}
    lead = f"How {HEADLINE.title} changes from anchor when the same meshes are placed another way; "
    lead += "positive is better. "
    if endpoints.issubset(PLACEMENTS):
        lead += "A study can ask for more such ways, under its key controls."
    else:
        lead += (
            "A control may have used the source view, so the change on novel views is beside it."
        )
    if endpoints.intersection(results.bounds):
        lead += " Those marked optimistic are fitted to the very images that score them."
    columns = ["change", *results.interval_names.values(), "novel only"]
    legend = {
        "point": "on all its images",
        **results.interval_names,
        "other": "on novel views alone",
    }
    header = [*CELL, "placement", *columns, "objects", "failed", "gate passed"]
    return Section(
        "controls",
        "Other ways to place the meshes",
        lead,
        Forest(f"{HEADLINE.title} change from anchor", columns, groups, legend),
        [Table("controls", f"Change in {HEADLINE.title} from anchor", header, rows, 3)],
    )


def decomposition(results: Results) -> Section | None:
    cells = results.by_cell("decomposition", measure=HEADLINE.name, population="conditional")
    present = {row["term"] for found in cells.values() for row in found}
    terms = [term for term in _TERMS if term in present]
    lines, rows = defaultdict(list), []
    for cell, found in cells.items():
        parts = {row["term"]: row for row in found}
        if parts["total"]["gap"] is None:
            continue
        gaps = {term: row["gap"] for term, row in parts.items()}
        marks = _stacked((_TERMS[term], gaps[term]) for term in terms if term in gaps)
        values = [number(gaps.get(term)) for term in ("total", *terms)]
        lines[cell[0]].append(Line(cell[1], marks, values))
        rows += [
            [*cell, _spaced(term), *estimate(parts[term], "gap")]
            for term in ("total", *terms)
            if term in parts
        ]
    if not rows:
        return None
    groups = [Group(*one) for one in lines.items()]
    legend = {_TERMS[term]: _spaced(term) for term in terms}
    header = [*CELL, "cause", "gap", *results.interval_names.values()]
    return Section(
        "decomposition",
        "Where the gap comes from",
        "Placement is what the best pose that was found wins back, proportions what stretching "
        "then wins, and shape what neither removes. These fits use the very images that score "
        "them, and the split depends on this order: a new pose makes up for much of a stretch. "
        "The verdict's split is by the ranking's measure, and so may differ.",
        Forest(GAP_AXIS, ["total", *legend.values()], groups, legend),
        [Table("decomposition", f"The {HEADLINE.title} gap at anchor, by cause", header, rows, 3)],
    )


def availability(results: Results) -> Section:
    lines, rows = defaultdict(list), []
    for cell, (row,) in results.by_cell("availability", endpoint=ANCHOR).items():
        counts, total = [row[f"n_{status}"] for status in _STATUSES], row["n_instances"]
        shares = (count / max(total, 1) for count in counts)
        marks = _stacked(zip(_STATUSES.values(), shares, strict=True))
        lines[cell[0]].append(Line(cell[1], marks, [*map(str, counts)]))
        rows.append([*cell, *map(str, (total, *counts, row["n_yaw_ambiguous"] or 0))])
    groups = [Group(*one) for one in lines.items()]
    legend = {kind: _spaced(status) for status, kind in _STATUSES.items()}
    header = [*CELL, "objects", *legend.values(), "heading unsure"]
    return Section(
        "availability",
        "What each generator left out",
        "Each object's mesh at anchor is visible, placed out of every camera's view, missing, or "
        "an invalid file. Only visible ones count as delivered, so a generator that skips hard "
        "objects looks better than it is in any figure on delivered objects.",
        Forest("share of the objects", [*legend.values()], groups, legend),
        [Table("availability", "What became of each object at anchor", header, rows, 2)],
    )


def _stacked(parts: Iterable[tuple[str, float]]) -> list[Mark]:
    """Lays parts end to end from zero: positive parts to the right, negative ones to the left."""
    marks, ends = [], {True: 0.0, False: 0.0}
    for kind, size in parts:
        if size:
            start = ends[size > 0]
            ends[size > 0] += size
            marks.append(Mark(kind, *sorted((start, start + size))))
    return marks


def _spaced(name: str) -> str:
    return name.replace("_", " ")
