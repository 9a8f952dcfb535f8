"""The tables that one cell's rows determine."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np

from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.names import CELL_STATISTICS
from objecttwin.formats.tables.terms import ANCHOR, BEST_POSE, BEST_STRETCH, STATUSES
from objecttwin.stats.cells import Cell, Population
from objecttwin.stats.intervals import Row, Sample, with_intervals


def cell_tables(cells: Iterable[Cell], settings: Statistics) -> dict[str, list[Row]]:
    """Computes `CELL_STATISTICS`, each cell's from its own rows."""
    tables: dict[str, list[Row]] = {name: [] for name in CELL_STATISTICS}
    for cell in cells:
        gaps = []
        for endpoint, measure in product(cell.endpoints, cell.gap_measures):
            for name, population in cell.populations(measure).items():
                sample = cell.sample(cell.loss(endpoint, measure.name), population, measure.name)
                gaps.append((cell.key(endpoint, measure=measure.name, population=name), sample))
        tables["gaps"] += with_intervals(gaps, "gap", settings)
        tables["scenes"] += (row for key, sample in gaps for row in _scenes(key, sample))
        tables["loso"] += (row for key, sample in gaps for row in _loso(key, sample))
        tables["availability"] += _availability(cell)
        tables["view_roles"] += with_intervals(_view_roles(cell), "difference", settings)
        tables["decomposition"] += with_intervals(_decomposition(cell), "gap", settings)
    return tables


def _scenes(key: Row, sample: Sample) -> Iterator[Row]:
    for scene, size, total in zip(sample.scenes, sample.sizes, sample.scene_sums(), strict=True):
        yield {**key, "scene_group": scene, "n_instances": size, "gap": total / size}


def _loso(key: Row, sample: Sample) -> Iterator[Row]:
    if len(sample.scenes) == 1:
        note = "One scene: leaving it out leaves nothing."
        yield {**key, "scene_group": sample.scenes[0], "n_instances": 0, "gap": None, "note": note}
        return
    for scene, size, gap in zip(sample.scenes, sample.sizes, sample.leave_one_out(), strict=True):
        left = len(sample.values) - size
        yield {**key, "scene_group": scene, "n_instances": left, "gap": gap, "note": None}


def _availability(cell: Cell) -> Iterator[Row]:
    for name, endpoint in cell.endpoints.items():
        flags = endpoint.table["yaw_ambiguous"].drop_null().to_pylist()
        yield {
            **cell.key(name),
            "n_instances": len(endpoint.table),
            **{f"n_{status}": int(endpoint.has_status(status).sum()) for status in STATUSES},
            "n_yaw_ambiguous": sum(flags) if flags else None,
        }


def _view_roles(cell: Cell) -> Iterator[tuple[Row, Sample]]:
    for endpoint, measure in product(cell.endpoints, cell.gap_measures):
        name, *roles = measure.columns
        if not roles:
            continue
        source, novel = (cell.loss(endpoint, column) for column in roles)
        sample = cell.sample(novel - source, cell.conditional, " and ".join(roles))
        both = Population(cell.conditional.members & ~np.isnan(novel - source), "")
        head = cell.key(endpoint, measure=name)
        head["source_gap"] = cell.sample(source, both, name).mean()
        head["novel_gap"] = cell.sample(novel, both, name).mean()
        yield head, sample


def _decomposition(cell: Cell) -> Iterator[tuple[Row, Sample]]:
    """Splits each gap into terms that add up. With `best_pose` alone, the last two are one."""
    if BEST_POSE not in cell.endpoints:
        return
    for measure in cell.gap_measures:
        column = measure.name
        total, posed = cell.loss(ANCHOR, column), cell.loss(BEST_POSE, column)
        terms = {"total": total, "placement": total - posed}
        if BEST_STRETCH in cell.endpoints:
            shape = cell.loss(BEST_STRETCH, column)
            terms |= {"proportions": posed - shape, "shape": shape}
        else:
            terms["proportions_and_shape"] = posed
        # A value can be null at any endpoint, and the terms add up only over the same instances.
        lacking = np.isnan(list(terms.values())).any(axis=0)
        head = {"domain": cell.domain, "generator": cell.generator, "measure": column}
        for name, population in cell.populations(measure).items():
            for term, values in terms.items():
                sample = cell.sample(np.where(lacking, np.nan, values), population, column)
                yield head | {"population": name, "term": term}, sample
