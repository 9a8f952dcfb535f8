"""What the report reads of a finished run."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import ANCHOR, SCAN, origins_of_domains
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import HEADLINE, measures_in
from objecttwin.stats.depth_notices import depth_notices
from objecttwin.stats.wording import CELL, KEY_SURFACE_MEASURES, grouped, interval_names

Row = dict[str, Any]
Cell = tuple[str, str]  # domain, generator

GAP_AXIS = f"{HEADLINE.title} gap"


def instance_of(row: Mapping[str, Any]) -> tuple[str, str, str]:
    return row["domain"], row["scene"], row["instance"]


def gap_of(row: Row, scan: Row, measure: Measure = HEADLINE) -> float:
    return measure.lead(scan[measure.name], row[measure.name])


def with_gaps(instances: Iterable[Row]) -> list[Row]:
    """Gives the rows at `anchor`, worst first, each with its `scan` row and headline `gap`."""
    rows = [row for row in instances if row["endpoint"] in (ANCHOR, SCAN)]
    scans = {instance_of(row): row for row in rows if row["endpoint"] == SCAN}
    anchored = [
        row | {"scan": scan, "gap": gap_of(row, scan)}
        for row in rows
        if row["endpoint"] == ANCHOR and (scan := scans[instance_of(row)])
    ]
    return sorted(anchored, key=lambda row: -row["gap"])


@dataclass(frozen=True)
class Results:
    folder: Path  # of the tables
    summary: Mapping[str, Any]
    baselines: Mapping[str, str]  # generator to its kind
    bounds: Collection[str]  # the controls that are optimistic bounds
    # By domain and scene: the frozen scene's `facts`, the `crops` by instance, and the `assets` by
    # generator and instance.
    scenes: Mapping[str, Mapping[str, Any]]
    sensitivity: Path | None = None  # the folder of its tables, if it was run
    up_warnings: Sequence[str] = ()  # on a tilted world, a wrong up axis or leaning assets
    _tables: dict[str, list[Row]] = field(default_factory=dict, init=False)

    def rows(self, table: str, **where: Any) -> list[Row]:
        if table not in self._tables:
            self._tables[table] = read_table(table, self.folder).to_pylist()
        rows = self._tables[table]
        for column, value in where.items():
            rows = [row for row in rows if row[column] == value]
        return rows

    def by_cell(self, table: str, **where: Any) -> dict[Cell, list[Row]]:
        """Groups such rows by cell, in the report's order."""
        return self._grouped(self.rows(table, **where))

    @cached_property
    def measures(self) -> list[Measure]:
        return measures_in(self.rows("gaps"))

    @cached_property
    def listed_measures(self) -> list[Measure]:
        """Those of which the instance browser has a column."""
        return [one for one in self.measures if not one.group or one in KEY_SURFACE_MEASURES]

    @cached_property
    def anchored(self) -> list[Row]:
        return with_gaps(self.rows("instances"))

    @cached_property
    def visible(self) -> dict[Cell, list[Row]]:
        """Each cell's conditional population: its rows whose status is `visible`."""
        return self._grouped(row for row in self.anchored if row["status"] == "visible")

    @cached_property
    def depth_notes(self) -> list[str]:
        """Which domains' depth no sensor measured, for under every table and figure."""
        return depth_notices(origins_of_domains(self.rows("gaps")), with_effects=False)

    @property
    def interval_names(self) -> dict[str, str]:
        return interval_names(self.summary["statistics"]["confidence"])

    def title(self, cell: Cell) -> str:
        return " / ".join(cell) + (" (baseline)" if cell[1] in self.baselines else "")

    def _grouped(self, rows: Iterable[Row]) -> dict[Cell, list[Row]]:
        cells = grouped(rows, *CELL)
        order = sorted(cells, key=lambda cell: (cell[0], cell[1] in self.baselines, cell[1]))
        return {cell: cells[cell] for cell in order}
