"""The tables that compare cells with each other."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby, product

import numpy as np

from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.stats.cells import Cell, Population
from objecttwin.stats.intervals import Row, Sample, with_intervals
from objecttwin.stats.significance import p_values

_ABSENT = Sample(np.empty(0), (), (), "Absent: this endpoint was not scored in this cell.")


def study_tables(cells: Sequence[Cell], settings: Statistics) -> dict[str, list[Row]]:
    """Computes `STUDY_STATISTICS` from cells that are sorted by domain and generator."""
    scores: list[Row] = []
    paired: list[Row] = []
    controls: list[Row] = []
    for _, members in groupby(cells, key=lambda cell: cell.domain):
        siblings = list(members)
        scores += _scores(siblings)
        paired += _tested_pairs(siblings, settings)
    endpoints = sorted({name for cell in cells for name in cell.endpoints} - {ANCHOR})
    for cell in cells:
        controls += with_intervals(_controls(cell, endpoints), "change", settings)
    return {"scores": scores, "paired": paired, "controls": controls}


def _scores(siblings: Sequence[Cell]) -> Iterator[Row]:
    visible = np.all([cell.conditional.members for cell in siblings], axis=0)
    common = Population(visible, "No instance is visible at anchor for every generator.")
    for cell in siblings:
        for endpoint, measure in product(cell.endpoints, cell.measures):
            column = measure.name
            # A value can be null on either side, and both means must be over the same instances.
            lacking = np.isnan(cell.loss(endpoint, column))
            placed = cell.endpoints[endpoint].values(column)
            placed = np.where(lacking & measure.has_gap, np.nan, placed)
            scan = np.where(lacking, np.nan, cell.scan.values(column))
            for name, population in {**cell.populations(measure), "common": common}.items():
                sample = cell.sample(placed, population, column)
                yield {
                    **cell.key(endpoint, measure=column, population=name),
                    **sample.counts(),
                    "score": sample.mean(),
                    "scan_score": cell.sample(scan, population, column).mean(),
                    "note": sample.why_empty,
                }


def _tested_pairs(siblings: Sequence[Cell], settings: Statistics) -> list[Row]:
    """Gives a domain's `paired` rows. Holm's family is its pairs at one endpoint and measure."""
    pairs = [one for a, b in combinations(siblings, 2) for one in _paired(a, b, settings.tie)]
    families = defaultdict(list)
    for head, sample in pairs:
        families[head["endpoint"], head["measure"]].append((head, sample))
    for family in families.values():
        heads, samples = zip(*family, strict=True)
        for head, test in zip(heads, p_values(samples, settings), strict=True):
            head.update(test)
    return with_intervals(pairs, "difference", settings)


def _paired(a: Cell, b: Cell, tie: float) -> Iterator[tuple[Row, Sample]]:
    digests = (cell.endpoints[ANCHOR].table["input_sha256"].to_pylist() for cell in (a, b))
    pairs = list(zip(*digests, strict=True))
    known = np.array([all(pair) for pair in pairs], bool)
    mismatched = known & np.array([first != second for first, second in pairs], bool)
    visible = a.conditional.members & b.conditional.members
    population = Population(
        visible & ~mismatched,
        "The inputs differ on every instance that is visible for both."
        if visible.any()
        else "No instance is visible at anchor for both.",
    )
    same_input = population.members.any() and known[population.members].all()
    for endpoint, measure in product(sorted(a.endpoints.keys() & b.endpoints), a.measures):
        of_a, of_b = (cell.endpoints[endpoint].values(measure.name) for cell in (a, b))
        sample = a.sample(of_a - of_b, population, measure.name)
        lead = measure.lead(sample.values, 0)
        head = {
            "domain": a.domain,
            "generator_a": a.generator,
            "generator_b": b.generator,
            "endpoint": endpoint,
            "measure": measure.name,
            "wins": int((lead > tie).sum()),
            "losses": int((lead < -tie).sum()),
            "ties": int((abs(lead) <= tie).sum()),
            "same_input": "yes" if same_input else "unknown",
            "n_input_mismatch": int((visible & mismatched).sum()),
        }
        yield head, sample


def _controls(cell: Cell, endpoints: Sequence[str]) -> Iterator[tuple[Row, Sample]]:
    for endpoint, measure, views in product(endpoints, cell.measures, ("all", "novel")):
        if views == "novel" and not measure.is_by_view:
            continue
        head = cell.key(endpoint, measure=measure.name, views=views)
        control = cell.endpoints.get(endpoint)
        if control is None:
            yield {**head, "present": False, "n_failed": 0}, _ABSENT
            continue
        column = measure.name if views == "all" else f"novel_{measure.name}"
        change = control.values(column) - cell.endpoints[ANCHOR].values(column)
        failed = control.has_status("failed") & cell.conditional.members & ~np.isnan(change)
        head |= {"present": True, "n_failed": int(failed.sum())}
        yield head, cell.sample(change, cell.conditional, column)
