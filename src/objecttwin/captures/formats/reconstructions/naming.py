"""The study keys of a `colmap` or `nerfstudio` folder that `init` can find: its depth and units."""

import glob
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.names import some_of
from objecttwin.captures.capture import MM_PER_M
from objecttwin.captures.files.images import read_depth
from objecttwin.captures.folders import matches, subfolders
from objecttwin.captures.formats.frames.naming import recognize_frames
from objecttwin.captures.formats.reconstructions import ReconstructionReader
from objecttwin.captures.formats.reconstructions.units import UnitsDiffer, UnitsUnknown
from objecttwin.captures.reader import Recognized
from objecttwin.formats.fields import AUTO

_DEPTH_FOLDER = re.compile(r"(?!.*(vis|debug|colou?r|conf|mask)).*depth.*", re.IGNORECASE)
_DEPTH_SUFFIXES = (".png", ".pgm", ".tif", ".tiff", ".exr", ".npy", ".npz")
_FITTED = (
    "the depth is taken for a sensor's in this unit, and the poses' unit is fitted to it. If a "
    "network gave it, set `depth_origin: predicted`, and `scale` unless it is metric. If the poses "
    "are in metres already, suspect the focal length or an unstated `distortion`"
)
_PREDICTED = (
    "the depth nearly fits the poses, as a network's does. If a depth camera measured it, remove "
    "this and `scale`"
)
_NO_DEPTH = (
    "the capture has no depth. Give a glob of depth images that are named for the photographs, or "
    "set `mesh` and `depth_origin: rendered`"
)


def completed(
    found: dict[str, Any], reader: ReconstructionReader[Any], has_depth: bool
) -> Recognized | None:
    """Adds the keys of depth and units. A folder that is whole as `frames` is left to that."""
    recognized = Recognized(found | {"up": AUTO})
    keys, doubts = recognized.keys, recognized.doubts
    if not has_depth:
        frames = recognize_frames(found["root"])
        if frames and frames.keys.get("poses") and frames.keys.get("intrinsics"):
            return None
        _add_depth(recognized, reader)
    try:
        type(reader)(reader.domain.model_copy(update=keys), reader.scene).read_stream()
    except UnitsDiffer as error:
        keys |= error.keys
        if "depth_origin" in error.keys:
            doubts["depth_origin"] = _PREDICTED
            doubts.pop("depth_units_per_m", None)
        elif keys["pose_units_per_m"] != 1:
            keys["depth_units_per_m"] = keys.get("depth_units_per_m") or MM_PER_M
            doubts["depth_units_per_m"] = _FITTED
    except UnitsUnknown:
        keys["pose_units_per_m"] = 1
        doubts["pose_units_per_m"] = "a guess, as the frames do not tell the poses' unit"
    except InputError:
        pass  # which reading the scene will tell
    return recognized


def _add_depth(recognized: Recognized, reader: ReconstructionReader[Any]) -> None:
    keys, doubts = recognized.keys, recognized.doubts
    globs = _depth_globs(reader.folder)
    keys["depth"] = next(iter(globs), None)
    if not globs:
        doubts["depth"] = _NO_DEPTH
        return
    if len(globs) > 1:
        doubts["depth"] = f"there is also {some_of(globs[1:], 3)}"
    with suppress(InputError):
        is_whole = read_depth(matches(reader.folder, globs[0])[0], 1).values.dtype.kind != "f"
        keys["depth_units_per_m"] = MM_PER_M if is_whole else None
        doubts["depth_units_per_m"] = (
            "the depth is taken for a sensor's millimetres, which no file states"
            if is_whole
            else "set 1 if the depth is in metres, as a sensor's is. Otherwise it needs `scale`"
        )


def _depth_globs(folder: Path) -> list[str]:
    """Lists a glob for each folder that is named for depth, the plainest first."""
    globs = []
    for name in sorted(filter(_DEPTH_FOLDER.fullmatch, subfolders(folder)), key=len):
        paths = matches(folder / name, "**/*.*")
        kinds = Counter(path.suffix for path in paths if path.suffix.lower() in _DEPTH_SUFFIXES)
        inner = "**/" * any(path.parent != folder / name for path in paths)
        globs += [f"{glob.escape(name)}/{inner}*{suffix}" for suffix, _ in kinds.most_common()]
    return globs
