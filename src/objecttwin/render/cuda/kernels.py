"""The kernels' source, and the records and sizes that Python shares with it."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Renders = NDArray[Any]  # of `RENDER`

# As batch.cu declares them. An address is a uint64.
RENDER = np.dtype(
    [
        ("projection", "f8", (4, 4)),
        *((name, "u8") for name in ("vertices", "faces", "recorded_m", "support")),
        *((name, "f8") for name in ("tolerance_m", "support_tolerance_m")),
        *((name, "i4") for name in ("vertex_count", "face_count", "height", "width")),
        *((name, "i4") for name in ("first_vertex_block", "first_face_block")),
        ("window", "i4", 4),
        ("first_pixel", "u8"),
        *((name, "u4") for name in ("render_px", "overlap_px")),
        ("error_m", "f8"),
    ]
)
BATCH = np.dtype(
    [
        *((name, "u8") for name in ("renders", "counters", "points", "queue", "depth")),
        *((name, "i4") for name in ("render_count", "queue_length")),
    ]
)
NO_WINDOW = (2**31 - 1, 2**31 - 1, -1, -1)
POINT_BYTES, QUEUED_BYTES, COUNTERS_BYTES, PIXEL_BYTES = 32, 8, 16, 4
BLOCK, VERTICES_A_BLOCK, FACES_A_BLOCK = 256, 2048, 512

NAMES = "project", "place", "clear", "draw", "draw_queued", "tally"
# A fused multiply-add rounds once where the CPU rounds twice.
OPTIONS = ("--fmad=false",)

_FILES = "batch.cu", "points.cu", "face.cu", "drawing.cu", "tally.cu"
_SIZES = {
    "RENDER_BYTES": RENDER.itemsize,
    "BATCH_BYTES": BATCH.itemsize,
    "POINT_BYTES": POINT_BYTES,
    "QUEUED_BYTES": QUEUED_BYTES,
    "COUNTERS_BYTES": COUNTERS_BYTES,
    "BLOCK": BLOCK,
    "VERTICES_A_BLOCK": VERTICES_A_BLOCK,
    "FACES_A_BLOCK": FACES_A_BLOCK,
}


def source() -> str:
    sizes = [f"constexpr int {name} = {size};" for name, size in _SIZES.items()]
    files = [f'#line 1 "{name}"\n{Path(__file__).with_name(name).read_text()}' for name in _FILES]
    return "\n".join(sizes + files)
