"""The tables behind `--details`: ranking, gaps, controls and causes. It imports no Arrow."""

import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import (
    ANCHOR,
    BOUNDS_ANCHOR,
    FITTED,
    GAP_TERMS,
    PLACEMENTS,
    origins_of_domains,
)
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import HEADLINE, MEASURES, measures_in
from objecttwin.stats.depth_notices import depth_notices
from objecttwin.stats.ranking_wording import basis, by_scope, explanation, lead_word, notes
from objecttwin.stats.terms import terms_in
from objecttwin.stats.wording import (
    CELL,
    FITTED_MEANING,
    KEY_SURFACE_MEASURES,
    changes_by_endpoint,
    estimate,
    grouped,
    interval_names,
    number,
    pass_counts,
    printable,
    views_remarks,
)

Row = Mapping[str, Any]
# By cell's name, then by (endpoint, measure, population).
_Gaps = dict[str, dict[tuple[str, str, str], Row]]

_WIDTH = 80
_HEADLINE_WIDTHS = (12, 18, 18, 10)
_MEASURES_ACROSS = 2
_CONTROL_WIDTHS = (7, 15, 7, 18)
_RANKING_WIDTHS = (7, 17, 7, 7, 9)


def details_text(summary: Mapping[str, Any], bounds: Collection[str]) -> str:
    """Writes all that a summary has, and then what its terms mean."""
    confidence = summary["statistics"]["confidence"]
    lines = [gap_table_text(summary["gaps"], confidence, summary.get("ranking", []))]
    lines += controls_text(summary, confidence, bounds)
    if notices := depth_notices(origins_of_domains(summary["gaps"])):
        lines += ["", as_text(map(printable, notices))]
    text = "\n".join(lines)
    shown = [one.title for one in MEASURES.values() if one.short_title in text]
    return f"{text}\n{as_text(glossary(terms_in([text, *shown])))}"


def gap_table_text(gap_rows: Sequence[Row], confidence: float, ranking: Sequence[Row] = ()) -> str:
    """Writes rows of the `gaps` table as plain text, 80 columns wide at most.

    The rows of a `ranking` go first.
    """
    if not gap_rows:
        return "There are no gaps to show: no generator was scored."
    gaps = {
        name: {(row["endpoint"], row["measure"], row["population"]): row for row in rows}
        for name, rows in _by_cell_name(gap_rows).items()
    }
    measures, intervals = measures_in(gap_rows), interval_names(confidence)
    others = [one for one in measures[1:] if one.group is None]
    surface = [one for one in KEY_SURFACE_MEASURES if one in measures]
    has_fitted = any(row["endpoint"] == FITTED for row in gap_rows)
    fairer = FITTED if has_fitted else BOUNDS_ANCHOR
    parts = [*_ranking(ranking, intervals["ci"]), *_headline_tables(gaps, intervals.values()), ""]
    for start in range(0, len(others), _MEASURES_ACROSS):
        parts += [_other_table(gaps, others[start : start + _MEASURES_ACROSS], intervals["ci"]), ""]
    if surface:
        parts += [_surface_table(gaps, surface, [ANCHOR, FITTED][: 1 + has_fitted]), ""]
    parts += [
        "A gap is what is lost against the scan: 0 is no loss, and more is worse.",
        "Conditional is over the visible instances; complete is over all, missing as 0.",
        f"A perfect mesh also loses at anchor, so read {fairer} beside it.",
    ]
    if has_fitted and FITTED_MEANING not in parts:
        parts.append(FITTED_MEANING)
    return as_text([*parts, *_notes(gaps, [HEADLINE, *others, *surface])])


