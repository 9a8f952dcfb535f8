"""Text files of numbers, however they are separated, and JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.text import read_text

_SEPARATORS = str.maketrans(dict.fromkeys(";|[]()\"'`", " ") | {"\N{MINUS SIGN}": "-"})
_COMMENT = re.compile(r"#[^\r\n]*")
# A spreadsheet's error would pass for a comment, and its bracketed negative for a positive.
_SPREADSHEET_FORM = re.compile(r"#N/A|#[A-Z/0]{3,}[!?]|\([0-9.]+\)")
# How Microsoft's C library prints numbers that are not finite.
_WINDOWS_NAN = re.compile(r"1\.#(?:INF|IND|QNAN)0*|nan\(ind\)")
_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]")
_SEPARATING_COMMA = re.compile(r",[^\s,]*,|,\s|\s,|[0-9]\.[0-9]")


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _no_number(form: re.Match[str]) -> str:
    return form[0].lstrip("#").replace("(", "<").replace(")", ">")


def read_rows(path: Path) -> list[list[float]]:
    """Reads each line's numbers, less empty lines, `#` comments, and titles above the first."""
    text = _SPREADSHEET_FORM.sub(_no_number, _WINDOWS_NAN.sub("nan", read_text(path)))
    text = _COMMENT.sub("", text).translate(_SEPARATORS)
    rows: list[list[float]] = []
    lines = text.splitlines()
    comma = " "
    if "," in text:
        body = "\n".join(line for line in lines if len(re.findall(r"[0-9]+", line)) > 2)
        if _DECIMAL_COMMA.search(body) and not _SEPARATING_COMMA.search(body):
            comma = "."
    for number, line in enumerate(lines, 1):
        words = line.replace(",", comma).split()
        try:
            row = list(map(float, words))
        except ValueError:
            # A damaged first pose must not pass for a title: every later one would shift.
            if not rows and 2 * sum(map(_is_number, words)) <= len(words):
                continue
            word = next(word for word in words if not _is_number(word))
            raise InputError(
                f"{path}, line {number}: {word[:40]!r} is not a number. Correct or remove it."
            ) from None
        if row:
            rows.append(row)
    if not rows:
        raise InputError(f"{path}: holds no numbers. Restore the file, or check its path.")
    return rows


@contextmanager
def blamed(path: Path, expected: str, fix: str = "Restore the file.") -> Iterator[None]:
    """Blames a file for a field that the block finds absent or wrong."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as e:
        fault = f"no {e}" if isinstance(e, KeyError) else str(e)[:200]
        raise InputError(f"{path}: not {expected} ({fault}). {fix}") from e


@contextmanager
def json_fields(path: Path, expected: str) -> Iterator[Any]:
    """Gives a JSON file's content, and blames it for a field the block finds absent or wrong."""
    with blamed(path, expected):
        yield json.loads(read_text(path))
