"""Text files, whichever editor or spreadsheet saved them."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_TEXT_BYTES


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the {MAX_TEXT_BYTES:,} bytes allowed for text.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    return (raw and UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup) or ""
