"""F-score: how much of each visible surface lies near the other."""

from objecttwin.measures.interface import Measure, Placed


def fscore(placed: Placed) -> float:
    seen = placed.seen
    return seen.fscore(placed.tolerance_m) if seen else 0.0


MEASURE = Measure(
    name="fscore",
    title="F-score",
    short_title="F-score",
    description="Harmonic mean of the visible surfaces' shares within `tolerance_m` of each other.",
    function=fscore,
    higher_is_better=True,
    lost=0.0,
    valid=(0, 1),
    tolerance=0.002,
    group="surface",
)
