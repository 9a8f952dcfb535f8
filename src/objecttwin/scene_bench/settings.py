"""What a run is asked for: the metrics, and the `--protocol` file.

OVOW-Bench's README leaves the protocol open, so each default is a guess.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.base.text import read_text
from objecttwin.formats.fields import AnyCase, Section
from objecttwin.formats.settings import Statistics
from objecttwin.formats.validation import validated

Byte = Annotated[int, Field(ge=0, le=255)]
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


class Settings(Section):
    alignment: Annotated[Literal["similarity", "rigid", "none"], AnyCase] = "similarity"
    surface_samples: int = Field(default=1024, ge=256, le=100_000)
    seed: int = Field(default=0, ge=0, lt=2**31)
    objects: Annotated[Literal["top_level_nodes", "meshes"], AnyCase] = "top_level_nodes"
    scene_box: Annotated[Literal["whole_scene"], AnyCase] = "whole_scene"
    count_penalty: Annotated[Literal["larger_count"], AnyCase] = "larger_count"
    oriented_box: Annotated[Literal["least_volume"], AnyCase] = "least_volume"
    min_thickness: float = Field(default=0.001, ge=1e-6, le=0.1)
    frames: int = Field(default=8, ge=2, le=256)
    renderer: Annotated[Literal["auto", "builtin", "cycles", "eevee"], AnyCase] = "auto"
    resolution: int = Field(default=512, ge=16, le=4096)
    render_samples: int = Field(default=16, ge=1, le=4096)
    lighting: Annotated[Literal["headlight"], AnyCase] = "headlight"
    background: tuple[Byte, Byte, Byte] = (255, 255, 255)
    clip_model: str = Field(default="openai/clip-vit-base-patch32", min_length=1)
    statistics: Statistics = Statistics()


def load_settings(path: Path | None) -> Settings:
    return validated(Settings, read_json_object(path), path) if path else Settings()


def read_json_object(path: Path) -> dict[str, Any]:
    return parse_json_object(read_text(path), str(path))


def parse_json_object(text: str, where: str) -> dict[str, Any]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(content := dict(pairs)) < len(pairs):
            raise ValueError("a key appears twice")
        return content

    try:
        content = json.loads(text, object_pairs_hook=once_each)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where}: not valid JSON ({error}). Correct it.") from error
    if not isinstance(content, dict):
        raise InputError(f'{where}: must be one JSON object, like {{"key": "value"}}.')
    return content


def metrics_named(words: Iterable[str]) -> list[str]:
    groups = (Names(_GROUPS).require(word, "--metrics: there is no") for word in words)
    chosen = {name for group in groups for name in _GROUPS[group]}
    return [name for name in DEFINITIONS if name in chosen]
