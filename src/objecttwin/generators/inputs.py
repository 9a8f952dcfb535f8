"""The image that each instance's generators are given, or why there is none."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from objecttwin.base.errors import InputError
from objecttwin.formats.frozen.index import SceneIndex


class Input(NamedTuple):
    label: str
    image: bytes | None
    note: str | None = None  # why there is no image

    @property
    def sha256(self) -> str | None:
        return None if self.image is None else hashlib.sha256(self.image).hexdigest()


def _read(path: Path, sha256: str) -> bytes:
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{path.resolve()} has been altered. Run again to restore it.")
    return data


def crops_of(index: SceneIndex) -> dict[str, Input]:
    inputs = {}
    for instance, record in index.instances.items():
        crop, label = record["crop"], index.labels[instance]
        if crop["accepted"]:
            image = _read(index.folder / crop["file"], index.record["files"][crop["file"]])
            inputs[instance] = Input(label, image)
        else:
            inputs[instance] = Input(label, None, f"crop filtered: {crop['reason']}")
    return inputs


def completed_in(results: Path, record: Mapping[str, Any]) -> dict[str, Input]:
    """From a `complete` job's record."""
    return {
        instance: Input(
            made["label"],
            made["file"] and _read(results / made["file"], record["published"][made["file"]]),
            made["note"],
        )
        for instance, made in record["made"].items()
    }
