"""Taking over a scene that was frozen elsewhere, if it is whole and is what the study asks for."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.formats.frozen.files import SCENE_FILE
from objecttwin.formats.frozen.index import SceneIndex


def verified_files(index: SceneIndex) -> dict[str, str]:
    """The digest of each of the scene's files, by its path from the scene's folder."""
    files: dict[str, str] = index.record["files"]
    for name, digest in files.items():
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f"{index.folder / SCENE_FILE}: names a file outside its own folder.")
        if digest_if_readable(index.folder / name) != digest:
            raise InputError(f"{index.folder / name}: missing or altered. Copy the scene again.")
    return files | {SCENE_FILE: index.study["scene_sha256"]}


def require_settings(index: SceneIndex, asked: Mapping[str, Any]) -> None:
    """`asked` holds the settings that the study spells out; the rest stay as they were frozen."""
    frozen = index.record["protocol"] | {key: index.record[key] for key in ("up", "tolerance_m")}
    for key, value in asked.items():
        if key in frozen and value != frozen[key]:
            raise InputError(
                f"{index.folder} was frozen with {key}: {frozen[key]}, but the study says {value}. "
                "Remove that key, or freeze again from the raw capture."
            )
