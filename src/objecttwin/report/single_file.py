"""A report's folder as one HTML file, to send."""

import gzip
import mimetypes
import os
import re
from base64 import b64encode
from html import escape, unescape
from pathlib import Path
from urllib.parse import unquote_to_bytes

from objecttwin.base.errors import InputError
from objecttwin.base.files import write_text
from objecttwin.formats.layout import Layout

# Of the files that go in. A browser holds the whole page in memory several times over.
MOST_BYTES = 200_000_000
# Users' text cannot match, since its quotes are escaped.
_LINK = re.compile(r'(<(?:a|img)\b[^<>]*\s)(href|src)="([^"#:]+)"')
_LOADED_BY_SCRIPT = ("data", "pictures", "models")


def write_single_file(layout: Layout, out: Path) -> None:
    if not layout.report_page.is_file():
        raise InputError(f"{layout.report_page}: there is no report. Run the whole study first.")
    if out.resolve().is_relative_to(layout.report.resolve()):
        raise InputError(f"{out}: is inside the report's own folder. Choose another place.")
    page = layout.report_page.read_text(encoding="utf-8")
    if "data-packs" not in page:
        raise InputError(f"{layout.report_page}: an earlier ObjectTwin wrote it. Run again first.")
    linked = {found[3]: _linked_file(layout, found[3]) for found in _LINK.finditer(page)}
    loaded = sorted(file for part in _LOADED_BY_SCRIPT for file in layout.report.glob(f"{part}/*"))
    if (size := sum(file.stat().st_size for file in (*linked.values(), *loaded))) > MOST_BYTES:
        raise InputError(
            f"{layout.report}: its {size / 1e6:,.0f} MB are over a single file's limit of "
            f"{MOST_BYTES / 1e6:g} MB. Zip the folder, or lower the study's `report.pictures`."
        )

    def inline(found: re.Match[str]) -> str:
        file = linked[found[3]]
        saved = f' download="{escape(file.name)}"' if found[2] == "href" else ""
        return f'{found[1]}{found[2]}="{_data_url(file)}"{saved}'

    # After the page's text, so that the verdict shows while the rest is still being read.
    body, end, rest = _LINK.sub(inline, page).rpartition("</body>")
    write_text(out, "".join([body, *(_block(file) for file in loaded), end, rest]))


def _linked_file(layout: Layout, link: str) -> Path:
    name = os.fsdecode(unquote_to_bytes(unescape(link)))
    file = Path(os.path.normpath(layout.root.resolve() / layout.report.name / name))
    if not (file.is_file() and file.is_relative_to(layout.root.resolve())):
        raise InputError(f"{file}: the report links to it, but the results lack it. Run again.")
    return file


def _data_url(file: Path) -> str:
    kind = mimetypes.guess_type(file.name)[0] or "application/octet-stream"
    return f"data:{kind};base64,{b64encode(file.read_bytes()).decode()}"


def _block(file: Path) -> str:
    """Wraps a file for the page's `packed`: a script gzipped, and a picture as its URL."""
    if file.suffix == ".js":
        text = b64encode(gzip.compress(file.read_bytes(), 6, mtime=0)).decode()
    else:
        text = _data_url(file)
    name = escape(f"{file.parent.name}/{file.name}")
    return f'<script type="text/plain" id="{name}">{text}</script>\n'
