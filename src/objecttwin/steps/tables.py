"""The study's tables: every cell's rows, and the comparisons between cells."""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired

import pyarrow as pa
import pyarrow.compute as pc

from objecttwin.base.digests import file_digest
from objecttwin.base.errors import InputError
from objecttwin.formats.job_names import INVENTORY, job_name
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.formats.summary import Summarized, write_summary
from objecttwin.formats.tables.files import read_table, write_table
from objecttwin.formats.tables.names import CELL_TABLES, SCORE_TABLES
from objecttwin.formats.tables.origins import origins_in
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task
from objecttwin.stats.compute import ranking_statistics, study_statistics
from objecttwin.stats.printout import headline_rows
from objecttwin.stats.verdict import build_verdict
from objecttwin.steps.cell import NEEDS
from objecttwin.steps.circumstances import circumstances
from objecttwin.steps.reporting import verified_tables

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_HEADLINE = ("controls", "decomposition", "control_gates")


class Tables(Task, Summarized):
    cells: list[list[str]]  # each a domain and a generator
    ranking: NotRequired[dict[str, str]]  # what the study chooses, if anything
    bounds: NotRequired[list[str]]  # the controls that are optimistic, for the verdict


def plan(planner: "Planner") -> Draft[Tables]:
    if not planner.study.generators:
        raise InputError(
            f"{planner.file} has no `generators`. Add one, like `box: {{baseline: box}}`, "
            "or use `objecttwin freeze` to get the crops first."
        )
    planner.order_for(planner.cells)
    task = Tables(
        cells=[[*cell] for cell in planner.cells],
        excluded=planner.excluded_scenes(),
        statistics=planner.study.statistics.model_dump(),
        bounds=planner.bounds,
    )
    if chosen := planner.study.ranking.model_dump(exclude_none=True):
        task["ranking"] = chosen
    return Draft(task, [INVENTORY, *(job_name("cell", *cell) for cell in planner.cells)], NEEDS)


def run(job: Job[Tables]) -> list[Path]:
    layout = job.layout
    cells = [(domain, generator) for domain, generator in job.task["cells"]]
    records = {cell: job.record_of(job_name("cell", *cell)) for cell in cells}
    for generator in sorted({generator for _, generator in cells}):
        own = [records[cell] for cell in cells if cell[1] == generator]
        problems = [record["nothing_found"] for record in own if not record["is_empty"]]
        if problems and all(problems):
            raise InputError(f"generators.{generator}: {problems[0]}")
    inputs = verified_tables(job, *(job_name("cell", *cell) for cell in cells))
    settings = {"statistics": job.task["statistics"], "ranking": job.task.get("ranking", {})}
    entry = job.cached(settings, inputs, lambda folder: _write(folder, job, cells))
    entry.publish(layout.tables)
    inventory = job.record_of(INVENTORY)
    warnings = [line for record in records.values() for line in record.get("up_warnings", [])]
    warnings += [line for record in (*records.values(), inventory) for line in record["warnings"]]
    rows_of = cache(lambda name: read_table(name, layout.tables).to_pylist())
    facts = circumstances([*records.values()], job.task.get("bounds", ()))
    write_summary(
        layout.summary,
        rows_of("gaps"),
        job.task,
        list(dict.fromkeys(warnings)),  # each cell repeats its scenes' own
        frozen_sha256=inventory["frozen_sha256"],
        ranking=rows_of("ranking"),
        verdict=asdict(build_verdict(rows_of, facts)),
        **headline_rows(*map(rows_of, _HEADLINE)),
    )
    provenance = entry.provenance() | {"summary_sha256": file_digest(layout.summary)}
    return [job.record(provenance, layout.tables_of(job.name))]


def _write(folder: Path, job: Job[Tables], cells: list[tuple[str, str]]) -> None:
    # Every cell holds its domain's scan rows; keep one cell's.
    scan_holders = set(dict(cells).items())
    for name in CELL_TABLES:
        parts = []
        for cell in cells:
            part = read_table(name, job.layout.cell(*cell))
            drop_scan = name in SCORE_TABLES and cell not in scan_holders
            parts.append(part.filter(pc.field("generator") != SCAN) if drop_scan else part)
        write_table(name, pa.concat_tables(parts), folder)
    settings = Statistics(**job.task["statistics"])
    instances, asked = read_table("instances", folder), Ranking(**job.task.get("ranking", {}))
    tables, origins = study_statistics(instances, settings, cells), origins_in(instances)
    for name, rows in (tables | ranking_statistics(instances, settings, asked, cells)).items():
        write_table(name, rows, folder, origins=origins)
