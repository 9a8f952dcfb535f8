"""The failures that are told without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Mishap(OSError):
    """The machine's doing, or the moment's. No `InputError`, which may be stored as a verdict."""


class InputError(Exception):
    """Bad input. The message names the file and the fix, and is shown without a traceback."""


class MayPass(InputError):
    """Bad input or the machine's doing, as when a user's program crashes. A cluster retries it."""


def told(error: Exception) -> str:
    """Gives an error's message, and for one of the system's, its path and its cause in words."""
    if isinstance(error, OSError) and error.strerror and isinstance(error.filename, str | Path):
        return f"{Path(error.filename).absolute()}: {error.strerror}."
    return str(error)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Says where a failed write was going, since a full disk or a quota names no file."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        cause = f"{path.absolute()}: cannot be written ({error.strerror})."
        raise Mishap(f"{cause} Make room there, and run again.") from error


@contextmanager
def must_be(done: str, path: Path, fix: str = "") -> Iterator[None]:
    """Turns an `OSError` into the `InputError` that `path` cannot be read, written or listed."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be {done} ({error.strerror}). {fix}".rstrip()) from error
