"""Where the files that a results folder's records name are now."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.values import pairs


class Whereabouts:
    """`study` is the study file: the one that is given, or else the one that last ran here."""

    def __init__(self, chain: Chain, study: Path | None) -> None:
        self._root = chain.layout.root
        self.naming = [link for link in chain.links.values() if "study" in link.task]
        if study is None and self.naming:
            study = self._find_study(max(self.naming, key=lambda link: link.run["finished_at"]))
        self.study = study and study.absolute()
        self._folders = {
            str(Path(link.task["study"]).parent): str(self.study.parent)
            for link in self.naming
            if self.study
        }

    def _find_study(self, link: Link) -> Path:
        """Finds a job's study. A copy that came along with the results goes before the original."""
        beside = Path(os.path.normpath(self._root / link.run["study"]))
        has_moved = link.run["results"] != str(self._root)
        return beside if has_moved and beside.is_file() else Path(link.task["study"])

    def locator(self, link: Link, now: Mapping[str, Any] | None) -> Callable[[str], Path]:
        """Makes the function from a path that a job recorded to where that file should be now.

        `now` holds, at the places where the job's task has them, the study's present paths.
        """
        moves = self._folders | {link.run["results"]: str(self._root)}
        moves |= {pair.old: pair.new for pair in pairs(link.task, now) if pair.are_paths}
        longest_first = sorted(moves, key=len, reverse=True)

        def locate(path: str) -> Path:
            for old in longest_first:
                if f"{path}/".startswith(f"{old}/"):
                    return Path(moves[old] + path[len(old) :])
            return Path(path)

        return locate
