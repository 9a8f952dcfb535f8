"""The metrics' names and definitions."""

from collections.abc import Iterable

from objecttwin.base.names import Names

_MATCHED = (
    "The IoUs of Hungarian-matched objects' {} boxes, summed and divided by the larger object "
    "count. Higher is better."
)
_WHOLE = "The IoU of the {} box round each whole scene. Higher is better."
DEFINITIONS = {
    "scene_iou_aabb": _WHOLE.format("axis-aligned"),
    "scene_iou_obb": _WHOLE.format("least-volume"),
    "object_iou_aabb": _MATCHED.format("axis-aligned"),
    "object_iou_obb": _MATCHED.format("least-volume"),
    "photometric_loss": "100 times the mean squared error of the renders' RGB in [0, 1]. "
    "Lower is better.",
    "n_clip": "10 times the mean of one minus the renders' CLIP similarity. Lower is better.",
}
IMAGE_METRICS = ("photometric_loss", "n_clip")
_GROUPS = {
    "all": tuple(DEFINITIONS),
    "geometry": tuple(name for name in DEFINITIONS if name not in IMAGE_METRICS),
} | {name: (name,) for name in DEFINITIONS}
# Scores are rounded to this many decimals, which hides the last bits of a maths library.
DECIMALS = 8


def metrics_named(words: Iterable[str]) -> list[str]:
    groups = (Names(_GROUPS).require(word, "--metrics: there is no") for word in words)
    chosen = {name for group in groups for name in _GROUPS[group]}
    return [name for name in DEFINITIONS if name in chosen]
