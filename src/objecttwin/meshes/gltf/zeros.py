"""Refusing a buffer whose tail is zeros, as an interrupted copy leaves it.

A sound buffer may end in zeros too, as morph targets and black do. So it counts only where the
zeros make what no exporter writes.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from objecttwin.geometry.arrays import Indices
from objecttwin.meshes.faults import ZERO_TAIL, BadMeshFile, check_not_zeroed, damaged
from objecttwin.meshes.gltf.document import DRACO, MALFORMED, Document, Json, extension
from objecttwin.meshes.textures import ends_early

# More than padding, or the last values of a compressed stream, could make.
_MANY_BYTES = 32


def check_draco(document: Document, primitive: Json) -> None:
    packed = extension(primitive, DRACO)
    if packed and document.zeroed_bytes(packed["bufferView"]) >= _MANY_BYTES:
        raise damaged(ZERO_TAIL)


def check_primitive(document: Document, primitive: Json, faces: Indices, is_list: bool) -> None:
    """Looks for faces collapsed to a point, and vertices outside the box that the file declares."""
    attributes = primitive["attributes"]
    count = document.declared_count(attributes["POSITION"])
    if lost := _zeroed_rows(document, attributes["POSITION"]):
        check_not_zeroed(faces, count - lost)
        bounds = document.item("accessors", attributes["POSITION"])
        is_out = max(bounds.get("min", [0])) > 0 or min(bounds.get("max", [0])) < 0
        if is_out and faces.max() >= count - lost:
            raise damaged(ZERO_TAIL)
    if is_list and _zeroed_rows(document, primitive.get("indices")) >= 3:
        raise damaged(ZERO_TAIL)


def check_images(document: Document) -> None:
    is_lost = False
    with suppress(BadMeshFile, *MALFORMED):  # geometry does without images
        for image in document.json.get("images", []):
            if "bufferView" in image and document.zeroed_bytes(image["bufferView"]) >= _MANY_BYTES:
                encoded = bytes(document.view(image["bufferView"]))
                is_lost |= not encoded.strip(b"\0") or ends_early(encoded)
    if is_lost:
        raise damaged(ZERO_TAIL)


def _zeroed_rows(document: Document, index: Any) -> int:
    """Counts an accessor's last rows that are zeros, if the zeros of its buffer's tail reach it."""
    accessor = {} if index is None else document.item("accessors", index)
    if "bufferView" not in accessor or "sparse" in accessor:
        return 0
    if not (zeroed := document.zeroed_bytes(accessor["bufferView"])):
        return 0
    rows, view = document.stored(index), document.view(accessor["bufferView"])
    first = np.ceil((len(view) - zeroed - accessor.get("byteOffset", 0)) / rows.strides[0])
    return len(rows) - int(np.clip(first, 0, len(rows)))
