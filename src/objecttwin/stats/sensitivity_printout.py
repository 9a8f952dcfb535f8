"""The sensitivity tables in a few sentences, for the terminal and the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from objecttwin.base.names import listed, some_of
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.names import SENSITIVITY_TABLES
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.table import HEADLINE, MEASURES, measures_in
from objecttwin.stats.terms import POPULATIONS
from objecttwin.stats.wording import grouped

Row = dict[str, Any]
_SHOWN = 6
_MOST_NAMED = 3
_CLAIMS = {"variant_gaps": "gaps keep their sign", "variant_rankings": "rankings hold"}
_IDLE = "every gap is exactly the primary run's, so the setting made no difference to test."
_TOLD = {
    "changes": "the sign changes under",
    "weakens": "an interval takes in 0 under",
    "unknown": "there is no estimate under",
}


def read_tables(folder: Path) -> dict[str, list[Row]]:
    """Reads the tables' rows at `anchor`, with `views 3` before `views 10`."""
    return {
        name: [
            row
            for row in sorted(read_table(name, folder).to_pylist(), key=_variant_order)
            if row.get("endpoint", ANCHOR) == ANCHOR
        ]
        for name in SENSITIVITY_TABLES
    }


def _variant_order(row: Mapping[str, Any]) -> tuple[str, float]:
    setting, _, value = row["variant"].partition(" ")
    return setting, float(value.lstrip("x")) if setting in ("tolerance", "views") else 0


def ranking(row: Mapping[str, Any]) -> tuple[str, int]:
    """Names a pair with the primary run's leader first. Also gives 1 if that is A, else -1."""
    lead = MEASURES[row["measure"]].lead(row["primary_difference"] or 0, 0)
    sign = -1 if lead < 0 else 1
    pair = row["generator_a"], row["generator_b"]
    return (" over " if lead else " against ").join(pair[::sign]), sign


def verdict_lines(tables: Mapping[str, list[Row]]) -> Iterator[str]:
    for name in _CLAIMS:
        yield from claim_lines(tables, name, _SHOWN)
    yield from limit_lines(tables)


def claim_lines(tables: Mapping[str, list[Row]], name: str, most: int) -> Iterator[str]:
    """Tells how the headline measure fares in one table, and only counts the others."""
    rows = [row for row in tables[name] if row["verdict"] != "not_run"]
    # A pair with an uncoloured generator has no lead in colour that could hold.
    rows = [
        row
        for row in rows
        if MEASURES[row["measure"]].has_gap or row["primary_difference"] is not None
    ]
    claims = grouped(rows, *(part for part in TABLES[name].key if part != "variant")).values()
    main = [claim for claim in claims if claim[0]["measure"] == HEADLINE.name]
    others = [claim for claim in claims if claim[0]["measure"] != HEADLINE.name]
    if not main:
        return
    names = [measure.short_title for measure in measures_in(rows)[1:]]
    titles = listed(names) if len(names) <= _MOST_NAMED else "the other measures"
    yield (
        f"{_n_steady(main)} of {len(main)} {HEADLINE.title} {_CLAIMS[name]} under every variant "
        f"that was run ({_n_steady(others)} of {len(others)} for {titles})."
    )
    if n_unclear := sum(not claim[0]["primary_is_clear"] for claim in main):
        yield f"  For {n_unclear} of the {len(main)}, the primary run itself does not rule out 0."
    worst_first = sorted(main, key=lambda claim: _n_steady([claim]))
    details = [f"  {line}" for claim in worst_first if (line := _doubts(claim))]
    yield from details[:most]
    if len(details) > most:
        yield f"  The table has {len(details) - most} more such."


def _n_steady(claims: Sequence[Sequence[Row]]) -> int:
    return sum(all(row["verdict"] in ("holds", "weakens") for row in rows) for rows in claims)


def _doubts(rows: Sequence[Row]) -> str | None:
    parts = [
        f"{words} {', '.join(names)}"
        for verdict, words in _TOLD.items()
        if (names := [row["variant"] for row in rows if row["verdict"] == verdict])
    ]
    row = rows[0]
    if "gap" in row:
        which = f"/{row['generator']} ({POPULATIONS[row['population']]})"
    else:
        which = f": {ranking(row)[0]}"
    return f"{row['domain']}{which}: {'; '.join(parts)}." if parts else None


def limit_lines(tables: Mapping[str, list[Row]]) -> Iterator[str]:
    by_text = defaultdict(list)
    gaps = tables["variant_gaps"]
    moved = {(row["domain"], row["variant"]) for row in gaps if row["gap"] != row["primary_gap"]}
    for row in tables["variants"]:
        if row["was_run"] and (row["domain"], row["variant"]) not in moved:
            by_text[f"In {row['domain']}", _IDLE].append(row["variant"])
        if row["note"]:
            start = "In" if row["was_run"] else "Not run in"
            by_text[f"{start} {row['domain']}", row["note"]].append(row["variant"])
        if row["n_lost"]:
            text = f"instances with no eligible view, and so left out: {row['n_lost']}."
            by_text[f"In {row['domain']}", text].append(row["variant"])
    for (start, text), names in by_text.items():
        yield f"{start} ({some_of(names)}): {text}"


def verdict_text(folder: Path) -> str:
    tables = read_tables(folder)
    names = dict.fromkeys(row["variant"] for row in tables["variants"] if row["was_run"])
    head = f"Sensitivity at anchor, under {', '.join(names)}:"
    return "\n".join([head, *verdict_lines(tables), f"Sensitivity tables: {folder}"])
