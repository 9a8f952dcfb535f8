"""Chamfer distance between the entire surfaces, hidden faces included."""

from objecttwin.measures.interface import Measure, Placed


def whole_chamfer_m(placed: Placed) -> float:
    return placed.whole.chamfer_m


MEASURE = Measure(
    name="whole_chamfer_m",
    title="whole Chamfer distance",
    short_title="whole Chamfer",
    unit="m",
    description="The Chamfer distance of the entire surfaces, where scans are whole.",
    function=whole_chamfer_m,
    higher_is_better=False,
    lost=None,
    valid=(0, 100),
    tolerance=2e-4,
    digits=4,
    group="whole",
    is_by_view=False,
)
