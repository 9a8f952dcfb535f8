"""What a run of the scene benchmark ends by saying."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from objecttwin.base.files import read_json
from objecttwin.formats.layout import BENCH_SUMMARY_FILE, Layout
from objecttwin.stats.printout import as_text
from objecttwin.stats.wording import interval, interval_names, number, printable

SUMMARY_VERSION = 1
NOT_COMPARABLE = "These scores are not comparable with published OVOW-Bench scores."
_MISSING_SHOWN = 12


def missing_lines(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    lines = [
        printable(f"  {one['model']}/{one['sample_id']}: {one['status']}: {one['reason']}")
        for one in rows[:_MISSING_SHOWN]
    ]
    if (rest := len(rows) - len(lines)) > 0:
        lines.append(f"  and {rest} more: see samples/MODEL/SAMPLE/pipeline.log.")
    return lines


def outcome_text(results: Path) -> str:
    summary = read_json(results / BENCH_SUMMARY_FILE, SUMMARY_VERSION)
    level = interval_names(summary["settings"]["statistics"]["confidence"])["ci"]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in ("model", "metric", "mean", level, "samples"):
        table.add_column(title, justify="left" if title in ("model", "metric") else "right")
    for row in summary["by_model"]:
        model = printable(row["model"]) if row["metric"] == summary["metrics"][0] else ""
        covered = f"{row['n_samples']}/{summary['expected_samples']}"
        table.add_row(
            *map(Text, (model, row["metric"], number(row["mean"]), interval(row, "ci"))), covered
        )
    lines = [as_text([table]), ""]
    if not summary["complete"]:
        missing = summary["missing_rows"]
        lines += [f"INCOMPLETE: run with --allow_partial; rows missing: {len(missing)}."]
        lines += missing_lines(missing)
    if summary["renderer"]:
        lines.append(f"Renderer: {summary['renderer']}")
    return "\n".join(
        [*lines, NOT_COMPARABLE, f"Results: {results}", f"Report: {Layout(results).report_page}"]
    )
