"""The sensitivity tables in a few sentences, for the terminal and the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from objecttwin.base.names import some_of
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.names import SENSITIVITY_TABLES
from objecttwin.formats.tables.terms import ANCHOR

Row = dict[str, Any]
_SHOWN = 6
_CLAIMS = {"variant_gaps": "gaps keep their sign", "variant_rankings": "rankings hold"}
_IDLE = "every gap is exactly the primary run's, so the setting made no difference to test."
_TOLD = {
    "changes": "the sign changes under",
    "weakens": "an interval takes in 0 under",
    "unknown": "there is no estimate under",
}


def read_tables(folder: Path) -> dict[str, list[Row]]:
    """With the rows at `anchor` alone, and `views 3` before `views 10`."""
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
    for name in _CLAIMS:
        yield from claim_lines(tables, name, _SHOWN)
    yield from limit_lines(tables)


def claim_lines(tables: Mapping[str, list[Row]], name: str, most: int) -> Iterator[str]:
    """Of MaskIoU at `anchor` in one table; the other measures are only counted."""
    rows = [row for row in tables[name] if row["verdict"] != "not_run"]
    main, others = (
        _by_claim([row for row in rows if (row["measure"] == "mask_iou") == is_main])
        for is_main in (True, False)
    )
    if not main:
        return
    yield (
        f"{_n_steady(main)} of {len(main)} MaskIoU {_CLAIMS[name]} under every variant that was "
        f"run ({_n_steady(others)} of {len(others)} for coverage and depth)."
    )
    if n_unclear := sum(not claim[0]["primary_is_clear"] for claim in main):
        yield f"  For {n_unclear} of the {len(main)}, the primary run itself does not rule out 0."
    worst_first = sorted(main, key=lambda claim: _n_steady([claim]))
    details = [f"  {line}" for claim in worst_first if (line := _doubts(claim))]
    yield from details[:most]
    if len(details) > most:
        yield f"  The table has {len(details) - most} more such."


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
