"""The words that the tables hold."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

SCAN = "scan"
ANCHOR, BOUNDS_ANCHOR = "anchor", "bounds_anchor"
ANCHORS = (ANCHOR, BOUNDS_ANCHOR)
AS_GIVEN, FITTED = "as_given", "fitted"
STARTS = (*ANCHORS, FITTED)  # at which a chain of controls may start
PLACEMENTS = (*ANCHORS, AS_GIVEN, FITTED)  # the endpoints that are no controls
# The controls by which a gap is split, and the terms into which it is.
BEST_POSE, BEST_STRETCH = "best_pose", "best_stretch"
GAP_TERMS = ("placement", "proportions", "shape", "proportions_and_shape")
# The controls that can bend to the source view, so that their headline is on the novel views.
JUDGED_ON_NOVEL = ("reshaped", "reshaped_grounded")
GROUNDED = ("grounded", "reshaped_grounded")  # the controls that make a twin stand
STATUSES = ("visible", "out_of_view", "missing", "invalid", "failed")
NO_COLOUR = "no colour measures: "  # in a note, before the fault in an asset's colours
# What a ranking is over. An overall one has no domain's name, so it collides with none.
OF_DOMAIN, OVERALL = "domain", "overall"
# Likewise, on the instances that were in the frame of each generator that saw only one.
IN_FRAME, IN_FRAME_OVERALL = "in_frame", "in_frame_overall"
# Columns of `instances` that are no scores, and only hint at the cause of a poor one.
CLUES = ("stretch", "stretch_gain", "cut_edge_share")
# The column that says where depth came from, its values, and what joins several in one cell.
DEPTH_ORIGIN = "depth_origin"
SENSOR, PREDICTED, RENDERED = "sensor", "predicted", "rendered"
JOINER = "+"
KEY = ("domain", "scene", "instance", "generator", "endpoint")


def origins_of_domains(rows: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Reads `depth_origin` by domain from rows such as those of `gaps`. Older ones have none."""
    return {row["domain"]: row[DEPTH_ORIGIN] for row in rows if row.get(DEPTH_ORIGIN)}


def endpoint_order(bounds: Collection[str]) -> Callable[[str], tuple[int, str]]:
    """Gives a sort key: placements, then controls, then those that are optimistic `bounds`."""
    ranks = dict.fromkeys(bounds, len(PLACEMENTS) + 1) | {e: n for n, e in enumerate(PLACEMENTS)}
    return lambda endpoint: (ranks.get(endpoint, len(PLACEMENTS)), endpoint)
