"""A table as Markdown."""

import re

from objecttwin.report.blocks import Best, Table
from objecttwin.stats.wording import printable

_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "~": "&#126;"})


def markdown(table: Table) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", printable(cell, " ")).translate(_ENTITIES)

    def value(cell: str) -> str:
        return f"**{cell}**" if isinstance(cell, Best) else cell

    n_text = table.n_text
    rows = [
        [*map(text, table.titles)],
        ["---"] * n_text + ["---:"] * (len(table.header) - n_text),
        *([*map(text, row[:n_text]), *map(value, row[n_text:])] for row in table.rows),
    ]
    lines = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    notes = f"\n{text(' '.join(table.notes))}\n" if table.notes else ""
    return f"{text(table.caption)}.\n\n{lines}{notes}"
