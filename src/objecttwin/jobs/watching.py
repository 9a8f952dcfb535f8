"""Hashing a file and reading it are two moments, and a user may save it in between."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from objecttwin.base.digests import file_stamps
from objecttwin.base.errors import Mishap


class Watch:
    """Add a file before it is first hashed or read."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._stamps: dict[str, str] = {}

    def add(self, files: Iterable[Path], earlier: Mapping[str, str] | None = None) -> None:
        """`earlier` are `file_stamps` from before, for files that have been read already."""
        for path, now in file_stamps({one.absolute() for one in files}, self._results).items():
            self._stamps.setdefault(path, (earlier or {}).get(path, now))

    def require_unchanged(self) -> None:
        for path, now in file_stamps(self._stamps, self._results).items():
            if self._stamps.get(path) != now:
                raise Mishap(f"{path} changed while this job read it. Run again.")

    def guarding(self, compute: Callable[[Path], None]) -> Callable[[Path], None]:
        """Or the result of the new bytes would stay in the store under the old ones' digest."""

        def guarded(folder: Path) -> None:
            compute(folder)
            self.require_unchanged()

        return guarded
