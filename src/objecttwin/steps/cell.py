"""One domain and generator's tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, NotRequired

import pyarrow as pa
import pyarrow.compute as pc

from objecttwin.assets.origins import flag_warnings
from objecttwin.assets.up_advice import UpTrial, advise
from objecttwin.base.digests import file_digest, json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import clear_partials
from objecttwin.base.names import Names, some_of
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import JobName, job_name
from objecttwin.formats.layout import SUMMARY_FILE
from objecttwin.formats.settings import Statistics
from objecttwin.formats.summary import Summarized, write_summary
from objecttwin.formats.tables.files import as_table, read_table, write_table
from objecttwin.formats.tables.names import MATCH_TABLES, SCORE_TABLES
from objecttwin.formats.tables.origins import Origins
from objecttwin.formats.tables.terms import ANCHOR, DEPTH_ORIGIN, FITTED, NO_COLOUR, SCAN, SENSOR
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Task
from objecttwin.meshes.kinds import unpack_hint
from objecttwin.stats.compute import cell_statistics, study_statistics
from objecttwin.stats.printout import headline_rows
from objecttwin.steps.matched import no_scene_found, scene_warnings

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_GATHERED = (*SCORE_TABLES, *MATCH_TABLES, "control_evidence", "deformations", "contacts")


NEEDS = Needs(mem_mb=600, mem_mb_per_job=0.15, minutes=10)


class Cell(Task, Summarized):
    domain: str
    generator: str
    scenes: list[str]
    may_be_empty: bool
    controls: NotRequired[list[str]]
    is_matched: NotRequired[bool]  # the generator writes whole scenes
    contacts: NotRequired[bool]


def plan(planner: "Planner", domain: str, generator: str) -> Draft[Cell]:
    if (domain, generator) not in planner.cells:
        cells, typed = Names(map("/".join, planner.cells)), f"{domain}/{generator}"
        raise InputError(f"{planner.file} has no cell {typed!r}. {cells.hint(typed)}")
    scenes, assets = planner.scenes(domain), planner.assets(generator)
    requests = planner.study.generators[generator].scene and planner.scene_requests(generator)
    found = requests.files if requests else assets
    task = Cell(
        domain=domain,
        generator=generator,
        scenes=scenes.used,
        excluded={domain: scenes.excluded},
        statistics=planner.study.statistics.model_dump(),
        # A generator may have skipped one domain, but not all.
        may_be_empty=bool(len(planner.study.domains) > 1 and found and found.has_any),
        planned_from=planner.sheets([domain], generator),
    )
    if controls := planner.cells[domain, generator]:
        task["controls"] = controls
    if requests:
        task["is_matched"] = True
    if planner.study.scoring.has_contacts(controls):
        task["contacts"] = True
    return Draft(task, [*_scoring_jobs(task)], NEEDS)


def _scoring_jobs(task: Cell) -> Iterator[JobName]:
    domain, generator = task["domain"], task["generator"]
    for scene in task["scenes"]:
        yield from (job_name("score", domain, scene, by) for by in (SCAN, generator))
        if task.get("is_matched"):
            yield job_name("match", domain, scene, generator)
        for control in task.get("controls", ()):
            yield job_name("control", control, domain, scene, generator)
        if task.get("contacts"):
            yield job_name("contacts", domain, scene, generator)


def run(job: Job[Cell]) -> list[Path]:
    task = job.task
    cell = task["domain"], task["generator"]
    inputs, sought, flagged, trials, doubts = {}, None, [], [], []
    tilts: dict[str, str] = {}
    baseline, scene_facts = None, {}
    for name in _scoring_jobs(task):
        record = job.record_of(name)
        inputs[str(name)] = json_digest(record["rows"])
        flagged += [
            (flag, record["task"]["scene"], one) for one, flag in record.get("flags", {}).items()
        ]
        doubts += [f"{'/'.join(cell)}: {doubt}" for doubt in record.get("doubts", [])]
        if tilt := record.get("tilt"):
            tilts[record["task"]["scene"]] = tilt
        else:  # in a tilted world, another up for the assets would only offset that
            trials += record.get("up_trials", [])
        if facts := record.get("scene_facts"):  # a score job's
            scene_facts[record["task"]["scene"]] = facts
            baseline = baseline or record["task"].get("settings", {}).get("baseline")
        if record.get("assets") and record["lineage"]:
            sought = sought or record["assets"]
    origins = {
        (task["domain"], scene): scene_facts.get(scene, {}).get(DEPTH_ORIGIN, SENSOR)
        for scene in task["scenes"]
    }
    asked = {"cell": cell, "statistics": task["statistics"], DEPTH_ORIGIN: [*origins.values()]}
    entry = job.cached(asked, inputs, lambda folder: _write(folder, job, origins))
    instances = read_table("instances", entry.folder)
    rows, fitted = (
        instances.filter(pc.field("endpoint") == endpoint)
        .select(["scene", "instance", "status", "note", "debris"])
        .to_pylist()
        for endpoint in (ANCHOR, FITTED)
    )
    nothing_found = None
    whole = read_table("whole_scenes", entry.folder).to_pylist() if task.get("is_matched") else []
    if sought and all(row["status"] == "missing" for row in rows):
        nothing_found = _nothing_found(sought)
    elif whole and all(row["status"] == "missing" for row in whole):
        first = job_name("match", task["domain"], task["scenes"][0], task["generator"])
        nothing_found = no_scene_found(job.record_of(first)["task"])
    if nothing_found and not task["may_be_empty"]:
        raise InputError(nothing_found)
    folder = job.layout.cell(*cell)
    clear_partials(folder)
    entry.publish(folder)
    up_warnings = list(_up_warnings(*cell, tilts, trials))
    warnings = [*up_warnings, *doubts, *_warnings(*cell, rows, nothing_found is not None)]
    warnings += [
        f"{'/'.join(cell)}: {row['scene']}/{row['instance']} was not fitted, and keeps its "
        f"anchor's scores: {row['note']}"
        for row in fitted
        if row["status"] == "failed"
    ]
    warnings += scene_warnings("/".join(cell), whole)
    warnings += flag_warnings("/".join(cell), flagged)
    gaps = read_table("gaps", folder).to_pylist()
    write_summary(folder / SUMMARY_FILE, gaps, task, warnings, **_headline(folder, task))
    provenance = entry.provenance() | {
        "summary_sha256": file_digest(folder / SUMMARY_FILE),
        "nothing_found": nothing_found,
        "is_empty": not rows,
        "warnings": warnings,
        "up_warnings": up_warnings,
        "baseline": baseline,
        "scene_facts": scene_facts,
    }
    return [job.record(provenance, job.layout.tables_of(job.name)), *job.sheets.values()]


def _write(folder: Path, job: Job[Cell], origins: Origins) -> None:
    parts = [
        {table: as_table(table, record["rows"].get(table, [])) for table in _GATHERED}
        for record in map(job.record_of, _scoring_jobs(job.task))
    ]
    tables = {table: pa.concat_tables(part[table] for part in parts) for table in _GATHERED}
    tables["control_gates"] = _gates(tables["control_evidence"])
    cell = job.task["domain"], job.task["generator"]
    statistics = cell_statistics(tables["instances"], Statistics(**job.task["statistics"]), [cell])
    for name, rows in (tables | statistics).items():
        write_table(name, rows, folder, origins=origins)


def _headline(folder: Path, task: Cell) -> dict[str, Any]:
    """Gives the controls' rows for the summary, since a cell alone has no `controls` table."""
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
    ) + unpack_hint(Path(sought["example"]))


def _up_warnings(
    domain: str, generator: str, tilts: Mapping[str, str], trials: list[UpTrial]
) -> Iterator[str]:
    if advice := advise(trials):
        fix = f" Set the generator's `up: {advice.up}`." if advice.up else ""
        yield f"{domain}/{generator}: {advice.text}{fix}"
    yield from (f"{domain}/{scene}: {tilt}" for scene, tilt in tilts.items())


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
    if faulty := [row for row in rows if NO_COLOUR in (row["note"] or "")]:
        yield (
            f"{cell}: the colours of {len(faulty)} of the assets cannot be read, so their colour "
            f"measures are null. The first is {faulty[0]['note']}"
        )
    if kept := sum(not (row["debris"] or "removed").startswith("removed") for row in rows):
        yield (
            f"{cell}: floaters or a floor slab stretch {kept} of the assets. See the `debris` "
            "column, and the generator's key `remove_debris`."
        )
