"""Running the command as a user does."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "objecttwin"]


def objecttwin(*arguments, cwd):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, timeout=300
    )
