"""Normal consistency: whether the visible surfaces face the same way where they are nearest."""

from objecttwin.measures.interface import Measure, Placed


def normal_consistency(placed: Placed) -> float:
    seen = placed.seen
    return (seen.from_asset.cosine.mean() + seen.from_scan.cosine.mean()) / 2 if seen else 0.0


MEASURE = Measure(
    name="normal_consistency",
    title="normal consistency",
    short_title="normals",
    description="Mean absolute cosine between the normals of nearest visible points, both ways.",
    function=normal_consistency,
    higher_is_better=True,
    lost=0.0,
    valid=(0, 1),
    tolerance=0.002,
    group="surface",
)
