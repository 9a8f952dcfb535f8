"""An instance's support: the pixels where its scan agrees with the recorded depth."""

import numpy as np

from objecttwin.geometry.arrays import Mask
from objecttwin.geometry.depth import DepthImage
from objecttwin.render.interface import Window


def support_mask(scan: Window, depth: DepthImage, tolerance_m: float) -> Mask:
    """(h, w), from the scan rendered alone and the (h, w) recorded depth."""
    recorded_m = depth.metres((scan.rows, scan.columns)).astype(np.float64)
    support = np.zeros(depth.values.shape, bool)
    support[scan.rows, scan.columns] = (recorded_m > 0) & (
        np.abs(scan.depth_m - recorded_m) <= tolerance_m
    )
    return support
