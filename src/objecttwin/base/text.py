"""Text files, whichever editor or spreadsheet saved them."""

import re
from pathlib import Path

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.limits import MAX_TEXT_BYTES

# As copied from a README. The first line stays, empty, so that errors count lines rightly.
_CODE_FENCE = re.compile(r"```\w*(\s.*)```\s*", re.DOTALL)


def read_text(path: Path, fix: str = "Save its content as plain text.") -> str:
    with must_be("read", path, "Check the path."):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(f"{path}: larger than the {MAX_TEXT_BYTES:,} bytes allowed for text.")
        raw = path.read_bytes()
    refuse_other_kind(path, fix, raw)
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        from bs4.dammit import UnicodeDammit  # which takes 0.1 s to load

        text = UnicodeDammit(raw, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    return fenced[1] if (fenced := _CODE_FENCE.fullmatch(text)) else text
