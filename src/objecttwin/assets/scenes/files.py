"""Which of the files that a pattern finds are a scene's parts, and what the parts are called."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from objecttwin.assets.listing import Listing
from objecttwin.base.names import fold

# The MonoSDF family's surface_EPOCH_K, where K is an object's number or `whole`.
_SURFACE = re.compile(r"surface_(\d+)_(\d+|whole)(.*)")
_BACKGROUND = re.compile(r"(.*/)?(background|surface_\d+_0)", re.IGNORECASE)
_WHOLE = "full_scene"  # Gen3DSR's, which holds its background too


class Chosen(NamedTuple):
    files: dict[str, str]  # by name, as paths from the listing's base
    passed_over: list[str]  # other epochs, and wholes that are also given in parts


def is_background(name: str) -> bool:
    """Whether a file's or a node's name says that it is the room."""
    return bool(_BACKGROUND.fullmatch(name))


def choose(listing: Listing) -> Chosen:
    """Leaves out the files that repeat others, by the names that known methods give them."""
    files = _without_whole(_last_epoch(listing["files"]))
    folders = str(listing["pattern"]).split("/")[:-1]
    shared = len([*takewhile(lambda folder: not re.search(r"[*?[]", folder), folders)])
    paths = [PurePosixPath(*file.split("/")[shared:]) for file in files]
    stems = Counter(path.with_suffix("") for path in paths)
    names = (path if stems[path.with_suffix("")] > 1 else path.with_suffix("") for path in paths)
    passed_over = sorted({*listing["files"]} - {*files})
    return Chosen(dict(zip(map(str, names), files, strict=True)), passed_over)


def _stem(file: str) -> str:
    return fold(PurePosixPath(file).stem)


def _last_epoch(files: list[str]) -> list[str]:
    surfaces = {file: found for file in files if (found := _SURFACE.fullmatch(_stem(file)))}
    plain = {file: found for file, found in surfaces.items() if not found[3]}
    usable = {file: found for file, found in plain.items() if found[2] != "whole"} or plain
    if not usable:
        return files
    last = max(int(found[1]) for found in usable.values())
    return [f for f in files if f not in surfaces or (f in usable and int(usable[f][1]) == last)]


def _without_whole(files: list[str]) -> list[str]:
    wholes = [file for file in files if _stem(file) == _WHOLE]
    parts = [file for file in files if file not in wholes]
    return wholes if wholes and all(is_background(_stem(one)) for one in parts) else parts


def distinct(names: Iterable[str]) -> list[str]:
    """Numbers the names that are empty, and those that repeat."""
    taken: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for at, typed in enumerate(names):
        name = stem = " ".join(typed.split()) or f"part_{at}"
        while name in taken:
            counts[stem] += 1
            name = f"{stem}#{counts[stem] + 1}"
        taken[name] = None
    return [*taken]
