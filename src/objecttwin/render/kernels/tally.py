"""Comparing a render with a recorded view."""

import numpy as np
from numba import boolean, float32, float64, int64

from objecttwin.geometry.arrays import Floats32, Mask
from objecttwin.geometry.compiled.compiling import kernel, read


# The order of the sum is left open so that it vectorizes. That changes nothing: float32 depths
# above a millimetre are multiples of 2**-33, which float64 adds exactly up to 1,000 km.
@kernel(
    *(read(float32), int64, int64, int64, int64, read(float32), read(boolean), float64, float64),
    fastmath={"reassoc"},
)
def tally(
    depth_m: Floats32,
    top: int,
    bottom: int,
    left: int,
    right: int,
    recorded_m: Floats32,
    support: Mask,
    tolerance_m: float,
    support_tolerance_m: float,
) -> tuple[int, int, float]:
    """Counts as `Renderer.count` does, in a window whose (0, 0) is the image's (top, left)."""
    render_px, overlap_px, error_m = 0, 0, 0.0
    for row in range(top, bottom):
        zs, ds, supported = depth_m[row - top], recorded_m[row, left:], support[row, left:]
        for column in range(right - left):
            z, d, inside = zs[column], ds[column], supported[column]
            behind_m = np.float64(z) - np.float64(d)
            allowed_m = support_tolerance_m if inside else tolerance_m
            rendered = (z < np.inf) & (d > 0) & (behind_m <= allowed_m)
            render_px += rendered
            overlap_px += rendered & inside
            error_m += abs(behind_m) if rendered & inside else 0.0
    return render_px, overlap_px, error_m
