"""The files that an asset names, which must lie in its own folder or below it."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from objecttwin.meshes.faults import BadMeshFile
from objecttwin.meshes.scanning import read_bytes

# A URL, a Windows drive, an absolute path, or a character that no file name holds.
_NOT_RELATIVE = re.compile(r"^[A-Za-z][A-Za-z0-9+.-]*:|^/|[\0\ud800-\udfff]")


def locate(asset: Path, name: str, beside: Path | None = None) -> Path | None:
    """Where `name` points from the file `beside` (the asset by default), if it may be read."""
    name = name.replace("\\", "/")
    if _NOT_RELATIVE.search(name):
        return None
    start = (beside or asset).parent.relative_to(asset.parent)
    relative = Path(os.path.normpath(start / name))
    if ".." in relative.parts:
        return None
    path = asset.parent / relative
    # In a download cache the asset and its companions are all links into one other folder.
    homes = [Path(os.path.realpath(asset.parent)), Path(os.path.realpath(asset)).parent]
    target = Path(os.path.realpath(path))
    if not any(target.is_relative_to(home) for home in homes):
        return None
    try:
        return path if target.is_file() or not target.exists() else None
    except OSError:
        return None


def locate_all(asset: Path, names: Iterable[str], beside: Path | None = None) -> list[Path]:
    return [path for name in dict.fromkeys(names) if (path := locate(asset, name, beside))]


def read_optional(path: Path | None) -> bytes | None:
    """A texture or material file, which geometry can do without."""
    try:
        return read_bytes(path) if path else None
    except (OSError, BadMeshFile):
        return None
