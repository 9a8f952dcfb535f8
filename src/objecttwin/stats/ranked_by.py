"""Which measure and endpoint a ranking goes by, and each generator's values of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.tables.terms import ANCHOR, FITTED
from objecttwin.geometry.arrays import Mask
from objecttwin.measures.fscore import MEASURE as FSCORE
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import HEADLINE, MEASURES
from objecttwin.stats.cells import Cell, Endpoint
from objecttwin.stats.intervals import Values


@dataclass(frozen=True)
class RankedBy:
    measure: Measure
    endpoint: str
    fallback: str | None = None
    """Why this is not the default, where nobody chose it."""

    def rows(self, cell: Cell) -> Endpoint | None:
        """Gives the cell's rows. With no asset to place, the anchor's stand for every endpoint."""
        anchor = cell.endpoints[ANCHOR]
        is_bare = (anchor.has_status("missing") | anchor.has_status("invalid")).all()
        return cell.endpoints.get(self.endpoint, anchor if is_bare else None)

    def values(self, cell: Cell, column: str) -> Values:
        """Gives a value an instance, or NaN. Lost assets alone do not make a column measured."""
        rows = self.rows(cell)
        if rows is None or (is_found(rows).any() and not is_given(rows, column).any()):
            return np.full(len(cell.scene_index), np.nan)
        return rows.values(column)

    def is_taken(self, cells: Sequence[Cell]) -> bool:
        """Whether any of these cells has the endpoint, with the measure there or in its scan."""
        name = self.measure.name
        return any(
            is_given(rows, name).any() or (not is_found(rows).any() and is_given(scan, name).any())
            for rows, scan in ((cell.endpoints.get(self.endpoint), cell.scan) for cell in cells)
            if rows
        )


def is_found(rows: Endpoint) -> Mask:
    return rows.has_status("visible") | rows.has_status("failed")


def is_given(rows: Endpoint, column: str) -> Mask:
    """Marks the assets that were found, and for which the table itself has a value."""
    return is_found(rows) & ~np.isnan(rows.table[column].to_numpy())


def choose(cells: Sequence[Cell], asked: Ranking) -> RankedBy:
    """Fills in what is not asked for: F-score and `fitted` if all have them, else the paper's."""
    usual, plain = (
        RankedBy(MEASURES[asked.measure] if asked.measure else measure, asked.endpoint or endpoint)
        for measure, endpoint in ((FSCORE, FITTED), (HEADLINE, ANCHOR))
    )
    cells = [cell for cell in cells if len(cell.scene_index)]
    if usual == plain or not cells:
        return usual
    lacking = [
        f"{cell.domain}/{cell.generator}"
        for cell in cells
        if (not asked.endpoint and usual.rows(cell) is None)
        or (
            not asked.measure
            and usual.rows(cell) is not None
            and np.isnan(usual.values(cell, FSCORE.name)).any()
        )
    ]
    if usual.is_taken(cells) and not lacking:
        return usual
    wanted = f"{usual.measure.title} at {usual.endpoint}"
    why = f"the table has no {wanted}"
    if usual.is_taken(cells):
        why = f"{wanted} is lacking for some or all of {some_of(lacking, 3)}"
    fallback = f"Ranked by {plain.measure.title} at {plain.endpoint}, since {why}."
    return RankedBy(plain.measure, plain.endpoint, fallback)


def check_choice(cells: Sequence[Cell], asked: Ranking, source: str) -> None:
    """Refuses a choice of which the table from `source` has no value."""
    endpoints = Names(sorted({name for cell in cells for name in cell.endpoints}))
    if asked.endpoint and not any(asked.endpoint in cell.endpoints for cell in cells):
        hint = endpoints.hint(asked.endpoint)
        raise InputError(f"{source}: has no endpoint {asked.endpoint!r} to rank at. {hint}")
    if asked.measure and not (by := choose(cells, asked)).is_taken(cells):
        raise InputError(
            f"{source}: has no {asked.measure} at {by.endpoint} to rank by. "
            "Fill in that column, or choose another measure."
        )
