"""The forces with which springs, tied to places that a lattice moves, resist its offsets."""

import numpy as np
from numba import float64, int32

from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.compiled.compiling import kernel, read, written


@kernel(read(int32), read(float64), read(float64), read(float64), written(float64))
def resist(
    controls: Indices, weights: Floats, stiffness: Floats, offsets: Floats, forces: Floats
) -> None:
    """Adds to `forces`, which like `offsets` has a row of 3 a control point.

    The others have a row a spring: the control points that move it, their weights, and a 3x3.
    """
    for at in range(len(controls)):
        x = y = z = 0.0
        for one in range(controls.shape[1]):
            control, weight = np.uint64(controls[at, one]), weights[at, one]
            x += weight * offsets[control, 0]
            y += weight * offsets[control, 1]
            z += weight * offsets[control, 2]
        u = stiffness[at, 0] * x + stiffness[at, 1] * y + stiffness[at, 2] * z
        v = stiffness[at, 3] * x + stiffness[at, 4] * y + stiffness[at, 5] * z
        w = stiffness[at, 6] * x + stiffness[at, 7] * y + stiffness[at, 8] * z
        for one in range(controls.shape[1]):
            control, weight = np.uint64(controls[at, one]), weights[at, one]
            forces[control, 0] += weight * u
            forces[control, 1] += weight * v
            forces[control, 2] += weight * w
