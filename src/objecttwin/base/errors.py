"""The failures that are told without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Mishap(OSError):
    """The machine's doing, or the moment's. No `InputError`, which may be stored as a verdict."""


class InputError(Exception):
    """Bad input. The message names the file and the fix, and is shown without a traceback."""


@contextmanager
def must_be(done: str, path: Path, fix: str = "") -> Iterator[None]:
    """Turns an `OSError` into the `InputError` that `path` cannot be read, written or listed."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be {done} ({error.strerror}). {fix}".rstrip()) from error
