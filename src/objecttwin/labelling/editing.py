"""One scene's rows of a sheet of clicks, saved after every change."""

import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.files import replacing
from objecttwin.base.names import fold
from objecttwin.base.sheets import Row, write_sheet
from objecttwin.captures.instances.segmenting import sheet
from objecttwin.captures.instances.segmenting.sheet import Click
from objecttwin.captures.reader import Reader

Cells = dict[str, str]
_MOST_NAME_BYTES = 100


def _checked(name: str) -> str:
    name = name.strip()
    if not name or any(unicodedata.category(one) in ("Cc", "Cs", "Zl", "Zp") for one in name):
        raise InputError("A name is one line of text.")
    if len(name.encode()) > _MOST_NAME_BYTES:
        raise InputError("That name is too long for a file. Shorten it.")
    return name


class Editor:
    """The file is the truth: it is read again whenever something else has changed it."""

    def __init__(self, path: Path, reader: Reader[Any]) -> None:
        self.path, self._reader = path, reader
        self._digest: str | None = ""
        self._columns: list[str] = []
        self._every: list[Row] = []
        self._own: list[Row] = []
        self._history: list[list[Cells]] = []

    @property
    def rows(self) -> list[Row]:
        if digest_if_readable(self.path) != self._digest:
            before = [row.cells for row in self._own]
            self._read()
            if _filled(before) != _filled([row.cells for row in self._own]):
                self._history.clear()  # undoing would wipe out that change
        return self._own

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def add(self, name: str, click: Click) -> None:
        name, rows = _checked(name), self._cells()
        if all(row["instance"] != name for row in rows):
            self._require_free(name)
        numbers = zip(("x", "y", "x2", "y2"), click.at + (click.corner or ()), strict=False)
        cells = {"scene": self._reader.scene, "instance": name, "frame": str(click.frame)}
        cells |= {column: f"{value:g}" for column, value in numbers}
        self._change([*rows, cells | ({"negative": "yes"} if click.is_negative else {})])

    def remove(self, name: str, click: Click) -> None:
        def is_meant(cells: Cells) -> bool:
            with suppress(InputError):
                return cells["instance"] == name and sheet.parse_click(cells) == click
            return False

        self._change([cells for cells in self._cells() if not is_meant(cells)])

    def rename(self, name: str, new_name: str) -> None:
        self._require_free(new_name := _checked(new_name), but=name)
        renamed = {"instance": new_name}
        self._change([row | renamed if row["instance"] == name else row for row in self._cells()])

    def delete(self, name: str) -> None:
        self._change([cells for cells in self._cells() if cells["instance"] != name])

    def undo(self) -> None:
        self._cells()
        if self._history:
            self._save(self._history[-1])
            self._history.pop()

    def _cells(self) -> list[Cells]:
        return [row.cells for row in self.rows]

    def _require_free(self, name: str, but: str | None = None) -> None:
        for other in {cells["instance"] for cells in self._cells()} - {but or ""}:
            if fold(other) == fold(name):
                raise InputError(f"Another object is named {other}. Add a number: {name}_2.")

    def _change(self, rows: list[Cells]) -> None:
        if rows != (before := self._cells()):
            self._save(rows)
            self._history.append(before)

    def _read(self) -> None:
        digest = digest_if_readable(self.path)
        self._columns, self._every = sheet.read_rows(self.path)
        self._own, self._digest = sheet.rows_of_scene(self._every, self._reader), digest

    def _save(self, own: list[Cells]) -> None:
        lines = {row.line for row in self._own}
        first = next((at for at, row in enumerate(self._every) if row.line in lines), None)
        rows = [row.cells for row in self._every if row.line not in lines]
        at = len(rows) if first is None else first
        rows[at:at] = own
        used = (column for cells in _filled(own) for column in cells)
        with replacing(self.path.resolve()) as temporary:
            write_sheet(temporary, list(dict.fromkeys([*self._columns, *used])), rows)
        self._read()


def _filled(rows: list[Cells]) -> list[Cells]:
    return [{column: text for column, text in cells.items() if text} for cells in rows]
