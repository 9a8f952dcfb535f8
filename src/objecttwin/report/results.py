"""What the report reads of a finished run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import ANCHOR, BOUNDS, PLACEMENTS, SCAN

Row = dict[str, Any]
Cell = tuple[str, str]  # domain, generator

MEASURE_NAMES = {"mask_iou": "MaskIoU", "coverage": "coverage", "depth_l1_m": "depth L1 (m)"}


def endpoint_order(endpoint: str) -> tuple[int, str]:
    """Placements, then controls, then the optimistic bounds."""
    if endpoint in PLACEMENTS:
        return PLACEMENTS.index(endpoint), endpoint
    return len(PLACEMENTS) + (endpoint in BOUNDS), endpoint


def instance_of(row: Mapping[str, Any]) -> tuple[str, str, str]:
    return row["domain"], row["scene"], row["instance"]


def with_gaps(instances: Iterable[Row]) -> list[Row]:
    """The rows at `anchor`, worst first, each with its `scan` row and its MaskIoU `gap`."""
    rows = [row for row in instances if row["endpoint"] in (ANCHOR, SCAN)]
    scans = {instance_of(row): row for row in rows if row["endpoint"] == SCAN}
    anchored = [
        row | {"scan": scan, "gap": scan["mask_iou"] - row["mask_iou"]}
        for row in rows
        if row["endpoint"] == ANCHOR and (scan := scans[instance_of(row)])
    ]
    return sorted(anchored, key=lambda row: -row["gap"])


@dataclass(frozen=True)
class Results:
    folder: Path  # of the tables
    summary: Mapping[str, Any]
    baselines: Mapping[str, str]  # generator to its kind
    # By domain and scene: `agreement`, `tolerance_m`, `occlusion`, the `crops` by instance, and the
    # `assets` by generator and instance.
    scenes: Mapping[str, Mapping[str, Any]]
    sensitivity: Path | None = None  # the folder of its tables, if it was run
    _tables: dict[str, list[Row]] = field(default_factory=dict, init=False)

    def rows(self, table: str, **where: Any) -> list[Row]:
        if table not in self._tables:
            self._tables[table] = read_table(table, self.folder).to_pylist()
        rows = self._tables[table]
        for column, value in where.items():
            rows = [row for row in rows if row[column] == value]
        return rows

    def by_cell(self, table: str, **where: Any) -> dict[Cell, list[Row]]:
        """The cells that have such rows, in the report's order."""
        return self._grouped(self.rows(table, **where))

    @cached_property
    def anchored(self) -> list[Row]:
        return with_gaps(self.rows("instances"))

    @cached_property
    def visible(self) -> dict[Cell, list[Row]]:
        """Each cell's conditional population."""
        return self._grouped(row for row in self.anchored if row["status"] == "visible")

    @property
    def level(self) -> str:
        return f"{self.summary['statistics']['confidence'] * 100:g}%"

    @property
    def interval_names(self) -> dict[str, str]:
        return {"ci": f"{self.level} bootstrap", "t": f"{self.level} jackknife t"}

    def title(self, cell: Cell) -> str:
        return " / ".join(cell) + (" (baseline)" if cell[1] in self.baselines else "")

    def _grouped(self, rows: Iterable[Row]) -> dict[Cell, list[Row]]:
        cells = defaultdict(list)
        for row in rows:
            cells[row["domain"], row["generator"]].append(row)
        order = sorted(cells, key=lambda cell: (cell[0], cell[1] in self.baselines, cell[1]))
        return {cell: cells[cell] for cell in order}
