"""Keeping an earlier run's tables out of the way, so that a failed run leaves none to misread."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from objecttwin.formats.layout import Layout


def set_aside(layout: Layout, files: Iterable[Path]) -> None:
    for file in files:
        if file.is_file():
            kept = layout.outdated / file.relative_to(layout.root)
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.replace(kept)


def retire(layout: Layout, files: Sequence[Path]) -> None:
    """Sets aside what the study no longer has, and removes the folders that this leaves empty."""
    set_aside(layout, files)
    for file in files:
        with suppress(OSError):  # not empty
            for folder in file.relative_to(layout.root).parents[:-2]:
                (layout.root / folder).rmdir()


def drop_replaced(layout: Layout) -> None:
    """Deletes what was set aside and has been made again."""
    for kept in [*sorted(layout.outdated.rglob("*"), reverse=True), layout.outdated]:
        if kept.is_dir():
            with suppress(OSError):  # not empty
                kept.rmdir()
        elif kept.is_file() and (layout.root / kept.relative_to(layout.outdated)).exists():
            kept.unlink()