def _ranking(rows: Sequence[Row], bootstrap: str) -> list[Table | str]:
    if not rows:
        return []
    rankings, digits = by_scope(rows), MEASURES[rows[0]["measure"]].digits
    headers = "", "score", bootstrap, "novel", "missing", "lead"
    parts: list[Table | str] = [
        f"Ranking by {printable(basis(rows[0]))}",
        _text_table(headers, [], _RANKING_WIDTHS),
    ]
    for title, own in rankings:
        size = counted(own[0]["n_instances"], "instance"), counted(own[0]["n_scenes"], "scene")
        lines = [
            [
                f"  {row['rank'] or '-'} {printable(row['generator'])}",
                *_figures(row, "score")[:2],
                number(row["novel_score"], digits),
                str(row["n_missing"]),
                lead_word(row, following),
            ]
            for row, following in zip_longest(own, own[1:])
        ]
        parts += [f"{printable(title)}: {', '.join(size)}", _text_table((), lines, _RANKING_WIDTHS)]
    legend = "Lead is over the next, tested across scenes. Novel is on the novel views alone."
    remarks = map(printable, [*explanation(rows[0]), legend, *notes(rankings)])
    return [*parts, "", *remarks, ""]


def _by_cell_name(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return {printable("/".join(cell)): own for cell, own in sorted(grouped(rows, *CELL).items())}


def as_text(parts: Iterable[Table | str]) -> str:
    output = io.StringIO()
    console = Console(file=output, width=_WIDTH, color_system=None, force_jupyter=False)
    for part in parts:
        console.print(Text(part) if isinstance(part, str) else part)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def glossary(terms: Mapping[str, str]) -> list[Table | str]:
    """Lays out terms beside their meanings, after an empty line."""
    table = Table.grid(padding=(0, 1))
    table.add_column(no_wrap=True)
    for term in sorted(terms, key=str.lower):
        table.add_row(Text(term), Text(f"{terms[term]}."))
    return ["", table] if terms else []


def _headline_tables(gaps: _Gaps, intervals: Iterable[str]) -> Iterator[Table | str]:
    """Gives each cell's name a line, so that a long one takes no room from the figures."""
    headers = f"{HEADLINE.title} gap", "conditional", *intervals, "complete"
    yield _text_table(headers, [], _HEADLINE_WIDTHS)
    for name, rows in gaps.items():
        visible, total = (rows[ANCHOR, HEADLINE.name, one] for one in ("conditional", "complete"))
        scenes = counted(visible["n_scenes"], "scene")
        yield f"{name}: {visible['n_instances']}/{total['n_instances']} visible, {scenes}"
        lines = []
        for endpoint in PLACEMENTS:
            if row := rows.get((endpoint, HEADLINE.name, "conditional")):
                complete = _figures(rows[endpoint, HEADLINE.name, "complete"])[0]
                lines.append([f"  {endpoint}", *_figures(row), complete])
        yield _text_table((), lines, _HEADLINE_WIDTHS)


def _other_table(gaps: _Gaps, measures: Sequence[Measure], bootstrap: str) -> Table:
    headers, lines = ["Other gaps at anchor"], {name: [name] for name in gaps}
    for measure in measures:
        headers += [measure.with_unit(measure.short_title), bootstrap]
        for name, rows in gaps.items():
            row = rows.get((ANCHOR, measure.name, "conditional"))
            lines[name] += _figures(row)[:2] if row else ["", ""]
    return _text_table(headers, lines.values(), [0] * 2 * len(measures))


def _surface_table(gaps: _Gaps, measures: Sequence[Measure], endpoints: Sequence[str]) -> Table:
    columns = [(endpoint, measure) for measure in measures for endpoint in endpoints]
    headers = [f"{measure.with_unit(measure.short_title)}\n{at}" for at, measure in columns]
    lines = []
    for name, rows in gaps.items():
        found = (rows.get((at, measure.name, "conditional")) for at, measure in columns)
        lines.append([name, *(_figures(row)[0] if row else "" for row in found)])
    return _text_table(["Surface gaps, conditional", *headers], lines, [0] * len(columns))


def _notes(gaps: _Gaps, measures: Sequence[Measure]) -> list[str]:
    names: dict[str, dict[str, None]] = {}
    for name, rows in gaps.items():
        for measure in measures:
            if note := rows.get((ANCHOR, measure.name, "conditional"), {}).get("note"):
                names.setdefault(note, {})[name] = None
    return [f"{', '.join(members)}: {note}" for note, members in names.items()]


def _text_table(
    headers: Sequence[str], lines: Iterable[Sequence[str]], widths: Sequence[int]
) -> Table:
    """Lays out a column of names, then columns of figures that are at least `widths` wide."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0, width=_WIDTH)
    table.show_header = bool(headers)
    first, *others = map(Text, headers or [""] * (1 + len(widths)))
    table.add_column(first, overflow="fold", ratio=1)
    for header, width in zip(others, widths, strict=True):
        table.add_column(header, justify="right", no_wrap=True, min_width=width or None)
    for line in lines:
        table.add_row(*map(Text, line))
    return table


def _figures(row: Row, column: str = "gap", sign: str = "") -> list[str]:
    """Writes an estimate and its intervals without spaces, for which a terminal has no room."""
    return [text.replace(" ", "") for text in estimate(row, column, sign)]


def headline_rows(
    controls: Iterable[Row], decomposition: Iterable[Row], gates: Iterable[Row] = ()
) -> dict[str, list[Row]]:
    """Picks the rows of these three tables that `summary.json` keeps and `controls_text` shows."""
    changes = (row for row in controls if row["present"] and row["endpoint"] not in PLACEMENTS)
    return {
        "controls": [row for row in changes if row["measure"] == HEADLINE.name],
        "decomposition": [row for row in decomposition if row["measure"] == HEADLINE.name],
        "control_gates": list(gates),
    }


def controls_text(rows: Mapping[str, Any], confidence: float, bounds: Collection[str]) -> list[str]:
    """Writes `headline_rows` as lines, of which a study with no control has none.

    `bounds` names the controls that are optimistic bounds.
    """
    if not rows.get("controls"):
        return []
    bootstrap = interval_names(confidence)["ci"]
    parts = ["", *_changes(rows["controls"], rows["control_gates"], bootstrap, bounds)]
    if rows["decomposition"]:
        parts += ["", *_terms(rows["decomposition"], bootstrap)]
    return as_text(parts).split("\n")


def _changes(
    rows: list[Row], gates: list[Row], bootstrap: str, bounds: Collection[str]
) -> Iterator[Table | str]:
    passed = pass_counts(gates)
    headers = f"Controls' {HEADLINE.title}", "change", bootstrap, "novel", ""
    yield _text_table(headers, [], _CONTROL_WIDTHS)
    for name, own in _by_cell_name(rows).items():
        lines = []
        for endpoint, row, novel in changes_by_endpoint(own, bounds):
            remarks = ["optimistic bound"] if endpoint in bounds else views_remarks(row)
            if gate := passed.get((row["domain"], row["generator"], endpoint)):
                remarks.append(f"{gate} PASS")
            if row["n_failed"]:
                remarks.append(f"{row['n_failed']} failed")
            changes = *_figures(row, "change", "+")[:2], _figures(novel, "change", "+")[0]
            lines.append([f"  {printable(endpoint)}", *changes, ", ".join(remarks)])
        yield from (name, _text_table((), lines, _CONTROL_WIDTHS))
    yield "The change is from anchor, and more is better. Novel is without the source view."


def _terms(rows: list[Row], bootstrap: str) -> Iterator[Table | str]:
    yield _text_table(("Where the gap comes from", "gap", bootstrap), [], _CONTROL_WIDTHS[:2])
    conditional = (row for row in rows if row["population"] == "conditional")
    for name, own in _by_cell_name(conditional).items():
        gaps = {row["term"]: _figures(row)[:2] for row in own}
        lines = [[f"  {one.replace('_', ' ')}", *gaps[one]] for one in GAP_TERMS if one in gaps]
        yield _text_table((), [[name, *gaps["total"]], *lines], _CONTROL_WIDTHS[:2])
    yield "The bounds behind this are fitted to the scoring views: optimistic, not methods."
