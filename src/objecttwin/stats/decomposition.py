"""Where a gap comes from: placement, proportions and shape."""

from collections.abc import Iterator

import numpy as np

from objecttwin.formats.tables.terms import ANCHOR, BOUNDS, MEASURES
from objecttwin.stats.cells import Cell
from objecttwin.stats.intervals import Row, Sample


def decomposition(cell: Cell) -> Iterator[tuple[Row, Sample]]:
    """Terms that add up to `total`. With `best_pose` alone, the last two stay together."""
    pose, stretch = BOUNDS
    if pose not in cell.endpoints:
        return
    for measure in MEASURES:
        total, posed = cell.loss(ANCHOR, measure), cell.loss(pose, measure)
        terms = {"total": total, "placement": total - posed}
        if stretch in cell.endpoints:
            shape = cell.loss(stretch, measure)
            terms |= {"proportions": posed - shape, "shape": shape}
        else:
            terms["proportions_and_shape"] = posed
        # Depth can be null at any endpoint, and the terms add up only over the same instances.
        lacking = np.isnan(list(terms.values())).any(axis=0)
        head = {"domain": cell.domain, "generator": cell.generator, "measure": measure}
        for name, population in cell.populations(measure).items():
            for term, values in terms.items():
                sample = cell.sample(np.where(lacking, np.nan, values), population, measure)
                yield head | {"population": name, "term": term}, sample
