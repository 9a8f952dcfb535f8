"""Users' ids, as they type them and as we put them in paths."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from difflib import get_close_matches
from urllib.parse import unquote

from objecttwin.base.errors import InputError


def fold(text: str) -> str:
    """Removes the differences that editors and file systems make: case, and composed accents."""
    return unicodedata.normalize("NFC", text).casefold()


def _loose(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)  # no-break spaces, and full-width forms
    # A spreadsheet turns 000001 into 1 or 1.00E+00, and pandas turns 1 into 1.0.
    if re.fullmatch(r"\d([.,]\d{1,20})?E\+\d\d", text):
        text = f"{Decimal(text.replace(',', '.')):f}"
    number = re.fullmatch(r"0*(\d+)(?:[.,]0*)?", text)
    return number[1] if number else fold(text)


class Names:
    """Finds which of some ids a user means."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)
        self._by_loose: dict[str, list[str]] = {}
        for name in self._exact:
            self._by_loose.setdefault(_loose(name), []).append(name)

    def find(self, typed: str) -> str | None:
        """Finds the id. Gives None where nothing fits, or several do."""
        fitting = [typed] if typed in self._exact else self._by_loose.get(_loose(typed), [])
        return fitting[0] if len(fitting) == 1 else None

    def require(self, typed: str, lack: str) -> str:
        """Finds the id, or refuses it with an error that starts with `lack`."""
        if found := self.find(typed):
            return found
        raise InputError(f"{lack} {typed!r}. {self.hint(typed)}")

    def hint(self, typed: str) -> str:
        """Writes a sentence for an error about `typed`."""
        if nearest := get_close_matches(typed, list(self._exact), n=1):
            return f"Did you mean {nearest[0]!r}?"
        return f"The choices are: {some_of(self._exact)}." if self._exact else "There are none."


def some_of(names: Iterable[str], most: int = 8) -> str:
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def listed(words: Iterable[str], joiner: str = "and") -> str:
    """Gives "a, b and c"."""
    *most, last = [*words] or [""]
    return f"{', '.join(most)} {joiner} {last}" if most else last


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _escape(pattern: str, text: str, mark: str) -> str:
    def codes(match: re.Match[str]) -> str:
        return "".join(f"{mark}{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))

    return re.sub(pattern, codes, text)


def file_name(name: str) -> str:
    """Spells the id as one part of a path: itself, unless it would hide or leave the folder."""
    return _escape(r"^\.|[/\\\x00-\x1f]|%(?=[0-9A-F]{2})", name, "%")


def from_file_name(text: str) -> str:
    return re.sub("%([0-9A-F]{2})", lambda match: chr(int(match[1], 16)), text)


def wildcard(name: str) -> str:
    """Spells the id in characters that Snakemake, a shell and Slurm read nothing into."""
    return _escape(r"^[.-]|[^A-Za-z0-9_.-]", name, "+")


def from_wildcard(text: str) -> str:
    return unquote(text.replace("+", "%"), errors="surrogateescape")
