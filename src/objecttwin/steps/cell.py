"""One domain and generator's tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from objecttwin.assets.origins import flag_warnings
from objecttwin.base.digests import file_digest, json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import clear_partials
from objecttwin.base.names import some_of
from objecttwin.formats.layout import SUMMARY_FILE, job_name
from objecttwin.formats.settings import Statistics
from objecttwin.formats.summary import write_summary
from objecttwin.formats.tables.files import as_table, read_table, write_table
from objecttwin.formats.tables.names import SCORE_TABLES
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.job import Job
from objecttwin.stats.compute import cell_statistics, study_statistics
from objecttwin.stats.controls_printout import headline_rows

_GATHERED = (*SCORE_TABLES, "control_evidence")


def run(job: Job) -> list[Path]:
    task = job.task
    cell = task["domain"], task["generator"]
    inputs, sought, flagged = {}, None, []
    for name, record in _score_records(job):
        inputs[name] = json_digest(record["rows"])
        flagged += [
            (flag, record["task"]["scene"], one) for one, flag in record.get("flags", {}).items()
        ]
        if record.get("assets") and record["lineage"]:
            sought = sought or record["assets"]
    entry = job.cached(
        {"cell": cell, "statistics": task["statistics"]}, inputs, lambda folder: _write(folder, job)
    )
    anchored = read_table("instances", entry.folder).filter(pc.field("endpoint") == "anchor")
    rows = anchored.select(["scene", "instance", "status", "note", "debris"]).to_pylist()
    nothing_found = None
    if sought and all(row["status"] == "missing" for row in rows):
        nothing_found = _nothing_found(sought)
        if not task["may_be_empty"]:
            raise InputError(nothing_found)
    folder = job.layout.cell(*cell)
    clear_partials(folder)
    entry.publish(folder)
    warnings = list(_warnings(*cell, rows, nothing_found is not None))
    warnings += flag_warnings("/".join(cell), flagged)
    gaps = read_table("gaps", folder).to_pylist()
    write_summary(folder / SUMMARY_FILE, gaps, task, warnings, **_headline(folder, task))
    provenance = entry.provenance() | {
        "summary_sha256": file_digest(folder / SUMMARY_FILE),
        "nothing_found": nothing_found,
        "is_empty": not rows,
        "warnings": warnings,
    }
    return [job.record(provenance, job.layout.tables_of(job.name)), *job.sheets.values()]


def _score_records(job: Job) -> Iterator[tuple[str, dict[str, Any]]]:
    for scene in job.task["scenes"]:
        for generator in (SCAN, job.task["generator"]):
            name = job_name("score", job.task["domain"], scene, generator)
            yield name, job.record_of(name)
        for control in job.task.get("controls", ()):
            name = job_name("control", control, job.task["domain"], scene, job.task["generator"])
            yield name, job.record_of(name)


def _write(folder: Path, job: Job) -> None:
    parts = [
        {table: as_table(table, record["rows"].get(table, [])) for table in _GATHERED}
        for _, record in _score_records(job)
    ]
    tables = {table: pa.concat_tables(part[table] for part in parts) for table in _GATHERED}
    tables["control_gates"] = _gates(tables["control_evidence"])
    cell = job.task["domain"], job.task["generator"]
    statistics = cell_statistics(tables["instances"], Statistics(**job.task["statistics"]), [cell])
    for name, rows in (tables | statistics).items():
        write_table(name, rows, folder)


def _headline(folder: Path, task: Mapping[str, Any]) -> dict[str, Any]:
    """So that a run of one cell can show its controls: `controls` is a table of the whole study."""
    changes = []
    if task.get("controls"):
        settings = Statistics(**task["statistics"])
        changes = study_statistics(read_table("instances", folder), settings)["controls"]
    own = (read_table(name, folder).to_pylist() for name in ("decomposition", "control_gates"))
    return headline_rows(changes, *own)


def _gates(evidence: pa.Table) -> list[dict[str, Any]]:
    key, verdicts = ("domain", "generator", "endpoint"), defaultdict(list)
    for row in evidence.select([*key, "verdict"]).drop_null().to_pylist():
        verdicts[tuple(row[part] for part in key)].append(row["verdict"] == "PASS")
    return [
        dict(zip(key, endpoint, strict=True))
        | {"n_instances": len(passed), "n_pass": sum(passed), "pass_rate": fmean(passed)}
        for endpoint, passed in verdicts.items()
    ]


def _nothing_found(sought: Mapping[str, Any]) -> str:
    if sought["example"] is None:
        return f"{sought['source']} names no existing file for any instance. Check its paths."
    return (
        f"the pattern {sought['source']!r} matches no instance. It looked for paths such as "
        f"{sought['example']}. Correct the generator's `assets`."
    )


def _warnings(
    domain: str, generator: str, rows: list[dict[str, Any]], found_nothing: bool
) -> Iterator[str]:
    cell = f"{domain}/{generator}"
    if not rows:
        yield f"{cell}: the domain has no included instance."
    if found_nothing:
        yield f"{cell}: no instance has an asset."
    for row in rows:
        if row["status"] == "invalid":
            yield f"{cell}: invalid asset for {row['scene']}/{row['instance']}: {row['note']}"
    absent = [row["note"] for row in rows if row["status"] == "missing"]
    if named := [note.removeprefix("no file ") for note in absent if note.startswith("no file ")]:
        yield f"{cell}: these files of the sheet do not exist, and score 0: {some_of(named)}."
    if kept := sum(not (row["debris"] or "removed").startswith("removed") for row in rows):
        yield (
            f"{cell}: floaters or a floor slab stretch {kept} of the assets. See the `debris` "
            "column, and the generator's key `remove_debris`."
        )
