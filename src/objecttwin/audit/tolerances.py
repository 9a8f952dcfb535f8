"""How far a recomputed value may lie from the stored one, column by column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from objecttwin.formats.tables.names import SCORE_TABLES
from objecttwin.formats.tables.terms import CLUES
from objecttwin.measures.table import MEASURES

# Words, which a release may change, and what goes by when a file was made.
_WORDS = ("note", "debris", "evidence", "input_sha256", "doubt", "outline", "scan_outline")
NOT_COMPARED = (*_WORDS, *CLUES)
_OF_MEASURE = {column: one.tolerance for one in MEASURES.values() for column in one.columns}
# Last-bit differences between machines can move a pixel or two across an edge.
PIXELS, PIXEL_SHARE = 2, 0.001
# Of a placement's scale, and in metres for its translation.
_PLACEMENT = 1e-4
# Statistics are computed from the very rows that were stored, so only rounding differs.
_ROUNDING = 1e-9


def difference(table: str, column: str, stored: Mapping[str, Any], new: Any) -> tuple[float, float]:
    """Gives how far `new` is from the stored row's value, and how far it may be."""
    old = stored[column]
    if old is None or new is None or isinstance(old, str | bool):
        return float(old != new), 0
    if isinstance(old, list):
        before, after = np.reshape(old, (4, 4)), np.reshape(new, (4, 4))
        offsets = np.abs(after - before)
        offsets[:, :3] /= np.abs(before[:3, :3]).max()
        return float(offsets.max()), _PLACEMENT
    return abs(new - old), _tolerance(table, column, stored)


def _tolerance(table: str, column: str, row: Mapping[str, Any]) -> float:
    if table == "whole_scenes" and column in ("depth_l1_m", "precision", "recall", "fscore"):
        return _OF_MEASURE.get(column, _OF_MEASURE["fscore"])
    if table not in SCORE_TABLES:
        return _ROUNDING
    if table == "instances":
        return _OF_MEASURE.get(column, 0)
    pixels = max(PIXELS, PIXEL_SHARE * row["support_px"])
    return {
        "render_px": pixels,
        "overlap_px": pixels,
        "mask_iou": 2 * pixels / row["support_px"],
        "depth_error_sum_m": _OF_MEASURE["depth_l1_m"] * row["support_px"],
    }.get(column, 0)
