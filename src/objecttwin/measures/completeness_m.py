"""Completeness: how far the visible scan lies from the visible asset."""

from objecttwin.measures.interface import Measure, Placed


def completeness_m(placed: Placed) -> float | None:
    seen = placed.seen
    return seen.from_scan.distance_m.mean() if seen else None


MEASURE = Measure(
    name="completeness_m",
    title="completeness",
    short_title="completeness",
    unit="m",
    description="Mean distance from the scan's visible points to the asset's.",
    function=completeness_m,
    higher_is_better=False,
    lost=None,
    valid=(0, 100),
    tolerance=2e-4,
    digits=4,
    group="surface",
)
