"""The sensitivity tables in a few sentences, for the terminal and the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from objecttwin.names import some_of
from objecttwin.stats.terms import ANCHOR
from objecttwin.tables.files import read_table
from objecttwin.tables.names import SENSITIVITY_TABLES

Row = dict[str, Any]
_SHOWN = 6
_TOLD = {
    "changes": "the sign changes under",
    "weakens": "an interval takes in 0 under",
    "unknown": "there is no estimate under",
}


def read_tables(folder: Path) -> dict[str, list[Row]]:
    """With the rows at `anchor` alone."""
    return {
        name: [
            row
            for row in read_table(name, folder).to_pylist()
            if row.get("endpoint", ANCHOR) == ANCHOR
        ]
        for name in SENSITIVITY_TABLES
    }


def _subject(row: Mapping[str, Any]) -> str:
    """A cell, or a pair of generators with the primary run's leader first."""
    if "generator" in row:
        return f"{row['domain']}/{row['generator']}"
    pair = row["generator_a"], row["generator_b"]
    if not (difference := row["primary_difference"]):
        return f"{row['domain']}: {pair[0]} against {pair[1]}"
    is_first_ahead = (difference > 0) != row["measure"].endswith("_m")
    return f"{row['domain']}: " + " over ".join(pair if is_first_ahead else pair[::-1])


def verdict_lines(tables: Mapping[str, list[Row]]) -> Iterator[str]:
    """Of MaskIoU at `anchor`; the other measures are only counted."""
    for name, noun in (
        ("variant_gaps", "gaps keep their sign"),
        ("variant_rankings", "rankings hold"),
    ):
        rows = [row for row in tables[name] if row["verdict"] != "not_run"]
        main, others = (
            _by_claim([row for row in rows if (row["measure"] == "mask_iou") == is_main])
            for is_main in (True, False)
        )
        if not main:
            continue
        yield (
            f"{_n_steady(main)} of {len(main)} MaskIoU {noun} under every variant that was run "
            f"({_n_steady(others)} of {len(others)} for coverage and depth)."
        )
        worst_first = sorted(main, key=lambda claim: _n_steady([claim]))
        details = [f"  {line}" for claim in worst_first if (line := _doubts(claim))]
        yield from details[:_SHOWN]
        if len(details) > _SHOWN:
            yield f"  The table has {len(details) - _SHOWN} more such."
        if n_unclear := sum(not claim[0]["primary_is_clear"] for claim in main):
            yield f"  For {n_unclear} of them, the primary run itself does not rule out 0."
    yield from _limits(tables["variants"])


def _by_claim(rows: Sequence[Row]) -> list[list[Row]]:
    claims = defaultdict(list)
    for row in rows:
        claims[_subject(row), row["measure"], row.get("population")].append(row)
    return list(claims.values())


def _n_steady(claims: Sequence[Sequence[Row]]) -> int:
    return sum(all(row["verdict"] in ("holds", "weakens") for row in rows) for rows in claims)


def _doubts(rows: Sequence[Row]) -> str | None:
    parts = [
        f"{words} {', '.join(names)}"
        for verdict, words in _TOLD.items()
        if (names := [row["variant"] for row in rows if row["verdict"] == verdict])
    ]
    population = f" ({rows[0]['population']})" if "population" in rows[0] else ""
    return f"{_subject(rows[0])}{population}: {'; '.join(parts)}." if parts else None


def _limits(variants: Sequence[Row]) -> Iterator[str]:
    by_text = defaultdict(list)
    for row in variants:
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
    names = sorted({row["variant"] for row in tables["variants"] if row["was_run"]})
    head = f"Sensitivity at anchor, under {', '.join(names)}:"
    return "\n".join([head, *verdict_lines(tables), f"Sensitivity tables: {folder}"])
