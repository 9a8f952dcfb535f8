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
    """Gives the digest, or None if the file is absent or unreadable, for the caller to explain."""
    try:
        return file_digest(path, offset, size) if path.is_file() else None
    except OSError:
        return None


def folder_digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def stamp(paths: Iterable[str | Path], results: Path) -> str:
    """Changes when any of these files, or any file in these folders, changes, appears or goes.

    It includes ctime, which an edit that keeps the size and mtime still moves, and the inode, for
    a link or a folder that is swapped for its like. Relative paths start at `results`, and a walk
    through a folder that holds `results` passes it over.
    """
    digest = hashlib.sha256()
    for path, state in _states(paths, results):
        digest.update(os.fsencode(f"{path}\0{state}\n"))
    return digest.hexdigest()


def file_stamps(paths: Iterable[str | Path], results: Path) -> dict[str, str]:
    """Gives what `stamp` goes by, for each file."""
    return dict(_states(paths, results))


def _states(paths: Iterable[str | Path], results: Path) -> Iterator[tuple[str, str]]:
    start, skipped = os.path.realpath(results), _identity(results.stat())
    for path in paths:
        yield from _walk(os.path.join(start, path), {skipped})  # noqa: PTH118


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _walk(path: str, entered: set[tuple[int, int]]) -> Iterator[tuple[str, str]]:
    # Strings and `os`, since pathlib would triple the time of a pass over a million files.
    try:
        status = os.stat(path)  # noqa: PTH116
        if not S_ISDIR(status.st_mode):
            yield (
                path,
                f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}",
            )
        elif _identity(status) not in entered:
            entered.add(_identity(status))
            for name in sorted(os.listdir(path)):  # noqa: PTH208
                yield from _walk(f"{path}/{name}", entered)
    except OSError:
        yield path, "absent"
