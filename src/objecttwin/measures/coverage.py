"""Coverage: how much of the scan's silhouette the asset covers."""

from objecttwin.measures.interface import Measure, Placed


def coverage(placed: Placed) -> float:
    overlap_px = sum(view.overlap_px for view in placed.views)
    return overlap_px / sum(view.support_px for view in placed.views)


MEASURE = Measure(
    name="coverage",
    title="coverage",
    short_title="coverage",
    description="Pooled overlap as a share of pooled support.",
    function=coverage,
    higher_is_better=True,
    lost=0.0,
    valid=(0, 1),
    tolerance=0.002,
    is_required=True,
)
