"""What a verdict is drawn from: the stored tables, and the facts of the run that they lack."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from objecttwin.base.names import listed, some_of
from objecttwin.formats.tables.terms import IN_FRAME, IN_FRAME_OVERALL, OF_DOMAIN, OVERALL
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import MEASURES
from objecttwin.stats.wording import grouped, number

Row = Mapping[str, Any]
MOST_NAMED = 4


@dataclass(frozen=True)
class Circumstances:
    confidence: float
    baselines: Mapping[str, str]  # generator to its kind
    bounds: Collection[str]  # the controls that are optimistic bounds
    # By domain and scene: the frozen scene's `facts`.
    scenes: Mapping[str, Mapping[str, Row]] = field(default_factory=dict)
    excluded: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    up_warnings: Sequence[str] = ()


def named(names: Iterable[str]) -> str:
    every = list(dict.fromkeys(names))
    return listed(every) if len(every) <= MOST_NAMED else some_of(every, MOST_NAMED - 1)


def agreeing(names: Collection[object], singular: str, plural: str) -> str:
    return singular if len(names) == 1 else plural


def leaders(rows: Iterable[Row]) -> list[str]:
    return [row["generator"] for row in rows if row["rank"] == 1]


class Evidence:
    """Of the rankings, it goes by the pooled one in which every generator competes."""

    def __init__(self, rows_of: Callable[[str], Sequence[Row]], facts: Circumstances) -> None:
        self.rows_of, self.facts = rows_of, facts
        self.by_scope = grouped(rows_of("ranking"), "scope")
        self.is_in_frame = any(row["rank"] for row in self.by_scope.get(IN_FRAME_OVERALL, ()))
        self.scope = IN_FRAME_OVERALL if self.is_in_frame else OVERALL
        self.rows = self.by_scope.get(self.scope, [])
        self.ranked = [row for row in self.rows if row["rank"]]
        self.winners = leaders(self.rows)

    @cached_property
    def measure(self) -> Measure:
        return MEASURES[self.rows[0]["measure"]]

    @property
    def endpoint(self) -> str:
        return str(self.rows[0]["endpoint"])

    @cached_property
    def by_domain(self) -> dict[str, list[Row]]:
        return grouped(self.by_scope[IN_FRAME if self.is_in_frame else OF_DOMAIN], "domain")

    @cached_property
    def generators(self) -> list[Row]:
        """The ranked rows that are no baseline's, the best first."""
        return [row for row in self.ranked if row["generator"] not in self.facts.baselines]

    @cached_property
    def box(self) -> Row | None:
        kinds = self.facts.baselines
        return next((row for row in self.ranked if kinds.get(row["generator"]) == "box"), None)

    @cached_property
    def is_void(self) -> bool:
        """Whether there is nothing to judge: no ranking, or no mesh in it."""
        return all(row["n_missing"] == row["n_inventory"] for row in self.ranked)

    def figure(self, value: float | None) -> str:
        unit = f" {self.measure.unit}" if self.measure.unit and value is not None else ""
        return number(value, self.measure.digits) + unit

    def lead(self, leader: Row, follower: Row) -> Row:
        return self._leads[leader["scope"], leader["generator"], follower["generator"]]

    def mean(self, table: str, column: str, *key: str) -> float | None:
        """Pools the domains' `gaps` or `scores` of a generator, endpoint, measure, population."""
        found = self._estimates[table].get(key, ())
        if key[-1] == "complete" and len(found) < len(self.by_domain):
            return None  # it would pass for a figure on all objects
        rows = [row for row in found if row[column] is not None]
        size = sum(row["n_instances"] for row in rows)
        return sum(row[column] * row["n_instances"] for row in rows) / size if size else None

    @cached_property
    def _leads(self) -> dict[tuple[str, str, str], Row]:
        pooled = (row for row in self.rows_of("leads") if not row["domain"])
        return {(row["scope"], row["leader"], row["follower"]): row for row in pooled}

    @cached_property
    def _estimates(self) -> dict[str, dict[tuple[str, ...], list[Row]]]:
        key = "generator", "endpoint", "measure", "population"
        return {table: grouped(self.rows_of(table), *key) for table in ("gaps", "scores")}
