"""Finding a draft's source of instances."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.names import some_of
from objecttwin.captures.folders import matches, subfolders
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
    elif key == "clicks" and value.exists():
        draft.doubts[key] = "this sheet was there already. If another capture's, name a new one"
    elif key == "clicks":
        draft.remarks[key] = "`objecttwin label` writes this sheet"
    return key != "clicks" or value.exists()


def _has_labels(reader: Reader[Any]) -> bool:
    try:
        reader.labelled_scan()
    except NoInstances:
        return False
    except InputError:
        pass  # they are declared, and `check` names what is wrong with them
    return True


def _sources(reader: Reader[Any], study_folder: Path) -> Iterator[tuple[str, Any]]:
    """Lists the keys and values of the sources that are there, the likeliest first."""
    if (study_folder / CLICKS).is_file():
        yield "clicks", study_folder / CLICKS
    for name in subfolders(reader.folder):
        if any(word in name.lower() for word in _MASK_WORDS):
            if matches(reader.folder, f"{glob.escape(name)}/*.png"):
                yield "masks", f"{glob.escape(name)}/*.png"
            elif matches(reader.folder, f"{glob.escape(name)}/*/*.png"):
                yield "masks", f"{glob.escape(name)}/{{instance}}/*.png"
    for place in dict.fromkeys([study_folder, reader.domain.root]):
        if (place / "boxes.csv").is_file():
            yield "boxes", place / "boxes.csv"
        drawn = matches(place, f"boxes/{glob.escape(reader.scene)}.*")
        if any(path.suffix.lower() in _DRAWN for path in drawn):
            yield "boxes", place / "boxes"
