"""F-score of the entire surfaces, hidden faces included."""

from objecttwin.measures.interface import Measure, Placed


def whole_fscore(placed: Placed) -> float:
    return placed.whole.fscore(placed.tolerance_m)


MEASURE = Measure(
    name="whole_fscore",
    title="whole F-score",
    short_title="whole F-score",
    description="The F-score of the entire surfaces, where scans are whole.",
    function=whole_fscore,
    higher_is_better=True,
    lost=0.0,
    valid=(0, 1),
    tolerance=0.002,
    group="whole",
    is_by_view=False,
)
