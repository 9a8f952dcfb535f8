"""The report's page, figures and tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.assets.scored import ScoredAsset
from objecttwin.base.digests import json_digest
from objecttwin.base.files import read_json, read_unaltered
from objecttwin.base.needs import Needs
from objecttwin.controls.table import bounds
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import PICTURES, SENSITIVITY, job_name
from objecttwin.formats.summary import SUMMARY_VERSION
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task
from objecttwin.report.results import Results
from objecttwin.report.template_files import template_digests
from objecttwin.steps.paper_inputs import recorded
from objecttwin.steps.reporting import remove_dropped, verified_tables

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


class Report(Task):
    generators: dict[str, str | None]  # each one's baseline, if it is one


def plan(planner: "Planner") -> Draft[Report]:
    task = Report(
        generators={name: one.baseline for name, one in planner.study.generators.items()},
        stamp=json_digest(template_digests()),
    )
    # Sensitivity is shown if it has been asked for, or was in an earlier run and still stands.
    is_shown = SENSITIVITY in planner.plans or (
        planner.layout.provenance(SENSITIVITY).exists() and planner.is_done(SENSITIVITY)
    )
    after = [PICTURES, SENSITIVITY] if is_shown else [PICTURES]
    return Draft(task, after, Needs(mem_mb=800, mem_mb_per_job=0.5, minutes=10))


def run(job: Job[Report]) -> list[Path]:
    layout, task = job.layout, job.task
    optional = job.plan.after.keys() & {SENSITIVITY}
    inputs = verified_tables(job, "inventory", "tables", *optional) | template_digests()
    scenes = {
        domain: {scene: _describe(job, domain, scene) for scene in used}
        for domain, used in job.record_of("inventory")["task"]["scenes"].items()
    }
    drawn = [job.record_of("pictures")[part] for part in ("pictures", "models")]
    inputs |= {"scenes": json_digest(scenes), "pictures": json_digest(drawn)}
    cells = (job_name("cell", *cell) for cell in job.record_of("tables")["task"]["cells"])
    up_warnings = [line for cell in cells for line in job.record_of(cell).get("up_warnings", [])]
    inputs["up_warnings"] = json_digest(up_warnings)
    settings, figure = recorded(job), job.record_of("pictures")["figure"]
    inputs |= {"recorded": json_digest(settings), "figure": json_digest(figure)}
    baselines = {name: kind for name, kind in task["generators"].items() if kind}

    def write(folder: Path) -> None:
        from objecttwin.report.page import write_report
        from objecttwin.report.paper.figure import Shown
        from objecttwin.report.paper.files import write_paper

        summary = read_json(layout.summary, SUMMARY_VERSION)
        results = Results(
            layout.tables,
            summary,
            baselines,
            bounds(),
            scenes,
            layout.sensitivity if optional else None,
            list(dict.fromkeys(up_warnings)),
        )
        shown = [
            Shown(
                tuple(place),
                rule,
                {
                    k: read_unaltered(layout.root / name, digest, "Run again.")
                    for k, (name, digest) in tiles.items()
                },
            )
            for place, rule, tiles in figure
        ]
        main_table = write_paper(folder / "paper", results, settings, shown)
        pictures, models = ({tuple(one[:4]): one[4] for one in own} for own in drawn)
        write_report(folder, results, pictures, models, main_table)

    entry = job.cached({"baselines": baselines, "bounds": bounds()}, inputs, write)
    entry.publish(layout.report)
    published = [layout.report / name for name in entry.outputs]
    remove_dropped(job, published)
    # Snakemake watches the page itself, and touches it once the job has ended.
    return [job.record({}, published), *(one for one in published if one != layout.report_page)]


def _describe(job: Job[Report], domain: str, scene: str) -> dict[str, Any]:
    index = SceneIndex(job.layout.frozen(domain, scene))
    return index.facts | {
        "crops": {name: _crop_text(one["crop"]) for name, one in index.instances.items()},
        "extents_m": {
            name: one["anchor"]["scan"]["extent"] for name, one in index.instances.items()
        },
        "assets": {
            generator: _asset_names(job.record_of(job_name("score", domain, scene, generator)))
            for generator in job.task["generators"]
        },
    }


def _crop_text(crop: Mapping[str, Any]) -> str:
    verdict = "accepted" if crop["accepted"] else "rejected"
    outline = f", outlined by its {crop['cut_by']}" if "cut_by" in crop else ""
    return (
        f"frame {crop['frame']}, {crop['size_px']} px across, {crop['hidden_share']:.0%} hidden, "
        f"{crop['cut_share']:.0%} cut{outline}; {verdict} by the filter"
    )


def _asset_names(scored: Mapping[str, Any]) -> dict[str, str]:
    """Names the assets with no absolute path, since a report is passed around and moved."""
    base = scored["task"].get("listing", {}).get("base")
    return {
        instance: str(path.relative_to(base)) if base and path.is_relative_to(base) else path.name
        for instance in scored["lineage"]
        if isinstance(path := ScoredAsset.of(scored, instance).source, Path)
    }
