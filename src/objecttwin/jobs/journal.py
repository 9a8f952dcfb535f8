"""A job's journal: the files that it puts in the results, noted before each is there.

A killed job writes no record. By its journal, what it left is told from a user's own files.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from objecttwin.base.errors import writing
from objecttwin.formats.layout import Layout


def is_inside(name: str) -> bool:
    """Whether a noted path stays in the results folder, as those of a sound record do."""
    return not name.startswith("/") and ".." not in name.split("/")


class Journal:
    def __init__(self, layout: Layout, name: str) -> None:
        self._root, self.file = layout.root, layout.journals / f"{name}.txt"

    def note(self, files: Mapping[Path, str | None]) -> None:
        """Notes files that are about to be written, each with its digest once that is known."""
        lines = (json.dumps([str(one.relative_to(self._root)), files[one]]) for one in files)
        with writing(self.file):
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self.file.open("a", encoding="ascii") as file:
                file.writelines(f"\n{line}" for line in lines)

    def read(self) -> dict[Path, set[str | None]]:
        """Gives each file that was noted, with every digest that it has had."""
        noted = defaultdict(set)
        for line in self.file.read_bytes().splitlines() if self.file.exists() else ():
            with suppress(ValueError):  # cut short
                name, sha256 = json.loads(line)
                if is_inside(name):
                    noted[self._root / name].add(sha256)
        return noted
