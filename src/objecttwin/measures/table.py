"""Every measure, in the order of the tables' columns."""

from collections.abc import Iterable, Mapping
from typing import Any

from objecttwin.base.plugins import Table
from objecttwin.measures.interface import Measure

MEASURES: Table[Measure] = Table(
    "MEASURE",
    "objecttwin.measures.mask_iou",
    "objecttwin.measures.coverage",
    "objecttwin.measures.depth_l1_m",
    "objecttwin.measures.accuracy_m",
    "objecttwin.measures.completeness_m",
    "objecttwin.measures.chamfer_m",
    "objecttwin.measures.fscore",
    "objecttwin.measures.fine_fscore",
    "objecttwin.measures.normal_consistency",
    "objecttwin.measures.whole_chamfer_m",
    "objecttwin.measures.whole_fscore",
    "objecttwin.measures.psnr_db",
    "objecttwin.measures.ssim",
    "objecttwin.measures.dinov2_similarity",
)
# The first is the measure that summaries and most figures show.
HEADLINE = next(iter(MEASURES.values()))


def measures_in(rows: Iterable[Mapping[str, Any]]) -> list[Measure]:
    """Gives the measures that these rows of a statistics table have, the headline first."""
    names = {row["measure"] for row in rows}
    return [measure for measure in MEASURES.values() if measure.name in names]
