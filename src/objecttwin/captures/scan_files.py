"""Mesh files of scans, and the ids and labels that their names give."""

import re
from collections.abc import Sequence
from pathlib import Path

from objecttwin.captures.capture import Source
from objecttwin.captures.reader import whole_files
from objecttwin.geometry.mesh import Mesh

# `chair_2`, or Blender's `chair.001`. A padded number, as in `obj_000006`, is part of the name.
_COPY_SUFFIX = re.compile(r"(?<=.)(_(0|[1-9][0-9]{0,2})|\.[0-9]{3})$")


def label_of(instance_id: str) -> str:
    return _COPY_SUFFIX.sub("", instance_id)


def mesh_sources(paths: Sequence[Path]) -> tuple[Source, ...]:
    from objecttwin.assets.files import companion_files

    return whole_files([file for path in paths for file in (path, *companion_files(path))])


def load_scan(path: Path) -> Mesh:
    from objecttwin.assets.files import load_mesh

    mesh = load_mesh(path)
    return Mesh(mesh.vertices, mesh.faces)
