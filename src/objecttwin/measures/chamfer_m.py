"""Chamfer distance between the visible surfaces."""

from objecttwin.measures.interface import Measure, Placed


def chamfer_m(placed: Placed) -> float | None:
    seen = placed.seen
    return seen.chamfer_m if seen else None


MEASURE = Measure(
    name="chamfer_m",
    title="Chamfer distance",
    short_title="Chamfer",
    unit="m",
    description="The mean of accuracy and completeness; not squared.",
    function=chamfer_m,
    higher_is_better=False,
    lost=None,
    valid=(0, 100),
    tolerance=2e-4,
    digits=4,
    group="surface",
)
