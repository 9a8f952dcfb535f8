"""An instance's photograph and cut-out, from its frozen scene."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.arrays import Pixels
from objecttwin.geometry.camera import Camera
from objecttwin.protocol.instance import FrozenInstance


@dataclass(frozen=True, eq=False)
class SourceImages:
    photograph: Pixels  # (h, w, 3), the whole source frame
    camera: Camera  # the photograph's: it shares the source view's pose, not its size
    cutout: Pixels  # (side, side, 4), turned so that up is up
    crop: Mapping[str, Any]  # the cut-out's provenance, as `protocol/crops.py` wrote it


def source_images(index: SceneIndex, instance: FrozenInstance) -> SourceImages:
    crop = dict(index.instances[instance.id]["crop"])
    files = (io.BytesIO(index.read(crop.pop(key))) for key in ("photograph", "file"))
    photograph, cutout = (np.array(Image.open(file)) for file in files)
    camera = replace(
        instance.source_view.camera,
        intrinsics=np.array(crop.pop("color_intrinsics")),
        height=photograph.shape[0],
        width=photograph.shape[1],
    )
    return SourceImages(photograph, camera, cutout, crop)
