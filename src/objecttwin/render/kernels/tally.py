"""Comparing a render with a recorded view."""

import numpy as np
from numba import boolean, float32, float64, int64

from objecttwin.geometry.arrays import Floats, Floats32, Integers, Mask
from objecttwin.geometry.compiled.compiling import kernel, read, written


# The order of the sum is left open so that it vectorizes. That changes nothing: float32 depths
# above a millimetre are multiples of 2**-33, which float64 adds exactly up to 1,000 km.
@kernel(
    *(read(float32), read(int64), read(float32), read(boolean), float64, float64, written(float64)),
    fastmath={"reassoc"},
)
def tally(
    depths_m: Floats32,
    windows: Integers,
    recorded_m: Floats32,
    support: Mask,
    tolerance_m: float,
    support_tolerance_m: float,
    totals: Floats,
) -> None:
    """Counts as `Renderer.count` does in the windows that `draw` drew: a row of `totals` each."""
    for view in range(len(windows)):
        top, bottom = windows[view, 0], windows[view, 1]
        left, right = windows[view, 2], windows[view, 3]
        shift = view * (len(depths_m) // len(windows)) - top
        render_px, overlap_px, error_m = 0, 0, 0.0
        for row in range(top, bottom):
            zs, ds, supported = depths_m[row + shift], recorded_m[row, left:], support[row, left:]
            for column in range(right - left):
                z, d, inside = zs[column], ds[column], supported[column]
                behind_m = np.float64(z) - np.float64(d)
                allowed_m = support_tolerance_m if inside else tolerance_m
                rendered = (z < np.inf) & (d > 0) & (behind_m <= allowed_m)
                render_px += rendered
                overlap_px += rendered & inside
                error_m += abs(behind_m) if rendered & inside else 0.0
        totals[view, 0], totals[view, 1], totals[view, 2] = render_px, overlap_px, error_m
