"""MaskIoU: how well the asset's silhouette matches the scan's."""

import math

from objecttwin.measures.interface import Measure, Placed


def mask_iou(placed: Placed) -> float:
    return math.fsum(view.mask_iou for view in placed.views) / len(placed.views)


MEASURE = Measure(
    name="mask_iou",
    title="MaskIoU",
    short_title="IoU",
    description="Mean IoU over the scoring views.",
    function=mask_iou,
    higher_is_better=True,
    lost=0.0,
    valid=(0, 1),
    tolerance=0.002,  # rounding can move a pixel or two across an edge
    is_required=True,
)
