"""Running `objecttwin audit`, and reading what it prints as a user would."""

import re
from contextlib import contextmanager
from pathlib import Path

from click.testing import CliRunner

from objecttwin.cli import main


class Audit:
    def __init__(self, results, *flags):
        result = CliRunner().invoke(
            main, ["audit", str(results), *map(str, flags)], catch_exceptions=False
        )
        self.code, self.text = result.exit_code, result.output
        lines = re.findall(r"^  (altered|missing|stale|differs|untrue) +(/.*?): ", self.text, re.M)
        self.faults = {(kind, Path(path)) for kind, path in lines}

    def section(self, title):
        found = re.search(rf"^{title}.*\n((?:  .*\n)*)", self.text, re.M)
        return found[1] if found else ""

    def passes(self):
        assert (self.code, self.faults) == (0, set()), self.text
        return self

    def names(self, kind, *paths):
        """These files and no other."""
        assert (self.code, self.faults) == (1, {(kind, path) for path in paths}), self.text
        return self


@contextmanager
def holding(path, content):
    """The file with other bytes, or with None, gone. Afterwards it is as it was."""
    before = path.read_bytes() if path.exists() else None

    def put(data):
        path.unlink(missing_ok=True) if data is None else path.write_bytes(data)

    put(content)
    try:
        yield
    finally:
        put(before)


def flipped(path, position, bit=0):
    data = bytearray(path.read_bytes())
    data[position] ^= 1 << bit
    return holding(path, bytes(data))
