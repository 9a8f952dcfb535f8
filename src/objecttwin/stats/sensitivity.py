"""Each variant's gaps and paired differences, beside the primary run's."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.schemas import TABLES
from objecttwin.formats.tables.terms import ANCHOR, BOUNDS_ANCHOR, PLACEMENTS
from objecttwin.stats.cells import SCHEMA
from objecttwin.stats.compute import all_statistics
from objecttwin.stats.intervals import Row

# Our table, the primary table that it follows, and the estimate's column.
_COMPARED = (("variant_gaps", "gaps", "gap"), ("variant_rankings", "paired", "difference"))
_CARRIED = ("n_instances", "n_scenes", "ci_low", "ci_high", "t_low", "t_high", "note")
_TESTS = ("p_value", "p_holm")  # of pairs alone
_VOID = "Not run: it is posed in the source camera, and this variant has other source views."


def verdict(primary: Mapping[str, Any], other: Mapping[str, Any], column: str, tie: float) -> str:
    if primary[column] is None or other[column] is None:
        return "unknown"
    if _sign(primary[column], tie) != _sign(other[column], tie):
        return "changes"
    return "weakens" if _is_clear(primary, tie) and not _is_clear(other, tie) else "holds"


def _sign(value: float, tie: float) -> int:
    return (value > tie) - (value < -tie)


def _is_clear(row: Mapping[str, Any], tie: float) -> bool:
    """Whether the row has an interval, and each that it has leaves out zero."""
    ends = (row[f"{kind}_{end}"] for kind in ("ci", "t") for end in ("low", "high"))
    return {_sign(end, tie) for end in ends if end is not None} in ({1}, {-1})


class DomainComparison:
    """Builds one domain's sensitivity `tables`. `primary` has its rows of `gaps` and `paired`."""

    def __init__(self, domain: str, primary: Mapping[str, list[Row]], settings: Statistics) -> None:
        self._domain, self._settings = domain, settings
        self._primary = {
            name: [row for row in rows if row["endpoint"] in PLACEMENTS]
            for name, rows in primary.items()
        }
        self.tables: dict[str, list[Row]] = {"variants": []} | {one[0]: [] for one in _COMPARED}

    def add_other_anchor(self) -> None:
        """Adds `bounds_anchor` as a variant, from the primary run's own rows."""
        moved = {
            name: [row | {"endpoint": ANCHOR} for row in rows if row["endpoint"] == BOUNDS_ANCHOR]
            for name, rows in self._primary.items()
        }
        self._list(BOUNDS_ANCHOR, {"setting": "anchor", "value": BOUNDS_ANCHOR}, n_lost=0)
        self._compare(BOUNDS_ANCHOR, moved, (ANCHOR,))

    def add(self, variant: str, by_scene: Mapping[str, Row | None]) -> None:
        """Adds a variant. It counts in every scene or in none, lest the scenes change too."""
        outcomes = [one for one in by_scene.values() if one]
        reasons: dict[str, list[str]] = {}
        for scene, one in by_scene.items():
            if reason := one.get("not_run") if one else "it was frozen with this setting":
                reasons.setdefault(reason, []).append(scene)
        if reasons:
            self._list(variant, outcomes[0], note=_why_not(reasons, len(by_scene)))
            self._compare(variant, {}, PLACEMENTS)
            return
        void = sorted({generator for one in outcomes for generator in one["void"]})
        rows = [
            row
            for one in outcomes
            for row in one["rows"]
            if not (row["endpoint"] == "as_given" and row["generator"] in void)
        ]
        cells = {(self._domain, row["generator"]) for row in self._primary["gaps"]}
        statistics = all_statistics(pa.Table.from_pylist(rows, SCHEMA), self._settings, cells)
        note = f"as_given of {', '.join(void)}: {_VOID}" if void else None
        self._list(variant, outcomes[0], n_lost=sum(one["n_lost"] for one in outcomes), note=note)
        self._compare(variant, statistics, PLACEMENTS)

    def _list(self, variant: str, outcome: Row, **more: Any) -> None:
        row = {"domain": self._domain, "variant": variant, "was_run": "n_lost" in more}
        self.tables["variants"].append(row | {k: outcome[k] for k in ("setting", "value")} | more)

    def _compare(
        self, variant: str, statistics: Mapping[str, list[Row]], endpoints: Sequence[str]
    ) -> None:
        tie = self._settings.tie
        for ours, theirs, column in _COMPARED:
            key = TABLES[theirs].key
            by_key = {tuple(row[part] for part in key): row for row in statistics.get(theirs, ())}
            for old in (row for row in self._primary[theirs] if row["endpoint"] in endpoints):
                row = {part: old[part] for part in key}
                if new := by_key.get(tuple(row.values())):
                    row |= {part: new[part] for part in (column, *_CARRIED)}
                    row |= {part: new[part] for part in _TESTS if part in new}
                    row["verdict"] = verdict(old, new, column, tie)
                else:
                    row |= {"verdict": "not_run", "n_instances": 0, "n_scenes": 0}
                row |= {f"primary_{column}": old[column], "primary_is_clear": _is_clear(old, tie)}
                self.tables[ours].append(row | {"variant": variant})


def _why_not(scenes_by_reason: Mapping[str, list[str]], n_scenes: int) -> str:
    reason, scenes = next(iter(scenes_by_reason.items()))
    if len(scenes) == n_scenes > 1:
        return f"every scene: {reason}."
    n_more = sum(map(len, scenes_by_reason.values())) - 1
    return f"scene {scenes[0]}: {reason}." + (f" So for {n_more} more." if n_more else "")
