"""The scene benchmark's files for each sample, then its tables, summary and page."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.base.digests import json_digest, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.files import write_json, write_text
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import BENCH_SUMMARY_FILE
from objecttwin.formats.outdated import remove_emptied, set_aside
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft
from objecttwin.report.template_files import template_digests
from objecttwin.scene_bench.aggregate import summarize, write_tables
from objecttwin.scene_bench.page import page
from objecttwin.scene_bench.pairs import shares
from objecttwin.scene_bench.printout import SUMMARY_VERSION, missing_lines
from objecttwin.scene_bench.request import Resolved

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_OWN_FILES = ("run_config.json", "pipeline.log", "reports/final_report.json", "renders/*.png")


class Summarizing(Resolved):
    blender_version: str | None
    templates: str  # their digest


def plan(planner: "Planner") -> Draft[Summarizing]:
    asked = planner.request
    task: Summarizing = {
        **asked,
        "blender_version": asked["blender"]["version"] if asked["blender"] else None,
        "templates": json_digest(template_digests()),
        "stamp": stamp(asked["planned_from"].values(), planner.layout.root),
    }
    steps = ["bench_geometry", "bench_images"] if asked["renderer"] else ["bench_geometry"]
    after = [job_name(step, share) for step in steps for share in shares(asked)]
    return Draft(task, after, Needs(mem_mb=1000, minutes=10))


def run(job: Job[Summarizing]) -> list[Path]:
    task, layout = job.task, job.layout
    results, renders = _gathered(job)
    missing = [one for one in results if one["status"] != "scored"]
    head = {
        "format_version": SUMMARY_VERSION,
        "objecttwin": version("objecttwin"),
        "complete": not (missing or task["allow_partial"]),
    }
    config = head | {key: task[key] for key in ("metrics", "renderer", "blender_version")}
    config |= {"settings": task["scene_settings"], "allow_partial": task["allow_partial"]}
    written = [file for one in results for file in _write_sample(job, one, head, config)]
    # What an earlier run wrote for other models, samples or settings.
    found = {one for name in _OWN_FILES for one in layout.bench_samples.glob(f"*/*/{name}")}
    set_aside(layout, others := found - {*written, *renders})
    remove_emptied(layout, others)
    if missing and (not task["allow_partial"] or len(missing) == len(results)):
        fix = "" if task["allow_partial"] else " To aggregate the rest, add --allow_partial."
        count = f"{len(missing)} of {len(results)} rows are missing, so there is no aggregate."
        raise InputError("\n".join([count + fix, *missing_lines(missing)]))

    summary = config | summarize(results, task)
    write_tables(layout.root, results, summary)
    write_text(layout.report_page, page(summary, results, layout))
    write_json(layout.root / BENCH_SUMMARY_FILE, summary, indent=1)
    # Snakemake watches the job's own outputs, and touches them after it.
    return [job.record({}, [*written, *layout.tables_of(job.name)]), *written]


def _gathered(job: Job[Summarizing]) -> tuple[list[dict[str, Any]], list[Path]]:
    """Gives one result a model and sample, with the metrics asked for; and the renders' files."""
    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    renders = []
    for name in sorted(job.plan.after):  # geometry, then images
        record = job.record_of(name)
        renders += [job.layout.root / file for file in record["published"]]
        for one in record["results"]:
            before = pairs.get(key := (one["model"], one["sample_id"]), {})
            metrics = before.get("metrics", {}) | one.get("metrics", {})
            asked = {name: metrics[name] for name in job.task["metrics"] if name in metrics}
            is_scored = one["status"] == "scored"
            pairs[key] = before | one | {"metrics": asked} if is_scored else one
    return [pairs[key] for key in sorted(pairs)], renders


def _write_sample(
    job: Job[Summarizing], result: dict[str, Any], head: dict[str, Any], config: dict[str, Any]
) -> list[Path]:
    folder = job.layout.bench_sample(result["model"], result["sample_id"])
    files = config_file, log, report = [folder / name for name in _OWN_FILES[:3]]
    given = {key: result.get(key) for key in ("model", "sample_id", "inputs")}
    write_json(config_file, config | given, indent=1)
    write_text(log, "".join(f"{line}\n" for line in _account(result, config)))
    write_json(report, head | {key: result[key] for key in result.keys() - {"inputs"}}, indent=1)
    return files


def _account(result: dict[str, Any], config: dict[str, Any]) -> Iterator[str]:
    yield f"{result['model']}/{result['sample_id']}: {result['status']}"
    if not config["complete"]:
        yield "the run is incomplete"
    if "reason" in result:
        yield result["reason"]
        return
    yield from (f"read {name} {sha256}" for name, sha256 in result["inputs"].items() if sha256)
    yield f"objects: {len(result['truth'])} true, {len(result['prediction'])} predicted"
    yield f"times_s: {result['times_s']}"
    yield f"alignment ({config['settings']['alignment']}): {result['truth_from_prediction']}"
    yield f"renderer: {config['renderer'] or 'none'}"
    yield from (f"{name}: {value}" for name, value in result["metrics"].items())
