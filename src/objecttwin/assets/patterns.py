"""Finding assets by a pattern such as `meshes/{scene}/{instance}.glb`.

Instances are known only once a scene is frozen. So the planner lists the files that could be a
scene's, and the scoring job picks each instance's from those. Letter case is ignored wherever
the exact spelling finds nothing, since a near miss would count against the generator.
"""

import glob
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice, takewhile
from pathlib import Path

from objecttwin.base.names import file_name, fold

_SPECIAL = re.compile(r"[*?[{]")
_PLACEHOLDER = re.compile(r"\{(domain|scene|instance|label)\}")


def split_pattern(pattern: str, study_folder: Path) -> tuple[Path, str]:
    """Gives the folder that the pattern's plain start names, and the rest of the pattern."""
    *folders, name = Path(pattern).expanduser().parts or (".",)
    plain = list(takewhile(lambda part: not _SPECIAL.search(part), folders))
    return study_folder.joinpath(*plain), "/".join([*folders[len(plain) :], name])


def fill(pattern: str, ids: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    """Puts these ids into the pattern as text, and `*` for the others."""
    return _PLACEHOLDER.sub(
        lambda match: escape(file_name(ids[match[1]])) if match[1] in ids else "*", pattern
    )


def _glob_parts(pattern: str, ids: Mapping[str, str]) -> list[str]:
    return [
        part if part == "**" else re.sub(r"\*+(?!\])", "*", fill(part, ids, glob.escape))
        for part in pattern.split("/")
    ]


class Lister:
    """Globs that list each folder once, however many scenes share it."""

    def __init__(self) -> None:
        self._entries = cache(self._list)

    def files(self, base: Path, pattern: str, ids: Mapping[str, str]) -> Iterator[str]:
        """Lists the paths from `base` that fit, in any letter case."""
        return self._walk(str(base), "", [fold(part) for part in _glob_parts(pattern, ids)])

    def _walk(self, base: str, here: str, parts: Sequence[str]) -> Iterator[str]:
        part, rest = parts[0], parts[1:]
        if part == "..":
            yield from self._walk(base, f"{here}../", rest or ["*"])
            return
        if part == "**":
            yield from self._walk(base, here, rest or ["*"])
        entries = self._entries(f"{base}/{here}")
        start = _SPECIAL.split(part)[0]
        for folded, name, is_folder, is_link in islice(
            entries, bisect_left(entries, (start,)), None
        ):
            if not folded.startswith(start):
                break
            if not fnmatchcase(folded, part) or (name.startswith(".") and not start):
                continue
            if part == "**":
                if is_folder and not is_link:  # a link could lead round in a circle
                    yield from self._walk(base, f"{here}{name}/", parts)
            elif is_folder and rest:
                yield from self._walk(base, f"{here}{name}/", rest)
            elif not is_folder and not rest:
                yield here + name

    @staticmethod
    def _list(folder: str) -> list[tuple[str, str, bool, bool]]:
        try:
            with os.scandir(folder) as found:
                return sorted((fold(e.name), e.name, e.is_dir(), e.is_symlink()) for e in found)
        except (FileNotFoundError, NotADirectoryError):
            return []


def _fits(path: Sequence[str], parts: Sequence[str]) -> bool:
    if not path or not parts:
        return not path and not parts
    if parts[0] == "**":
        return _fits(path, parts[1:] or ["*"]) or _fits(path[1:], parts)
    return fnmatchcase(path[0], parts[0]) and _fits(path[1:], parts[1:])


def matching(files: Sequence[str], pattern: str, ids: Mapping[str, str]) -> list[str]:
    """Keeps the listed files that the pattern names for these ids."""
    parts = _glob_parts(pattern, ids)
    folded = [fold(part) for part in parts]
    loose = [file for file in files if _fits(fold(file).split("/"), folded)]
    return [file for file in loose if _fits(file.split("/"), parts)] or loose
