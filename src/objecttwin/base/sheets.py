"""CSV sheets, as people and spreadsheets save them.

The Snakefile imports this module, so it keeps to the standard library.
"""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.text import read_text

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 100
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods", ".numbers"}
# Titles under which a column would choose rows. Were it ignored, every row would be kept.
_LIKE_KEEP = re.compile(r"(in|ex)cluded?|kept|used?|select(ed)?|drop(ped)?|skip|ignored?|removed?")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# Apostrophes before a formula sign are guarded too, so that removing one always restores the text.
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Reads the sheet's filled rows. An optional column that it lacks is absent from `cells`."""
    return list(stream_sheet(path, required, optional))


def stream_sheet(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), exact: Collection[str] = ()
) -> Iterator[Row]:
    """Reads as `read_sheet` does, a row at a time.

    A title that only resembles one of the `exact` optional columns is ignored, and not refused.
    """
    yield from _opened(path, required, optional, exact)[1]


def read_whole_sheet(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), exact: Collection[str] = ()
) -> tuple[list[str], list[Row]]:
    """Reads the columns' names in order, and rows that hold the unknown columns too."""
    columns, rows = _opened(path, required, optional, exact, is_whole=True)
    return columns, list(rows)


def _opened(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    exact: Collection[str],
    is_whole: bool = False,
) -> tuple[list[str], Iterator[Row]]:
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: a workbook cannot be read. Save the sheet as CSV.")
    text = read_text(path, "Save the sheet as CSV.")
    skipped, separator = _find_header(path, text, required, optional)
    records = _records(path, text, skipped, separator)
    header_line, header = next(records)
    positions = _positions(f"{path}, line {header_line}", header, required, optional, exact)
    for position in sorted({*range(_width(header) if is_whole else 0)} - {*positions.values()}):
        title = _unguarded(header[position])
        while not title or title in positions:
            title = f"{title or 'column'} {position + 1}"
        positions[title] = position
    rows = _rows(path, records, header, positions, separator)
    return sorted(positions, key=positions.__getitem__), rows


def _width(header: list[str]) -> int:
    return max(position for position, title in enumerate(header) if title) + 1


def _rows(
    path: Path,
    records: Iterable[tuple[int, list[str]]],
    header: list[str],
    positions: Mapping[str, int],
    separator: str,
) -> Iterator[Row]:
    width = _width(header)
    for line, cells in records:
        # Sheets joined end to end repeat their header.
        if not any(cells) or cells == header:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: more cells than the header's {width}. Put double quotes "
                f"around any value that contains {separator!r}, or name the extra column."
            )
        cells += [""] * (width - len(cells))
        yield Row(line, {name: _unguarded(cells[at]) for name, at in positions.items()})


def write_sheet(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes UTF-8 CSV in which floats round-trip and no text is a spreadsheet formula."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value)
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def _unguarded(cell: str) -> str:
    return cell[1:].lstrip() if cell.startswith("'") and _FORMULA.match(cell) else cell


def _spelling(title: str) -> str:
    """Gives a column's title without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", title.casefold())


def _records(
    path: Path, text: str, skipped: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Yields the stripped cells of each record after `skipped` lines, and the line it starts on."""
    lines = (match.group() for match in islice(_LINE.finditer(text), skipped, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a double quote is not closed at the end of its cell, or the "
            f'cell is too long ({error}). Close the quote, and write a quote inside a cell as "".'
        ) from error


def _find_header(
    path: Path, text: str, required: Sequence[str], optional: Sequence[str]
) -> tuple[int, str]:
    """Finds how many lines lie above the header, and the separator. `sep=` is just a title."""
    known = {_spelling(name) for name in (*required, *optional)}
    nearest: tuple[int, list[str]] = (0, list(required))
    broken = None
    for skipped, match in enumerate(islice(_LINE.finditer(text), _MAX_TITLE_LINES)):
        titles = {}
        # The line's commonest separator goes first, to win if it names as many columns.
        for separator in sorted(_SEPARATORS, key=match.group().count, reverse=True):
            try:
                _, cells = next(_records(path, text, skipped, separator))
            except InputError as error:
                if separator in match.group():
                    broken = broken or error
                continue
            titles[separator] = known.intersection(map(_spelling, cells))
        if not any(titles.values()):
            continue
        separator = max(titles, key=lambda candidate: len(titles[candidate]))
        lacking = [name for name in required if _spelling(name) not in titles[separator]]
        if not lacking:
            return skipped, separator
        if len(lacking) < len(nearest[1]):
            nearest = (skipped + 1, lacking)
    line, lacking = nearest
    if line:
        raise InputError(
            f"{path}, line {line}: the header has no column named {' or '.join(lacking)}. "
            f"It needs {', '.join(required)}."
        )
    raise broken or InputError(
        f"{path}: no header found. Start the sheet with a line that names the columns "
        f"{', '.join(required)}, separated by commas."
    )


def _positions(
    where: str,
    header: list[str],
    required: Sequence[str],
    optional: Sequence[str],
    exact: Collection[str],
) -> dict[str, int]:
    names = {_spelling(name): name for name in (*required, *optional)}
    positions: dict[str, int] = {}
    for position, title in enumerate(header):
        name = names.get(_spelling(title))
        if name in positions:
            raise InputError(f"{where}: the column {name} appears twice. Remove or rename one.")
        if name is not None:
            positions[name] = position
    for title in header:
        for name in (one for one in optional if one not in exact):
            if name not in positions and _spelling(title) not in names and _resembles(title, name):
                raise InputError(
                    f"{where}: the column {title!r} looks like {name}. Rename it to {name}, "
                    "or to something unlike it to have it ignored."
                )
    return positions


def _resembles(title: str, name: str) -> bool:
    """Whether a title is a near spelling or anagram of the name, or adds words (`up axis`)."""
    typed, meant = _spelling(title), _spelling(name)
    return (
        re.split(r"[\W_]", title.casefold())[0] == meant
        or (name == "keep" and bool(_LIKE_KEEP.fullmatch(typed)))
        or sorted(typed) == sorted(meant)
        or SequenceMatcher(None, typed[:100], meant).ratio() >= 0.8
    )
