"""Accuracy: how far the visible asset lies from the visible scan."""

from objecttwin.measures.interface import Measure, Placed


def accuracy_m(placed: Placed) -> float | None:
    seen = placed.seen
    return seen.from_asset.distance_m.mean() if seen else None


MEASURE = Measure(
    name="accuracy_m",
    title="accuracy",
    short_title="accuracy",
    unit="m",
    description="Mean distance from the asset's visible points to the scan's.",
    function=accuracy_m,
    higher_is_better=False,
    lost=None,
    valid=(0, 100),
    tolerance=2e-4,
    digits=4,
    group="surface",
)
