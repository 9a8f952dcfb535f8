"""Estimates as text, and their rows in groups: what the terminal and the report share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter
from typing import Any, TypeVar

from objecttwin.formats.tables.terms import JUDGED_ON_NOVEL, endpoint_order
from objecttwin.measures.table import MEASURES

AnyRow = TypeVar("AnyRow", bound=Mapping[str, Any])
CELL = ("domain", "generator")
FITTED_MEANING = "At fitted, each mesh is turned, moved and scaled to fit the scan and its views."
# Those that stand for the surface measures where there is no room for all.
KEY_SURFACE_MEASURES = MEASURES["fscore"], MEASURES["chamfer_m"]
_NULL = "n/a"


def grouped(rows: Iterable[AnyRow], *columns: str) -> dict[Any, list[AnyRow]]:
    """Groups rows, in their order, by one column's value or by several columns' tuple."""
    groups: dict[Any, list[AnyRow]] = {}
    for row in rows:
        groups.setdefault(itemgetter(*columns)(row), []).append(row)
    return groups


def changes_by_endpoint(
    rows: Iterable[AnyRow], bounds: Collection[str]
) -> Iterator[tuple[str, AnyRow, AnyRow]]:
    """Gives one cell's endpoints in order, each with its headline and its novel `controls` row.

    The headline is on all views, but for one `JUDGED_ON_NOVEL` in a cell that has novel views.
    """
    by_views = {(row["endpoint"], row["views"]): row for row in rows}
    for endpoint in sorted({endpoint for endpoint, _ in by_views}, key=endpoint_order(bounds)):
        novel = by_views[endpoint, "novel"]
        is_on_novel = endpoint in JUDGED_ON_NOVEL and novel["change"] is not None
        yield endpoint, novel if is_on_novel else by_views[endpoint, "all"], novel


def views_remarks(row: AnyRow) -> list[str]:
    """Says which views a headline row is on, for an endpoint where that matters."""
    if row["endpoint"] not in JUDGED_ON_NOVEL or row["change"] is None:
        return []
    return ["novel views" if row["views"] == "novel" else "optimistic"]


def pass_counts(gates: Iterable[Mapping[str, Any]]) -> dict[tuple[str, ...], str]:
    """Writes how many passed each gate, such as `3/8`, by domain, generator and endpoint."""
    key = itemgetter(*CELL, "endpoint")
    return {key(row): f"{row['n_pass']}/{row['n_instances']}" for row in gates}


def number(value: float | None, digits: int = 3, sign: str = "") -> str:
    return _NULL if value is None else f"{value:{sign}z.{digits}f}"


def interval(row: Mapping[str, Any], kind: str, digits: int = 3) -> str:
    """Writes a row's bootstrap interval if `kind` is `ci`, and its jackknife's if it is `t`."""
    low, high = row[f"{kind}_low"], row[f"{kind}_high"]
    return _NULL if low is None else f"[{number(low, digits)}, {number(high, digits)}]"


def estimate(row: Mapping[str, Any], column: str, sign: str = "") -> list[str]:
    """Writes a value and both its intervals, with as many digits as its measure has."""
    digits = MEASURES[row["measure"]].digits
    return [number(row[column], digits, sign), *(interval(row, k, digits) for k in ("ci", "t"))]


def interval_names(confidence: float) -> dict[str, str]:
    return {"ci": f"{confidence * 100:g}% bootstrap", "t": f"{confidence * 100:g}% jackknife t"}


def printable(text: str, stand_in: str = "?") -> str:
    return "".join(letter if letter.isprintable() else stand_in for letter in text)
