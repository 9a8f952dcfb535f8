"""A twin's folder, in which our own files are told from the user's by their digests."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable, file_digest
from objecttwin.base.files import read_json_or_none, witness, write_json
from objecttwin.formats.layout import TWIN_MANIFEST, TWIN_VERSION


class Folder:
    """In `manifest`, `scenes` has the digest of each file of the scenes, and `formats` has its
    format if that is not GLB. `lines` gathers what to tell the user."""

    def __init__(self, path: Path, lines: list[str]) -> None:
        self.path, self._lines = path, lines
        self.manifest: dict[str, Any] = {"picks": None, "scenes": {}, "formats": {}}
        self.manifest |= read_json_or_none(path / TWIN_MANIFEST, TWIN_VERSION) or {}

    def remember(self, **parts: Any) -> None:
        self.manifest |= parts | {"format_version": TWIN_VERSION}
        write_json(self.path / TWIN_MANIFEST, self.manifest, indent=1)

    def files(self) -> dict[str, str]:
        """Gives the format of each file that we wrote."""
        return {name: self.manifest["formats"].get(name, "glb") for name in self.manifest["scenes"]}

    @contextmanager
    def writing(self, format: str) -> Iterator[None]:
        """Notes every file that the block writes here. If it ends well, they are all that is left
        of this format."""
        written = set()

        def note(path: Path, content: Path | None) -> None:
            if content and path.is_relative_to(self.path):
                name, digest = path.relative_to(self.path).as_posix(), file_digest(content)
                self.keep_edit(path, [digest, self.manifest["scenes"].get(name)])
                self.manifest["scenes"][name] = digest
                self.manifest["formats"] |= {} if format == "glb" else {name: format}
                written.add(name)

        token = witness.set(note)
        try:
            yield
            own = {name for name, kind in self.files().items() if kind == format}
            self.remove(own - written)
        finally:
            witness.reset(token)
            self.remember()

    def keep_edit(self, path: Path, ours: Collection[str | None]) -> None:
        """Moves a file out of the way, unless it has one of our digests."""
        if digest_if_readable(path) not in (None, *ours):
            names = (path.with_stem(f"{path.stem}.yours{n if n > 1 else ''}") for n in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            self._lines.append(f"Kept your {path.name} as {kept}")

    def remove(self, names: Collection[str]) -> None:
        """Forgets these files, and deletes those that the user has not edited."""
        for name in names:
            path, digest = self.path / name, self.manifest["scenes"].pop(name)
            self.manifest["formats"].pop(name, None)
            is_inside = path.resolve().is_relative_to(self.path.resolve())
            if is_inside and digest_if_readable(path) == digest:
                path.unlink()
                with suppress(OSError):  # not empty
                    path.parent.rmdir()
