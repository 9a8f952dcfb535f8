"""Where a gap comes from: placement, proportions and shape."""

from collections.abc import Iterator

import numpy as np

from objecttwin.formats.tables.terms import ANCHOR, BEST_POSE, BEST_STRETCH
from objecttwin.stats.cells import Cell
from objecttwin.stats.intervals import Row, Sample


def decomposition(cell: Cell) -> Iterator[tuple[Row, Sample]]:
    """Splits each gap into terms that add up. With `best_pose` alone, the last two are one."""
    if BEST_POSE not in cell.endpoints:
        return
    for measure in cell.measures:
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
