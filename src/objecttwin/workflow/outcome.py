"""What a run ends by saying."""

from itertools import pairwise
from pathlib import Path

from objecttwin.base.files import read_json, read_json_or_none
from objecttwin.formats.layout import SUMMARY_FILE, Layout
from objecttwin.formats.summary import SUMMARY_VERSION, remarks
from objecttwin.jobs.plans import FORMAT_VERSION


def ended_well(layout: Layout) -> Path:
    """Tells the `objecttwin` command that Snakemake ran the study, and did not just describe it."""
    return layout.work / "ended_well"


def is_done(layout: Layout, job: str) -> bool:
    """False after `--until`, say, has left work to do."""
    plan, receipt = (
        read_json_or_none(path, FORMAT_VERSION) or {}
        for path in (layout.plan(job), layout.receipt(job))
    )
    return "token" in plan and plan["token"] == receipt.get("token")


def failures(layout: Layout) -> list[str]:
    """Each failed job's message."""
    return [path.read_text(encoding="utf-8") for path in sorted(layout.failures.rglob("*.txt"))]


def outcome_text(layout: Layout, job: str) -> str:
    """For a finished `tables`, `cell` or `inventory` job."""
    step, *ids = job.split("/")
    if step == "inventory":
        return _frozen_text(layout)
    if step == "cell":
        return _gaps_text(layout.cell(*ids) / SUMMARY_FILE, layout.cell(*ids))
    lines = [_gaps_text(layout.summary, layout.tables)]
    if _are_current(layout, "tables", "sensitivity"):
        from objecttwin.stats.sensitivity_printout import verdict_text

        lines += ["", verdict_text(layout.sensitivity)]
    if _are_current(layout, "tables", "pictures", "report"):
        lines.append(f"Report: {layout.report_page}")
    return "\n".join(lines)


def _are_current(layout: Layout, *jobs: str) -> bool:
    """False for work on earlier tables, as after a run that asked for a table alone."""
    if not all(is_done(layout, job) for job in jobs):
        return False
    plans = {job: read_json(layout.plan(job), FORMAT_VERSION) for job in jobs}
    return all(plans[job]["after"][one] == plans[one]["token"] for one, job in pairwise(jobs))


def _gaps_text(path: Path, tables: Path) -> str:
    from objecttwin.controls.table import bounds
    from objecttwin.stats.controls_printout import controls_text
    from objecttwin.stats.printout import gap_table_text

    summary = read_json(path, SUMMARY_VERSION)
    table = gap_table_text(summary["gaps"], summary["statistics"]["confidence"])
    controls = controls_text(summary, summary["statistics"]["confidence"], bounds())
    return "\n".join([table, *controls, "", *remarks(summary, path), f"Tables: {tables}"])


def _frozen_text(layout: Layout) -> str:
    from objecttwin.jobs.records import PROVENANCE_VERSION

    path = layout.provenance("inventory")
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
