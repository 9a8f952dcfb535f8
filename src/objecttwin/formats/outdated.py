"""Keeping an earlier run's tables out of the way, so that a failed run leaves none to misread."""

import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from objecttwin.base.digests import digest_if_readable, file_digest
from objecttwin.base.files import copy_unless_there
from objecttwin.formats.layout import Layout


def set_aside(layout: Layout, files: Iterable[Path]) -> None:
    for file in files:
        if file.is_file():
            kept = layout.outdated / file.relative_to(layout.root)
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.replace(kept)


def keep_edits(layout: Layout, written: Mapping[Path, Collection[str | None]]) -> set[Path]:
    """Keeps each file that has none of the digests that it was written with; gives the copies."""
    return {
        _keep(layout, file)
        for file, digests in written.items()
        if digest_if_readable(file) not in (None, *digests)
    }


def _keep(layout: Layout, file: Path) -> Path:
    """Copies a file to where nothing is ever deleted or overwritten, and gives the copy."""
    first, sha256 = layout.kept / file.relative_to(layout.root), file_digest(file)
    names = (first.with_stem(f"{first.stem}.{n}") if n else first for n in count())
    copy = next(one for one in names if digest_if_readable(one) in (None, sha256))
    copy_unless_there(file, copy, sha256)
    return copy


def drop_replaced(layout: Layout) -> None:
    """Deletes what was set aside and has been made again."""
    for old in filter(Path.is_file, [*layout.outdated.rglob("*")]):
        name = old.relative_to(layout.outdated)
        if not old.is_relative_to(layout.kept) and (layout.root / name).exists():
            old.unlink()
    remove_empty(layout.outdated)


def remove_emptied(layout: Layout, files: Iterable[Path]) -> None:
    """Removes the folders of the results that held these files, and now hold nothing."""
    folders = {folder for file in files for folder in file.relative_to(layout.root).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # not empty
            (layout.root / folder).rmdir()


def remove_empty(top: Path) -> None:
    """Removes the folders in `top` that hold no file, and itself if it holds none."""
    for folder, _, files in os.walk(top, topdown=False):
        if not files:
            with suppress(OSError):  # not empty
                Path(folder).rmdir()
