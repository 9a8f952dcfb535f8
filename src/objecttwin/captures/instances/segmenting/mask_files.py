"""Finding and reading 2D masks: id images, or one image for each object and frame."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import read_stored
from objecttwin.captures.folders import by_number, matches
from objecttwin.geometry.arrays import Integers, Mask

INSTANCE = "{instance}"
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TOKEN = re.compile(r"(\{instance\}|\*\*/?|\*|\?|\[!?\]?[^\]]*\])")
# More than this is a photograph, or ids that were blended in resizing.
_MOST_IDS = 1000


class MaskFile(NamedTuple):
    path: Path
    instance: str | None  # None for an id image
    numbered: Path  # its path less the instance's name, in which to look for the frame's number


def mask_files(folder: Path, pattern: str) -> list[MaskFile]:
    pattern = pattern.replace("\\", "/")
    paths = [path for path in matches(folder, pattern.replace(INSTANCE, "*")) if not path.is_dir()]
    if INSTANCE not in pattern:
        return [MaskFile(path, None, path) for path in paths]
    whole = _expression(Path(pattern).as_posix())
    files = []
    for path in paths:
        name = (path if Path(pattern).is_absolute() else path.relative_to(folder)).as_posix()
        if found := whole.fullmatch(name):
            rest = f"{name[: found.start('instance')]}_{name[found.end('instance') :]}"
            files.append(MaskFile(path, found["instance"], Path(rest)))
    return files


def _expression(pattern: str) -> re.Pattern[str]:
    """Translates a glob. In `{instance}_*` and in `*_{instance}`, the name may hold `_` too."""
    parts: list[str] = []
    for at, part in enumerate(_TOKEN.split(pattern)):
        if at % 2 == 0:
            parts.append(re.escape(part))
        elif part == INSTANCE:
            first = "(?P<instance>[^/]+)"
            parts.append("(?P=instance)" if first in parts else first)
        else:
            parts.append(_WILDCARDS.get(part, "[^/]") + "?" * (part in ("*", "**")))
    return re.compile("".join(parts), re.DOTALL)


def number_in(path: Path, is_timed: bool) -> int | None:
    try:
        return next(iter(by_number([path], timed=is_timed)))
    except InputError:
        return None


def read_ids(path: Path) -> Integers:
    """Reads palette indices or grey values; a colour is the number that its hex code spells."""
    values, is_lossy = read_stored(path)
    if is_lossy:
        raise InputError(f"{path}: a JPEG blurs ids. Save the masks as PNG.")
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        raise InputError(f"{path}: holds fractions, not ids. Save whole numbers.")
    ids = values.astype(np.int64)
    if ids.ndim == 3:
        colours = _colours(ids)
        red, green, blue = (colours[..., at % colours.shape[2]] for at in range(3))
        is_grey = np.array_equal(red, green) and np.array_equal(green, blue)
        opaque = ids[..., -1] > 0 if ids.shape[2] in (2, 4) else True
        ids = (blue if is_grey else red << 16 | green << 8 | blue) * opaque
    if len(ids_in(ids)) > _MOST_IDS:
        raise InputError(
            f"{path}: holds over {_MOST_IDS:,} values, so is no id image. Check `masks`."
        )
    return ids


def ids_in(ids: Integers) -> Sequence[int]:
    # Every value starts a run along a row, and there are far fewer runs than pixels.
    starts = ids[np.diff(ids, prepend=0) != 0]
    return np.unique(starts[starts > 0]).tolist()


def _colours(values: Integers) -> Integers:
    return values[..., : 1 if values.shape[2] == 2 else 3]


def read_mask(path: Path) -> Mask:
    """Reads one object's mask: alpha where that varies, or else the brighter half of the values."""
    values, _ = read_stored(path)
    if values.ndim == 3 and values.shape[2] in (2, 4) and values[..., -1].min() < 255:
        values = values[..., -1]
    elif values.ndim == 3:
        colours = _colours(values)
        if len(np.unique(np.ptp(colours, axis=2))) > 16:
            raise InputError(f"{path}: is a photograph with no alpha, not a mask. Check `masks`.")
        values = colours.max(axis=2)
    return np.asarray(values > max(values.max(), 0) / 2)
