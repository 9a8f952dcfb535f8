"""What a run ends by saying."""

import re
import sys
from collections.abc import Collection
from dataclasses import replace
from textwrap import fill
from typing import TYPE_CHECKING

from objecttwin.base.files import read_json
from objecttwin.controls.table import bounds
from objecttwin.formats.job_names import INVENTORY, REPORT, SENSITIVITY, JobName
from objecttwin.formats.layout import SUMMARY_FILE, Layout
from objecttwin.formats.summary import SUMMARY_VERSION, remarks

if TYPE_CHECKING:
    from objecttwin.stats.verdict import Verdict
    from objecttwin.study.model import Study

_WARNINGS_SHOWN = 4  # under a verdict, which is to stay on the screen
_BEFORE_RENDERERS_FAULT = re.compile(r"^.*?: (?=The renderer \w+ cannot run: )")
# Lines by which the workflow tells the `objecttwin` command that it is running the study, not just
# describing it, and which jobs' tables are current at its end.
STARTED, FINISHED = "objecttwin: started", "objecttwin: finished"


def failures(layout: Layout) -> list[str]:
    """Reads each failed job's message. A renderer's, which is no one job's, is given once."""
    messages = (path.read_text(encoding="utf-8") for path in sorted(layout.failures.rglob("*.txt")))
    return [*dict.fromkeys(_BEFORE_RENDERERS_FAULT.sub("", message) for message in messages)]


def outcome_text(
    layout: Layout, job: JobName, finished: Collection[str], study: "Study", details: bool = False
) -> str:
    """Tells the results of the inventory, a cell or the study. `finished` are the current jobs."""
    if job == INVENTORY:
        return _frozen_text(layout)
    from objecttwin.controls.table import bounds
    from objecttwin.stats.printout import details_text
    from objecttwin.stats.verdict import Verdict
    from objecttwin.stats.verdict.printout import MORE, verdict_text

    is_cell = job.step == "cell"
    tables = layout.cell(*job.ids) if is_cell else layout.tables
    path = tables / SUMMARY_FILE if is_cell else layout.summary
    summary = read_json(path, SUMMARY_VERSION)
    # A summary from before there were verdicts has only the details to show.
    if details or not (is_cell or "verdict" in summary):
        lines = [details_text(summary, bounds()), "", *remarks(summary, path)]
    else:
        verdict = _cell_verdict(layout, job, study) if is_cell else Verdict(**summary["verdict"])
        lines = [verdict_text(verdict), "", *remarks(summary, path, _WARNINGS_SHOWN), MORE]
    lines.append(f"Tables: {tables}")
    if SENSITIVITY in finished and not is_cell:
        from objecttwin.stats import sensitivity_printout

        lines += ["", sensitivity_printout.verdict_text(layout.sensitivity)]
    if REPORT in finished and not is_cell:
        lines.append(f"Report: {layout.report_page}")
    return "\n".join(map(_fitted_to_terminal, "\n".join(lines).split("\n")))


def _fitted_to_terminal(line: str) -> str:
    """Wraps a warning for a reader. For a program, it stays the one line that can be searched."""
    # A path stays on its line, from where it can be clicked or copied.
    if len(line) <= 80 or line.startswith(("Tables: ", "Report: ")) or not sys.stdout.isatty():
        return line
    return fill(line, 80, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _cell_verdict(layout: Layout, job: JobName, study: "Study") -> "Verdict":
    """Ranks a cell on the spot, since only a whole study stores a ranking."""
    from objecttwin.formats.tables.files import read_table
    from objecttwin.jobs.records import read_record
    from objecttwin.stats.compute import ranking_statistics, study_statistics
    from objecttwin.stats.verdict import build_verdict
    from objecttwin.steps.circumstances import circumstances

    domain, generator = job.ids
    folder, cells = layout.cell(domain, generator), [(domain, generator)]
    instances = read_table("instances", folder)
    tables = {name: read_table(name, folder).to_pylist() for name in ("gaps", "whole_scenes")}
    tables |= study_statistics(instances, study.statistics, cells)
    tables |= ranking_statistics(instances, study.statistics, study.ranking, cells)
    facts = circumstances([read_record(layout.provenance(job))], bounds())
    baselines = {name: one.baseline for name, one in study.generators.items() if one.baseline}
    return build_verdict(tables.__getitem__, replace(facts, baselines=baselines))


def _frozen_text(layout: Layout) -> str:
    from objecttwin.jobs.records import PROVENANCE_VERSION

    path = layout.provenance(INVENTORY)
    record = read_json(path, PROVENANCE_VERSION)
    lines = []
    for domain, counts in record["counts"].items():
        folder = layout.inputs / domain
        lines += [
            f"{domain}: scenes {counts['scenes']}, instances frozen {counts['included']}, "
            f"left out {counts['left_out']}, crops rejected by the filter {counts['filtered']}",
            f"  Crops:           {folder}/SCENE/INSTANCE.png",
            f"  Contact sheets:  {folder}/contact_sheet_SCENE.jpg",
            f"  Instances sheet: {folder / record['sheets'][domain]['name']}",
        ]
    return "\n".join(
        [
            *lines,
            *remarks(record, path),
            "A generator's `from_inputs: true` links the meshes that you make to these crops.",
            f"Manifest: {layout.inputs / 'manifest.csv'}",
        ]
    )
