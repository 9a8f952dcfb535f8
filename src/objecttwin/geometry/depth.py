"""A recorded depth image. It is not in `captures`, so that scoring imports no reader."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats32


@dataclass(frozen=True, eq=False)
class DepthImage:
    """Camera z as it was recorded: (h, w) uint16 or float32, finite, and 0 where not measured."""

    values: NDArray[Any]
    units_per_m: float

    def metres(self, where: Any = ...) -> Floats32:
        """Of the whole image, or of the pixels that an index picks."""
        return np.divide(self.values[where], self.units_per_m, dtype=np.float32)
