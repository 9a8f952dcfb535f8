"""Depth L1: how far the asset is from the recorded depth, where it covers the scan."""

import math

from objecttwin.measures.interface import Measure, Placed


def depth_l1_m(placed: Placed) -> float | None:
    overlap_px = sum(view.overlap_px for view in placed.views)
    error_m = math.fsum(view.depth_error_sum_m for view in placed.views)
    return error_m / overlap_px if overlap_px else None


MEASURE = Measure(
    name="depth_l1_m",
    title="depth L1",
    short_title="depth",
    unit="m",
    description="Mean absolute depth error; null without overlap.",
    function=depth_l1_m,
    higher_is_better=False,
    lost=None,
    valid=(0, 100),  # above any real error, and it stops millimetres from passing as metres
    tolerance=2e-4,
    digits=4,  # a tabletop's errors are a few millimetres
    is_required=True,
)
