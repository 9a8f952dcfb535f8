"""What the controls changed and where the gap comes from, to go under the gap table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from rich.table import Table

from objecttwin.formats.tables.terms import BOUNDS, PLACEMENTS
from objecttwin.stats.printout import add_row, as_text, interval, new_table, number, printable

_Row = Mapping[str, Any]
_WIDTHS = (None, 7, 15, 7, 18)
_TERMS = ("placement", "proportions", "shape", "proportions_and_shape")


def headline_rows(
    controls: Iterable[_Row], decomposition: Iterable[_Row], gates: Iterable[_Row] = ()
) -> dict[str, list[_Row]]:
    """Of these three tables, the rows that `summary.json` keeps and `controls_text` shows."""
    return {
        "controls": [
            row
            for row in controls
            if row["measure"] == "mask_iou" and row["present"] and row["endpoint"] not in PLACEMENTS
        ],
        "decomposition": [row for row in decomposition if row["measure"] == "mask_iou"],
        "control_gates": list(gates),
    }


def controls_text(rows: Mapping[str, Any], confidence: float) -> list[str]:
    """The lines for `headline_rows`; none for a study with no control."""
    if not rows.get("controls"):
        return []
    level = f"{confidence * 100:g}%"
    parts = ["", *_changes(rows["controls"], rows["control_gates"], level)]
    if rows["decomposition"]:
        parts += ["", *_terms(rows["decomposition"], level)]
    return as_text(parts).split("\n")


def _by_cell(rows: Iterable[_Row]) -> Iterator[tuple[str, list[_Row]]]:
    cells = defaultdict(list)
    for row in rows:
        cells[row["domain"], row["generator"]].append(row)
    return ((printable("/".join(cell)), cells[cell]) for cell in sorted(cells))


def _changes(rows: list[_Row], gates: list[_Row], level: str) -> Iterator[Table | str]:
    headers = "Controls' MaskIoU", "change", f"{level} bootstrap", "novel", ""
    passes = {(row["domain"], row["generator"], row["endpoint"]): row for row in gates}
    yield new_table(headers, _WIDTHS)
    for name, own in _by_cell(rows):
        yield name
        table = new_table(headers, _WIDTHS)
        table.show_header = False
        by_views = {(row["endpoint"], row["views"]): row for row in own}
        for endpoint in sorted({row["endpoint"] for row in own}, key=lambda e: (e in BOUNDS, e)):
            row, novel = by_views[endpoint, "all"], by_views[endpoint, "novel"]
            remarks = ["optimistic bound"] if endpoint in BOUNDS else []
            if gate := passes.get((row["domain"], row["generator"], endpoint)):
                remarks.append(f"{gate['n_pass']}/{gate['n_instances']} PASS")
            if row["n_failed"]:
                remarks.append(f"{row['n_failed']} failed")
            figures = number(row["change"], "+"), interval(row, "ci"), number(novel["change"], "+")
            add_row(table, f"  {printable(endpoint)}", *figures, ", ".join(remarks))
        yield table
    yield "The change is from anchor, and more is better. Novel is without the source view."


def _terms(rows: list[_Row], level: str) -> Iterator[Table | str]:
    headers, widths = ("Where the gap comes from", "gap", f"{level} bootstrap"), _WIDTHS[:3]
    yield new_table(headers, widths)
    for name, own in _by_cell(row for row in rows if row["population"] == "conditional"):
        table, by_term = new_table(headers, widths), {row["term"]: row for row in own}
        table.show_header = False
        for term in filter(by_term.__contains__, ("total", *_TERMS)):
            title = name if term == "total" else f"  {term.replace('_', ' ')}"
            add_row(table, title, number(by_term[term]["gap"]), interval(by_term[term], "ci"))
        yield table
    yield "The bounds behind this are fitted to the scoring views: optimistic, not methods."
