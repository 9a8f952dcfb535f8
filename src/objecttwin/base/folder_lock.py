"""One run at a time in a results folder.

Snakemake's own lock outlives a killed run, and is taken only after planning.
"""

import fcntl
from functools import cache
from pathlib import Path
from typing import IO

from objecttwin.base.errors import InputError, must_be


@cache  # keeps the file open, and so locked, for as long as the process lives
def hold_lock(work: Path) -> IO[str]:
    fix = "Get the right to write there, or choose another results folder."
    with must_be("written", work.parent, fix):
        work.mkdir(parents=True, exist_ok=True)
        file = (work / "lock").open("a")
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError) as error:
        raise InputError(
            f"another run is using {work.parent}. Wait for it, or choose another results folder."
        ) from error
    except OSError:
        pass  # some cluster file systems have no locks; receipts still catch a clash
    return file
