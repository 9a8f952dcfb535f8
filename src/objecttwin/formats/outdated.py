"""Keeping an earlier run's tables out of the way, so that a failed run leaves none to misread."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from objecttwin.formats.layout import Layout


def set_aside(layout: Layout, files: Iterable[Path]) -> None:
    for file in files:
        if file.is_file():
            kept = layout.outdated / file.relative_to(layout.root)
            kept.parent.mkdir(parents=True, exist_ok=True)
            file.replace(kept)


def drop_replaced(layout: Layout) -> None:
    """Deletes what was set aside and has been made again."""
    for kept in [*sorted(layout.outdated.rglob("*"), reverse=True), layout.outdated]:
        if kept.is_dir():
            with suppress(OSError):  # not empty
                kept.rmdir()
        elif kept.is_file() and (layout.root / kept.relative_to(layout.outdated)).exists():
            kept.unlink()
