"""One folder's files by the forms of their names, and the `frames` keys chosen among them."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.names import some_of
from objecttwin.captures.folders import matches

_LAST_NUMBER = re.compile(r"(.*?)([0-9]+(?:\.[0-9]+)?)([^0-9]*)")


def is_read(read: Callable[[Path], object], path: Path) -> bool:
    with suppress(InputError):
        read(path)
        return True
    return False


def fitting(names: Iterable[str], form: str) -> list[str]:
    """Lists the names of this form, the plainest first."""
    return sorted((name for name in names if re.fullmatch(form, name, re.IGNORECASE)), key=len)


class Listing:
    """One scene's files: the globs of those that are numbered, and the names of the others."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.keys: dict[str, Any] = {}
        self.doubts: dict[str, str] = {}
        series: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self.single: dict[str, Path] = {}
        for path in matches(folder, "*.*") + matches(folder, "*/*.*"):
            name = path.relative_to(folder).as_posix()
            self.single[glob.escape(name)] = path
            if parts := _LAST_NUMBER.fullmatch(path.stem):
                series[name.removesuffix(path.name) + parts[1], parts[3] + path.suffix].append(path)
        self.series = {self._glob(*ends, paths): paths for ends, paths in series.items()}
        for paths in series.values():
            for path in paths if len(paths) > 1 else ():
                del self.single[glob.escape(path.relative_to(folder).as_posix())]
        # The first file of each series, and every file that is in none.
        self.first = {name: paths[0] for name, paths in self.series.items() if len(paths) > 1}
        self.first |= self.single

    def _glob(self, before: str, after: str, paths: list[Path]) -> str:
        plain = f"{glob.escape(before)}*{glob.escape(after)}"
        is_exact = len(paths) == 1 or len(matches(self.folder, plain)) == len(paths)
        return plain if is_exact else f"{glob.escape(before)}[0-9]*{glob.escape(after)}"

    def choose(self, key: str, patterns: list[str], lack: str = "") -> None:
        self.keys[key] = patterns[0] if patterns else None
        if len(patterns) != 1:
            self.doubts[key] = f"there is also {some_of(patterns[1:], 3)}" if patterns else lack
