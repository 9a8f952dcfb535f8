"""Writing `report/paper/`."""

from collections.abc import Sequence
from pathlib import Path

from objecttwin.report.blocks import Table
from objecttwin.report.paper.figure import Shown, write_figure
from objecttwin.report.paper.main_table import write_main_table
from objecttwin.report.paper.methods import Recorded, write_methods
from objecttwin.report.results import Results


def write_paper(
    folder: Path, results: Results, recorded: Recorded, shown: Sequence[Shown]
) -> Table:
    """Writes the files, and gives the main table, which the page shows too."""
    folder.mkdir()
    write_methods(folder, results, recorded)
    if shown:
        write_figure(folder, results, shown)
    return write_main_table(folder, results)
