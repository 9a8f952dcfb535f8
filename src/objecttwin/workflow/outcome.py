"""What a run ends by saying."""

from collections.abc import Collection
from pathlib import Path

from objecttwin.base.files import read_json
from objecttwin.formats.job_names import INVENTORY, REPORT, SENSITIVITY, JobName
from objecttwin.formats.layout import SUMMARY_FILE, Layout
from objecttwin.formats.summary import SUMMARY_VERSION, remarks

# Lines by which the workflow tells the `objecttwin` command that it is running the study, not just
# describing it, and which jobs' tables are current at its end.
STARTED, FINISHED = "objecttwin: started", "objecttwin: finished"


def failures(layout: Layout) -> list[str]:
    """Reads each failed job's message."""
    return [path.read_text(encoding="utf-8") for path in sorted(layout.failures.rglob("*.txt"))]


def outcome_text(layout: Layout, job: JobName, finished: Collection[str]) -> str:
    """Tells the results of the inventory, a cell or the study. `finished` are the current jobs."""
    if job == INVENTORY:
        return _frozen_text(layout)
    if job.step == "cell":
        return _gaps_text(layout.cell(*job.ids) / SUMMARY_FILE, layout.cell(*job.ids))
    lines = [_gaps_text(layout.summary, layout.tables)]
    if SENSITIVITY in finished:
        from objecttwin.stats.sensitivity_printout import verdict_text

        lines += ["", verdict_text(layout.sensitivity)]
    if REPORT in finished:
        lines.append(f"Report: {layout.report_page}")
    return "\n".join(lines)


def _gaps_text(path: Path, tables: Path) -> str:
    from objecttwin.controls.table import bounds
    from objecttwin.stats.printout import controls_text, gap_table_text

    summary = read_json(path, SUMMARY_VERSION)
    confidence = summary["statistics"]["confidence"]
    table = gap_table_text(summary["gaps"], confidence, summary.get("ranking", []))
    controls = controls_text(summary, confidence, bounds())
    return "\n".join([table, *controls, "", *remarks(summary, path), f"Tables: {tables}"])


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
