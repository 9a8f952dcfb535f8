"""The F-score at a finer threshold: 2 cm in a room."""

from objecttwin.measures.interface import Measure, Placed


def fine_fscore(placed: Placed) -> float:
    seen = placed.seen
    return seen.fscore(0.4 * placed.tolerance_m) if seen else 0.0


MEASURE = Measure(
    name="fine_fscore",
    title="fine F-score",
    short_title="fine F-score",
    description="The F-score within 0.4 times `tolerance_m`.",
    function=fine_fscore,
    higher_is_better=True,
    lost=0.0,
    valid=(0, 1),
    tolerance=0.002,
    group="surface",
)
