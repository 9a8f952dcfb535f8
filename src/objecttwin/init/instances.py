"""Finding a draft's source of instances."""

import glob
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.names import some_of
from objecttwin.captures.folders import matches, subfolders
from objecttwin.captures.instances.objects import labelled_scan
from objecttwin.captures.labels import NoInstances
from objecttwin.captures.reader import Reader
from objecttwin.init.draft import Draft

CLICKS = "clicks.csv"
_MASK_WORDS = ("mask", "instance", "seg")
_MAY_BE_CLASSES = r"^(?!.*inst).*(seg|sem|class|label)"
_DRAWN = (".glb", ".gltf", ".obj")


def find_instances(draft: Draft, reader: Reader[Any], study_folder: Path) -> bool:
    """Names a source of instances, and tells whether they are there already."""
    if _has_labels(reader):
        return True
    (key, value), *others = [*_sources(reader, study_folder)] or [("clicks", study_folder / CLICKS)]
    draft.keys[key] = value
    if others:
        also = some_of(f"`{key}: {getattr(one, 'name', one)}`" for key, one in others)
        draft.doubts[key] = f"instances could also come from {also}"
    elif key == "boxes" and value.is_dir():
        draft.doubts[key] = "they must have been drawn on a scan exported under this `up`"
    elif key == "masks" and re.search(_MAY_BE_CLASSES, str(value).split("/")[0].lower()):
        draft.doubts[key] = "their values must number objects; classes would join all the chairs"
    elif key == "masks" and draft.keys["format"] == "colmap" and "{instance}" not in str(value):
        draft.doubts[key] = "their values must number objects, not mark what COLMAP ignores"
    elif key == "clicks" and value.exists():
        draft.doubts[key] = "this sheet was there already. If another capture's, name a new one"
    elif key == "clicks":
        draft.remarks[key] = "`objecttwin label` writes this sheet"
    return key != "clicks" or value.exists()


def find_objects(draft: Draft, reader: Reader[Any]) -> None:
    """Names the meshes in a scene's `objects` folder, if its format has no labels."""
    patterns = [f"objects/*{suffix}" for suffix in (".ply", *_DRAWN)]
    found = [pattern for pattern in patterns if matches(reader.folder, pattern)]
    if found and not _has_labels(reader):
        draft.keys["objects"], *others = found
        if others:
            draft.doubts["objects"] = f"there is also {some_of(others)}"


def _has_labels(reader: Reader[Any]) -> bool:
    try:
        labelled_scan(reader)
    except NoInstances:
        return False
    except InputError:
        pass  # they are declared, and `check` names what is wrong with them
    return True


def _camera_folders(reader: Reader[Any]) -> set[str]:
    """Names the folders of the photographs, which a folder of masks may repeat."""
    with suppress(InputError):
        return {one.photograph.parent.name for one in reader.stream.frames if one.photograph}
    return set()


def _sources(reader: Reader[Any], study_folder: Path) -> Iterator[tuple[str, Any]]:
    """Lists the keys and values of the sources that are there, the likeliest first."""
    if (study_folder / CLICKS).is_file():
        yield "clicks", study_folder / CLICKS
    own = {*reader.watched_paths()}  # a format's own masks say what to ignore
    for name in subfolders(reader.folder):
        is_own = reader.folder / re.sub(r"_[248]$", "", name) in own  # also at a half or less
        if not is_own and any(word in name.lower() for word in _MASK_WORDS):
            if matches(reader.folder, f"{glob.escape(name)}/*.png"):
                yield "masks", f"{glob.escape(name)}/*.png"
            elif matches(reader.folder, f"{glob.escape(name)}/*/*.png"):
                is_by_camera = _camera_folders(reader) >= {*subfolders(reader.folder / name)}
                yield "masks", f"{glob.escape(name)}/{'*' if is_by_camera else '{instance}'}/*.png"
    for place in dict.fromkeys([study_folder, reader.domain.root]):
        if (place / "boxes.csv").is_file():
            yield "boxes", place / "boxes.csv"
        drawn = matches(place, f"boxes/{glob.escape(reader.scene)}.*")
        if any(path.suffix.lower() in _DRAWN for path in drawn):
            yield "boxes", place / "boxes"
