"""From an instances table to the rows of the statistics tables, by table name.

`cells` names (domain, generator) pairs that must appear even with no rows, as happens in a domain
with no instances.
"""

from collections.abc import Iterable

import pyarrow as pa

from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.stats.cells import split_cells
from objecttwin.stats.comparisons import study_tables
from objecttwin.stats.gaps import cell_tables
from objecttwin.stats.intervals import Row
from objecttwin.stats.ranked_by import check_choice
from objecttwin.stats.ranking import ranking_tables


def cell_statistics(
    instances: pa.Table, settings: Statistics, cells: Iterable[tuple[str, str]] = ()
) -> dict[str, list[Row]]:
    """Computes `CELL_STATISTICS`, for which a generator's rows and its domain's scan rows do."""
    return cell_tables(split_cells(instances, cells), settings)


def study_statistics(
    instances: pa.Table, settings: Statistics, cells: Iterable[tuple[str, str]] = ()
) -> dict[str, list[Row]]:
    """Computes `STUDY_STATISTICS`, from all of a study's rows."""
    return study_tables(split_cells(instances, cells), settings)


def ranking_statistics(
    instances: pa.Table,
    settings: Statistics,
    asked: Ranking,
    cells: Iterable[tuple[str, str]] = (),
    source: str | None = None,
) -> dict[str, list[Row]]:
    """Computes `RANKING_TABLES`. If a `source` is named, it must have what is `asked` for."""
    split = split_cells(instances, cells)
    if source:
        check_choice(split, asked, source)
    return ranking_tables(split, settings, asked)


def all_statistics(
    instances: pa.Table, settings: Statistics, cells: Iterable[tuple[str, str]] = ()
) -> dict[str, list[Row]]:
    """Computes `CELL_STATISTICS` and `STUDY_STATISTICS`."""
    split = split_cells(instances, cells)
    return cell_tables(split, settings) | study_tables(split, settings)
