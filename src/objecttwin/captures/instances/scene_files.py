"""Finding the file that a source of instances holds for a scene."""

import glob
from collections.abc import Collection
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.captures.folders import is_archive, matches, unpacking_hint
from objecttwin.captures.reader import Reader


def scene_files(reader: Reader[Any], key: str, suffixes: Collection[str]) -> list[Path]:
    """Lists the files named for a reader's scene in a key's folder. The key may name the file."""
    place, scene = getattr(reader.domain, key), reader.scene_key(reader.scene)
    return [
        path
        for path in ([place] if place.is_file() else matches(place, "*.*"))
        if path.suffix.lower() in suffixes and reader.scene_key(path.stem) == scene
    ]


def scene_file(reader: Reader[Any], key: str, suffixes: Collection[str]) -> Path:
    """Finds the one file named for a reader's scene in a key's folder."""
    paths = scene_files(reader, key, suffixes)
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} are both this scene's {key}. Remove one.")
    if not paths:
        names = " or ".join(f"{reader.scene}{suffix}" for suffix in suffixes)
        place = getattr(reader.domain, key)
        others = [path.name for path in matches(place, f"{glob.escape(reader.scene)}.*")]
        fix = f"{others[0]} is of a kind that is not read: convert it. " if others else ""
        if is_archive(place):
            fix = "Unpack it. "
        raise InputError(
            f"{place}: no {names} there. {fix}Check `{key}`, the folder of one such file a "
            f"scene.{unpacking_hint(place)}"
        )
    return paths[0]
