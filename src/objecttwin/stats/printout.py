"""The gap table that every run ends with. It takes plain rows, and imports no Arrow."""

import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from objecttwin.formats.tables.terms import ANCHOR, DEPTH, PLACEMENTS

_Row = Mapping[str, Any]
# (endpoint, measure, population) -> its row
_CellRows = dict[tuple[str, str, str], _Row]

_WIDTH = 80
_MASK_IOU_WIDTHS = (None, 12, 18, 18, 10)
_NULL = "n/a"


def gap_table_text(gap_rows: Iterable[_Row], confidence: float) -> str:
    """Rows of the `gaps` table as plain text, 80 columns wide at most."""
    cells: dict[tuple[str, str], _CellRows] = defaultdict(dict)
    for row in sorted(gap_rows, key=lambda row: (row["domain"], row["generator"])):
        key = row["endpoint"], row["measure"], row["population"]
        cells[row["domain"], row["generator"]][key] = row
    if not cells:
        return "There are no gaps to show: no generator was scored."
    named = {printable("/".join(cell)): rows for cell, rows in cells.items()}
    level = f"{confidence * 100:g}%"
    parts = (
        *_mask_iou_tables(named, level),
        "",
        _other_measures_table(named, level),
        "",
        "A gap is what is lost against the scan: 0 is no loss, and more is worse.",
        "Conditional is over the visible instances; complete is over all, missing as 0.",
        "A perfect mesh also loses at anchor, so read bounds_anchor beside it.",
        *_notes(named),
    )
    return as_text(parts)


def as_text(parts: Iterable[Table | str]) -> str:
    output = io.StringIO()
    console = Console(file=output, width=_WIDTH, color_system=None, force_jupyter=False)
    for part in parts:
        console.print(Text(part) if isinstance(part, str) else part)
    return "\n".join(line.rstrip() for line in output.getvalue().splitlines())


def _mask_iou_tables(cells: dict[str, _CellRows], level: str) -> Iterator[Table | str]:
    """A line for each cell, so that a long name takes no room from the figures under it."""
    headers = "MaskIoU gap", "conditional", f"{level} bootstrap", f"{level} jackknife t", "complete"
    yield new_table(headers, _MASK_IOU_WIDTHS)
    for name, rows in cells.items():
        counted = rows[ANCHOR, "mask_iou", "conditional"]
        total = rows[ANCHOR, "mask_iou", "complete"]["n_instances"]
        scenes = "1 scene" if counted["n_scenes"] == 1 else f"{counted['n_scenes']} scenes"
        yield f"{name}: {counted['n_instances']}/{total} visible, {scenes}"
        table = new_table(headers, _MASK_IOU_WIDTHS)
        table.show_header = False
        for endpoint in PLACEMENTS:
            if row := rows.get((endpoint, "mask_iou", "conditional")):
                gaps = number(row["gap"]), interval(row, "ci"), interval(row, "t")
                complete = number(rows[endpoint, "mask_iou", "complete"]["gap"])
                add_row(table, f"  {endpoint}", *gaps, complete)
        yield table


def _other_measures_table(cells: dict[str, _CellRows], level: str) -> Table:
    bootstrap = f"{level} bootstrap"
    table = new_table(("Other gaps at anchor", "coverage", bootstrap, "depth (m)", bootstrap))
    for name, rows in cells.items():
        figures = []
        for measure in ("coverage", DEPTH):
            row = rows[ANCHOR, measure, "conditional"]
            figures += [number(row["gap"]), interval(row, "ci")]
        add_row(table, name, *figures)
    return table


def _notes(cells: dict[str, _CellRows]) -> list[str]:
    names = defaultdict(list)
    for name, rows in cells.items():
        notes = (
            rows[ANCHOR, measure, "conditional"].get("note") for measure in ("mask_iou", DEPTH)
        )
        for note in dict.fromkeys(filter(None, notes)):
            names[note].append(name)
    return [f"{', '.join(members)}: {note}" for note, members in names.items()]


def new_table(headers: Sequence[str], widths: Sequence[int | None] = (None,) * 5) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=0, width=_WIDTH)
    table.add_column(headers[0], overflow="fold", ratio=1)
    for header, width in zip(headers[1:], widths[1:], strict=True):
        table.add_column(header, justify="right", no_wrap=True, min_width=width)
    return table


def add_row(table: Table, *cells: str) -> None:
    table.add_row(*map(Text, cells))


def number(value: float | None, sign: str = "") -> str:
    return _NULL if value is None else f"{value:{sign}z.3f}"


def interval(row: _Row, kind: str) -> str:
    low, high = row[f"{kind}_low"], row[f"{kind}_high"]
    return _NULL if low is None else f"[{number(low)},{number(high)}]"


def printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)
