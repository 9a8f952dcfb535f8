"""The sensitivity tables: each variant's statistics, beside the primary run's."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from objecttwin.base.digests import json_digest
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import TABLES, job_name
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import read_table, write_table
from objecttwin.formats.tables.names import SENSITIVITY_TABLES
from objecttwin.formats.tables.origins import origins_in
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, Task
from objecttwin.stats.sensitivity import DomainComparison
from objecttwin.steps.reporting import verified_tables

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner


class Comparing(Task):
    scenes: dict[str, list[str]]  # by domain
    statistics: Dumped


def plan(planner: "Planner") -> Draft[Comparing]:
    used = planner.used_scenes()
    task = Comparing(scenes=used, statistics=planner.study.statistics.model_dump())
    rescored = [job_name("rescore", domain, scene) for domain in used for scene in used[domain]]
    # The tables first, so that requests to services are counted as for the study alone.
    return Draft(task, [TABLES, *rescored], Needs(mem_mb=800, mem_mb_per_job=0.5, minutes=20))


def run(job: Job[Comparing]) -> list[Path]:
    digests = verified_tables(job, "tables")
    inputs = {name: digests[f"tables/{name}.parquet"] for name in ("gaps", "paired")}
    for domain, scenes in job.task["scenes"].items():
        for name in (job_name("rescore", domain, scene) for scene in scenes):
            inputs[name] = json_digest(job.record_of(name)["variants"])
    settings = {"statistics": job.task["statistics"]}
    entry = job.cached(settings, inputs, lambda folder: _write(folder, job))
    entry.publish(job.layout.sensitivity)
    return [job.record({}, job.layout.tables_of(job.name))]


def _write(folder: Path, job: Job[Comparing]) -> None:
    primary = {name: read_table(name, job.layout.tables) for name in ("gaps", "paired")}
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for domain, scenes in job.task["scenes"].items():
        own = {
            name: table.filter(pc.field("domain") == domain).to_pylist()
            for name, table in primary.items()
        }
        comparison = DomainComparison(domain, own, Statistics(**job.task["statistics"]))
        comparison.add_other_anchor()
        outcomes = {
            scene: job.record_of(job_name("rescore", domain, scene))["variants"] for scene in scenes
        }
        for variant in sorted(set().union(*outcomes.values())):
            comparison.add(variant, {scene: outcomes[scene].get(variant) for scene in scenes})
        for name, rows in comparison.tables.items():
            tables[name] += rows
    origins = origins_in(read_table("instances", job.layout.tables))
    for name in SENSITIVITY_TABLES:
        write_table(name, tables[name], folder, origins=origins)
