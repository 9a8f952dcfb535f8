"""What the controls changed and where the gap comes from, to go under the gap table."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from rich.table import Table

from objecttwin.formats.tables.terms import GAP_TERMS, PLACEMENTS, endpoint_order
from objecttwin.measures.table import HEADLINE
from objecttwin.stats.printout import Row, as_text, by_cell_name, figures, text_table
from objecttwin.stats.wording import interval_names, printable

_WIDTHS = (7, 15, 7, 18)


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
    passes = {(row["domain"], row["generator"], row["endpoint"]): row for row in gates}
    yield text_table((f"Controls' {HEADLINE.title}", "change", bootstrap, "novel", ""), [], _WIDTHS)
    for name, own in by_cell_name(rows).items():
        by_views, lines = {(row["endpoint"], row["views"]): row for row in own}, []
        for endpoint in sorted({row["endpoint"] for row in own}, key=endpoint_order(bounds)):
            row, novel = by_views[endpoint, "all"], by_views[endpoint, "novel"]
            remarks = ["optimistic bound"] if endpoint in bounds else []
            if gate := passes.get((row["domain"], row["generator"], endpoint)):
                remarks.append(f"{gate['n_pass']}/{gate['n_instances']} PASS")
            if row["n_failed"]:
                remarks.append(f"{row['n_failed']} failed")
            changes = *figures(row, "change", "+")[:2], figures(novel, "change", "+")[0]
            lines.append([f"  {printable(endpoint)}", *changes, ", ".join(remarks)])
        yield from (name, text_table((), lines, _WIDTHS))
    yield "The change is from anchor, and more is better. Novel is without the source view."


def _terms(rows: list[Row], bootstrap: str) -> Iterator[Table | str]:
    yield text_table(("Where the gap comes from", "gap", bootstrap), [], _WIDTHS[:2])
    for name, own in by_cell_name(
        row for row in rows if row["population"] == "conditional"
    ).items():
        gaps = {row["term"]: figures(row)[:2] for row in own}
        lines = [[f"  {one.replace('_', ' ')}", *gaps[one]] for one in GAP_TERMS if one in gaps]
        yield text_table((), [[name, *gaps["total"]], *lines], _WIDTHS[:2])
    yield "The bounds behind this are fitted to the scoring views: optimistic, not methods."
