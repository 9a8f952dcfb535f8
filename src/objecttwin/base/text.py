"""Text files, whichever editor or spreadsheet saved them."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.limits import MAX_TEXT_BYTES


def read_text(path: Path) -> str:
    with must_be("read", path, "Check the path."):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the {MAX_TEXT_BYTES:,} bytes allowed for text.")
        raw = path.read_bytes()
    return (raw and UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup) or ""
