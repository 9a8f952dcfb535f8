"""Text files, whichever editor or spreadsheet saved them."""

from pathlib import Path

from charset_normalizer import from_bytes

from objecttwin.errors import InputError
from objecttwin.limits import MAX_TEXT_BYTES


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the {MAX_TEXT_BYTES:,} bytes allowed for text.")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    text = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if text is None:
        raise InputError(f"{path}: not a text file. Save it as plain text in UTF-8.")
    return str(text)
