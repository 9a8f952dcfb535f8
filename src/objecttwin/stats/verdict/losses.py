"""How much of what a generator loses is placement, and how much is shape."""

from typing import NamedTuple

from objecttwin.formats.tables.terms import ANCHOR, AS_GIVEN, BEST_POSE, FITTED
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import HEADLINE
from objecttwin.stats.verdict.evidence import Evidence

_LEAST_LOSS = 10  # in the last digit that a measure is printed with


class Split(NamedTuple):
    measure: Measure
    start: str  # the endpoint whose loss is split
    end: str  # the one at which only the shape is left to lose
    loss: float
    placement_percent: int | None  # None where there is too little loss to split


def split_of(evidence: Evidence, generator: str) -> Split | None:
    """Splits the loss on the objects that it delivered. None if nothing was fitted."""

    def gap(endpoint: str, measure: Measure) -> float | None:
        return evidence.mean("gaps", "gap", generator, endpoint, measure.name, "conditional")

    start = ANCHOR if gap(AS_GIVEN, HEADLINE) is None else AS_GIVEN
    for end in (FITTED, BEST_POSE):
        for measure in (evidence.measure, HEADLINE):
            loss, left = gap(start, measure), gap(end, measure)
            if loss is not None and left is not None:
                percent = None
                if loss >= _LEAST_LOSS * 10**-measure.digits:
                    # A fit can score under its start, or over the scan.
                    percent = round(100 * min(max(1 - left / loss, 0), 1))
                return Split(measure, start, end, loss, percent)
    return None
