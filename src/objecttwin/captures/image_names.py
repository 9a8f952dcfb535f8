"""Numbering a capture's photographs, and finding the files that are named for them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from objecttwin.base.errors import InputError
from objecttwin.base.names import fold
from objecttwin.captures.folders import by_number

_WORD = re.compile(r"[^._\- ]+")
_DIGIT = re.compile(r"[0-9]")


def _number(path: PurePath) -> int | None:
    with suppress(InputError):
        return next(iter(by_number([Path(path.name)])))
    return None


def frame_ids(photographs: Sequence[PurePath]) -> list[int]:
    """Gives the last number in each name if all differ, or else each path's rank, from 0."""
    numbers = [number for path in photographs if (number := _number(path)) is not None]
    if len({*numbers}) == len(photographs):
        return numbers
    ranks = {path: rank for rank, path in enumerate(sorted(map(str, photographs)))}
    return [ranks[str(path)] for path in photographs]


def frames_of(files: Iterable[Path], photographs: Mapping[int, PurePath]) -> dict[Path, int]:
    """Finds the frame that each file is named for, where there is one.

    `door.png`, `door.jpg.png` and `door_mask.png` are all for `door.jpg`, and folders tell
    photographs of one name apart. If no name fits, the files' last numbers are tried.
    """
    paths = [*files]
    shared = set.intersection(*({*path.parent.parts} for path in photographs.values()))
    by_stem: dict[str, dict[int, set[str]]] = {}
    for frame, path in photographs.items():
        by_stem.setdefault(fold(path.stem), {})[frame] = {*path.parent.parts} - shared
    found = {}
    for path in paths:
        fitting = next((by_stem[stem] for stem in _stems(_naming(path)) if stem in by_stem), {})
        if (own := _in_same_folder(path, fitting)) is not None:
            found[path] = own
    return found or _by_numbers(paths, photographs)


def _naming(path: Path) -> Path:
    """Gives the file, or its folder where the file's own name says nothing."""
    return path if _WORD.search(path.stem) else path.parent


def _stems(path: Path) -> Iterator[str]:
    """Lists the name less words at its ends that hold no number, the longest first."""
    name = fold(path.stem)
    words = [*_WORD.finditer(name)]
    starts = [0, *(one.start() for one in words if not _DIGIT.search(name, 0, one.start()))]
    ends = [len(name), *(one.end() for one in words if not _DIGIT.search(name, one.end()))]
    yield from sorted((name[start:end] for start in starts for end in ends), key=len, reverse=True)


def _in_same_folder(path: Path, folders: Mapping[int, set[str]]) -> int | None:
    """Picks the one frame whose photograph has most folders in common with the path."""
    common = {frame: len(own & {*path.parent.parts}) for frame, own in folders.items()}
    best = [frame for frame in common if common[frame] == max(common.values())]
    return best[0] if len(best) == 1 and (common[best[0]] or not folders[best[0]]) else None


def _by_numbers(paths: Sequence[Path], photographs: Mapping[int, PurePath]) -> dict[Path, int]:
    if any(_number(path) != frame for frame, path in photographs.items()):
        return {}
    numbers = {path: number for path in paths if (number := _number(_naming(path))) is not None}
    fitting = [sum(n + shift in photographs for n in numbers.values()) for shift in (0, -1, 1)]
    if fitting[0] < max(fitting):  # one set counts from 0, and the other from 1
        return {}
    return {path: number for path, number in numbers.items() if number in photographs}
