"""The image that each instance's generators are given, and what a run wants made of it."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from objecttwin.base.files import read_unaltered
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.generators.images import pixel_digest
from objecttwin.generators.ledger import Ledger, Purchase


class Input(NamedTuple):
    label: str
    image: bytes | None
    note: str | None = None  # why there is no image

    @property
    def sha256(self) -> str | None:
        return None if self.image is None else hashlib.sha256(self.image).hexdigest()


def crops_of(index: SceneIndex) -> dict[str, Input]:
    inputs = {}
    for instance, record in index.instances.items():
        crop, label = record["crop"], index.labels[instance]
        if crop["accepted"]:
            inputs[instance] = Input(label, index.read(crop["file"]))
        else:
            inputs[instance] = Input(label, None, f"crop filtered: {crop['reason']}")
    return inputs


def completed_in(results: Path, record: Mapping[str, Any]) -> dict[str, Input]:
    """Reads the images that a `complete` job's record names."""
    inputs, fix = {}, "Run again to restore it."
    for instance, made in record["made"].items():
        file = made["file"]
        image = file and read_unaltered(results / file, record["published"][file], fix)
        inputs[instance] = Input(made["label"], image, made["note"])
    return inputs


def for_label(request: Mapping[str, Any], label: str) -> dict[str, Any]:
    """Gives the request for one instance."""
    prompt = {"prompt": request["prompt"].replace("{label}", label)} if "prompt" in request else {}
    return {**request, **prompt}


@dataclass(frozen=True, eq=False)
class Want:
    ledger: Ledger
    instance: str  # DOMAIN/SCENE/INSTANCE
    request: Mapping[str, Any]
    image: bytes

    @cached_property
    def pixels_sha256(self) -> str:
        return pixel_digest(self.image)

    @property
    def purchase(self) -> Purchase:
        return self.ledger.purchase(self.request, self.pixels_sha256)


def is_whole_glb(data: bytes) -> bool:
    """Whether all of the file has arrived. Whether its mesh is any good is for scoring to say."""
    is_glb = data[:4] == b"glTF" and data[16:20] == b"JSON"
    return is_glb and int.from_bytes(data[8:12], "little") == len(data)
