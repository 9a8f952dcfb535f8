"""An OBJ file's lines, sorted by keyword and parsed a keyword at a time."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Integers
from objecttwin.meshes.faults import BadMeshFile, damaged
from objecttwin.meshes.scanning import decode_name, parse_numbers, plain_lines

_BLANK, _SLASH, _NEWLINE = b" /\n"
_NUMERIC = (b"v", b"vt", b"vn", b"f")
_KEYWORD = re.compile(rb"[A-Za-z_][A-Za-z_0-9]*")


class Rows(NamedTuple):
    """All the numbers on the lines of one keyword.

    `fields` is where each blank-separated field starts in `numbers`, and `sizes` is how many fields
    each line has. `paired` marks the numbers that follow a single slash after a field's first.
    """

    numbers: NDArray[Any]
    fields: Integers
    sizes: Integers
    paired: NDArray[np.bool_]


def statements(raw: bytes) -> bytes:
    """Gives one statement a line, unindented, without comment lines."""
    text = plain_lines(raw).replace(b"\t", b" ")
    # Comments go first: one that ends in a Windows folder does not continue on the next line.
    text = re.sub(rb"\n(?: *#[^\n]*| +)", b"\n", text)
    return re.sub(rb"\\ *\n(?!\Z)", b" ", text) if b"\\" in text else text


class ObjLines:
    def __init__(self, raw: bytes) -> None:
        text = statements(raw)
        self._bytes = np.frombuffer(text + b"  ", np.uint8)
        self._breaks = np.flatnonzero(self._bytes == _NEWLINE)
        starts = self._breaks[:-1] + 1
        heads = [self._bytes[starts + at] | 0x20 for at in range(3)]  # in lower case
        self._is = {
            keyword: np.logical_and.reduce([heads[i] == c for i, c in enumerate(keyword + b" ")])
            for keyword in _NUMERIC
        }
        self._names: dict[bytes, list[tuple[int, str]]] = {}
        others = ~np.logical_or.reduce(list(self._is.values())) & (np.diff(self._breaks) > 1)
        for line in np.flatnonzero(others).tolist():
            keyword, _, rest = text[starts[line] : self._breaks[line + 1]].partition(b" ")
            if not _KEYWORD.fullmatch(keyword) or keyword in _NUMERIC:
                raise damaged(f"a line starts with {keyword[:20].decode('latin-1')!r}")
            self._names.setdefault(keyword.lower(), []).append((line, decode_name(rest)))
        if b"surf" in self._names:
            raise BadMeshFile("has free-form surfaces. Export them as polygons.")

    def positions(self, keyword: bytes) -> Integers:
        """Gives the numbers of the lines of a numeric keyword."""
        return np.flatnonzero(self._is[keyword])

    def names(self, keyword: bytes) -> list[tuple[int, str]]:
        """Gives the number and the rest of each line of any other keyword."""
        return self._names.get(keyword, [])

    def rows(self, keyword: bytes, dtype: type[np.number]) -> Rows:
        chosen, lengths = self._is[keyword], np.diff(self._breaks)
        # Each line is taken with the line feed before it, which the keyword then follows.
        taken = self._bytes[: self._breaks[-1]][np.repeat(chosen, lengths)]
        starts = np.cumsum(lengths[chosen]) - lengths[chosen]
        for at in range(len(keyword)):
            taken[starts + 1 + at] = _BLANK
        text = taken.tobytes().replace(b",", b".")
        if b"#" in text:
            # Old Microsoft libraries print NaN and infinity as 1.#QNAN and 1.#INF.
            text = re.sub(rb"#[^\n]*", b"", re.sub(rb"1\.#[A-Z]+[0-9]*", b"nan", text))
        numbers = parse_numbers(text.replace(b"/", b" "), dtype)

        chars = np.frombuffer(text, np.uint8)
        in_word = (chars > _BLANK) & (chars != _SLASH)
        before_word = np.flatnonzero(in_word[1:] & ~in_word[:-1])
        if len(before_word) != len(numbers):
            raise damaged("it has other text where a number should be")
        after_slash = chars[before_word] == _SLASH
        fields = np.flatnonzero(~after_slash)
        line_starts = np.searchsorted(before_word[fields], np.flatnonzero(chars == _NEWLINE))
        paired = after_slash & in_word[before_word - 1]
        paired[1:] &= ~after_slash[:-1]
        return Rows(numbers, fields, np.diff(line_starts, append=len(fields)), paired)
