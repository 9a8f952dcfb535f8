"""SHA-256 of content, and the cheaper stamps that only tell whether to look again."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from stat import S_ISDIR
from typing import Any


def json_digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def file_digest(path: Path, offset: int = 0, size: int | None = None) -> str:
    with path.open("rb") as file:
        file.seek(offset)
        if size is not None:
            return hashlib.sha256(file.read(size)).hexdigest()
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_if_readable(path: Path, offset: int = 0, size: int | None = None) -> str | None:
    """None for what is absent or unreadable; whoever needs the file says what that means."""
    try:
        return file_digest(path, offset, size) if path.is_file() else None
    except OSError:
        return None


def folder_digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def stamp(paths: Iterable[str | Path], results: Path) -> str:
    """Changes when any of these files, or any file in these folders, changes, appears or goes.

    It includes ctime, which an edit that keeps the size and mtime still moves. Relative paths
    start at `results`, and a walk through a folder that holds `results` passes it over.
    """
    digest = hashlib.sha256()
    start, skipped = os.path.realpath(results), _identity(results.stat())
    for path in paths:
        for line in _stat_lines(os.path.join(start, path), {skipped}):  # noqa: PTH118
            digest.update(os.fsencode(line))
    return digest.hexdigest()


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _stat_lines(path: str, entered: set[tuple[int, int]]) -> Iterator[str]:
    # Strings and `os`, since pathlib would triple the time of a pass over a million files.
    try:
        status = os.stat(path)  # noqa: PTH116
        if not S_ISDIR(status.st_mode):
            yield f"{path}\0{status.st_size}\0{status.st_mtime_ns}\0{status.st_ctime_ns}\n"
        elif _identity(status) not in entered:
            entered.add(_identity(status))
            for name in sorted(os.listdir(path)):  # noqa: PTH208
                yield from _stat_lines(f"{path}/{name}", entered)
    except OSError:
        yield f"{path}\0absent\n"
