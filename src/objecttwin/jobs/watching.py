"""Noticing a file that a user saves between the moments when it is hashed and read."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from objecttwin.base.digests import file_stamps
from objecttwin.base.errors import Mishap


class Watch:
    """Watches files for changes. Add each before it is first hashed or read."""

    def __init__(self, results: Path) -> None:
        self._results = results
        self._stamps: dict[str, str] = {}

    def add(self, files: Iterable[Path], earlier: Mapping[str, str] | None = None) -> None:
        """Starts to watch files. `earlier` has the `file_stamps` of those that were read before."""
        for path, now in file_stamps({one.absolute() for one in files}, self._results).items():
            self._stamps.setdefault(path, (earlier or {}).get(path, now))

    def require_unchanged(self) -> None:
        stamps = self._stamps.copy()  # another thread may add to it
        for path, now in file_stamps(stamps, self._results).items():
            if stamps.get(path) != now:
                raise Mishap(f"{path} changed while this job read it. Run again.")

    def guarding(self, compute: Callable[[Path], None]) -> Callable[[Path], None]:
        """Makes `compute` fail if an input changed, so that nothing is stored under old digests."""

        def guarded(folder: Path) -> None:
            compute(folder)
            self.require_unchanged()

        return guarded
