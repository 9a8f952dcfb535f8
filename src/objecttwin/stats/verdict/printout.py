"""The verdict as a terminal shows it."""

from rich import box
from rich.table import Table
from rich.text import Text

from objecttwin.stats.printout import as_text, glossary
from objecttwin.stats.verdict import Verdict
from objecttwin.stats.wording import printable

MORE = "Add --details for every measure, placement and domain."


def verdict_text(verdict: Verdict) -> str:
    """Writes it as plain text, 80 columns wide at most."""
    parts: list[Table | str] = [*map(printable, verdict.sentences)]
    if verdict.doubts:
        doubts = Table.grid()
        for doubt in verdict.doubts:
            doubts.add_row("- ", Text(printable(doubt), overflow="fold"))
        parts += ["", "In doubt:", doubts]
    if verdict.rows:
        parts += ["", _table(verdict)]
    return as_text([*parts, *glossary(verdict.terms)])


def _table(verdict: Verdict) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    first, *others = verdict.header
    table.add_column(first, overflow="fold")
    for title in others:
        # On two lines, so that the names keep their room.
        table.add_column(Text("\n".join(title.rsplit(" ", 1))), justify="right", no_wrap=True)
    for row in verdict.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
