"""Mesh files of scans, and the ids and labels that their names give."""

import re
from collections.abc import Sequence
from pathlib import Path

from objecttwin.captures.capture import Source, whole_files
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import compose, invert, upright_from
from objecttwin.meshes import companion_files

# What the exported scan is called, so that it can be told from the boxes drawn on it.
SCAN_NAME = "scan"
# `chair_2`, or Blender's `chair.001`. A padded number, as in `obj_000006`, is part of the name.
_COPY_SUFFIX = re.compile(r"(?<=.)(_(0|[1-9][0-9]{0,2})|\.[0-9]{3})$")


def label_of(instance_id: str) -> str:
    return _COPY_SUFFIX.sub("", instance_id)


def gltf_from_world(up: Floats) -> Floats:
    """Gives the turn into the y-up frame in which a scan is exported and boxes are drawn."""
    return compose(invert(upright_from((0, 1, 0))), upright_from(up))


def watched_with(paths: Sequence[Path]) -> list[Path]:
    """Adds the files that a glTF among these refers to. No other mesh needs a second."""
    watched = list(paths)
    for path in paths:
        if path.name.lower().endswith((".gltf", ".glb")):
            watched += companion_files(path)
    return watched


def mesh_sources(paths: Sequence[Path]) -> tuple[Source, ...]:
    return whole_files(path for path in watched_with(paths) if path in paths or path.is_file())
