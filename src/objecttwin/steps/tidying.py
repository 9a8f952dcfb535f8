"""Keeping a results folder to the present study, before a run and after it.

Only files that a job's record or journal names are touched. One is deleted only if it is as the job
wrote it, and cost nothing; what was edited or paid for is first copied to `outdated/kept/`.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none
from objecttwin.base.names import counted
from objecttwin.controls.interface import control_named
from objecttwin.formats.job_names import REPORT, SENSITIVITY, TABLING_STEPS, JobName
from objecttwin.formats.outdated import (
    drop_replaced,
    keep_edits,
    remove_emptied,
    remove_empty,
    set_aside,
)
from objecttwin.jobs.journal import Journal, is_inside
from objecttwin.jobs.records import PROVENANCE_VERSION
from objecttwin.steps.old_twins import set_aside_twins
from objecttwin.steps.planner import Planner

# Each file, with every digest that a job has given it.
_Written = dict[Path, set[str | None]]
# The steps that write files: of one scene, and of many.
_OF_SCENES = ("freeze", "room", "complete", "generate", "match")
_GATHERING = (*TABLING_STEPS, "pictures", "report")


class Tidier:
    def __init__(self, planner: Planner) -> None:
        self._planner, self._layout = planner, planner.layout
        self._aside = Journal(self._layout, "outdated")
        self._current: dict[JobName, bool] = {}
        self._kept: set[Path] = set()

    def withdraw(self, job: JobName) -> None:
        """Takes the receipt of a job that will run, and sets aside its tables if they are stale."""
        layout = self._layout
        layout.receipt(job).unlink(missing_ok=True)
        writes_files = job.step in (*_OF_SCENES, *_GATHERING)
        recorded = _recorded_files(self._record(job), layout.root) if writes_files else {}
        written = self._written(job, recorded) if writes_files else {}
        # Not a frozen scene's many arrays and images, nor the sheets, which are never overwritten.
        passed = layout.frozen(*job.ids) if job.step == "freeze" else layout.inputs
        self._keep_edits({one: written[one] for one in written if one.parent.parent != passed})
        if written:  # the job's next record may not name them all
            Journal(layout, job).note(recorded)
        if not self._planner.is_done(job):
            self._set_aside(job, layout.tables_of(job))
            if job == SENSITIVITY:  # which this run may not make again
                self._set_aside(job, [layout.provenance(job)])
            if job == REPORT:  # its figures and tables are as easily misread
                self._set_aside(job, written.keys() & layout.paper_files())

    def finish(self, finished: Collection[JobName]) -> list[str]:
        """Clears what is not of the present study, and gives what to tell the user of that.

        `finished` are the jobs that the run has done, or found done.
        """
        layout = self._layout
        told: list[str] = []
        self._current |= dict.fromkeys(finished, True)
        if not self._planner.is_bench:
            # All are judged before any record is set aside.
            for job, is_current in [(one, self._is_current(one)) for one in self._known_jobs()]:
                if job in finished or not is_current:
                    self._clear(job, job in finished)
            told += set_aside_twins(layout, self._has_scene)
        for job in finished:
            Journal(layout, job).file.unlink(missing_ok=True)
        if REPORT in finished:  # so whatever has not been made again is no longer wanted
            for path in self._aside.read():
                (layout.outdated / path.relative_to(layout.root)).unlink(missing_ok=True)
            self._aside.file.unlink(missing_ok=True)
        drop_replaced(layout)
        remove_empty(layout.journals)
        files = counted(len(self._kept), "edited or paid file")
        return told + [f"Kept {files} in outdated/kept/."] * bool(self._kept)

    def _clear(self, job: JobName, is_finished: bool) -> None:
        """Removes what a finished job no longer writes, or all that an outdated job wrote."""
        layout, journal = self._layout, Journal(self._layout, job)
        if is_finished and not journal.file.exists():
            return
        record = self._record(job)
        recorded = _recorded_files(record, layout.root)
        written = self._written(job, recorded)
        for folder in {path.parent for path in written}:
            for partial in folder.glob(".*.partial"):
                partial.unlink()
        gone = {
            path: digests
            for path, digests in written.items()
            if not (is_finished and path in recorded) and path.is_file() and not self._is_read(path)
        }
        # Users work among the crops, so what they changed there stays where it is.
        ours = {one: gone[one] for one in gone if not one.is_relative_to(layout.inputs)}
        ours |= {one: gone[one] for one in gone if digest_if_readable(one) in gone[one]}
        self._keep_edits({path: set() for path in ours} if _is_precious(record) else ours)
        if job.step in _GATHERING and not is_finished:
            self._set_aside(job, [*ours, layout.provenance(job)])
        if job.step == "freeze" and not is_finished:
            ours[layout.overlay(*job.ids)] = set()
        for path in ours:
            path.unlink(missing_ok=True)
        journal.file.unlink(missing_ok=True)
        remove_emptied(layout, [*written, *ours])

    def _keep_edits(self, written: _Written) -> None:
        self._kept |= keep_edits(self._layout, written)

    def _set_aside(self, job: JobName, files: Iterable[Path]) -> None:
        for file in filter(Path.is_file, files):
            if job != SENSITIVITY:  # whose tables stay until it is asked for again
                self._aside.note({file: None})
            set_aside(self._layout, [file])

    def _written(self, job: JobName, recorded: dict[Path, str]) -> _Written:
        written = Journal(self._layout, job).read()
        for path, sha256 in recorded.items():
            written[path].add(sha256)
        return written

    def _is_current(self, job: JobName) -> bool:
        """Whether a job is of the study and, if it gathers, came after the jobs as they are now."""
        if job not in self._current:
            after = self._record(job).get("after", {}) if job.step not in _OF_SCENES else {}
            self._current[job] = self._is_in_study(job) and all(
                self._is_current(one) and self._record(one).get("identity") == after[one]
                for one in map(JobName, after)
            )
        return self._current[job]

    def _is_in_study(self, job: JobName) -> bool:
        study, ids = self._planner.study, job.ids[job.step == "control" :]
        served = {name for name, one in study.generators.items() if one.service}
        match job.step:
            case "cell":
                return ids in self._planner.cells
            case "generate" if ids[2] not in served:
                return False
            case "match" if not (ids[2] in study.generators and study.generators[ids[2]].scene):
                return False
            case "room" if not self._has_rooms(ids[0]):
                return False
            case "complete" if not (served and study.completion.changes_crops):
                return False
        return len(ids) < 2 or self._has_scene(*ids[:2])

    def _has_rooms(self, domain: str) -> bool:
        own = [names for cell, names in self._planner.cells.items() if cell[0] == domain]
        return any(map(self._planner.study.scoring.has_contacts, own)) or any(
            control_named(name).sees_scene for names in own for name in names
        )

    def _has_scene(self, domain: str, scene: str) -> bool:
        """Whether the study has a scene. One whose capture is not at hand is taken to be there."""
        scenes = self._scenes.get(domain, ())
        return scenes is None or scene in scenes

    @cached_property
    def _scenes(self) -> dict[str, set[str] | None]:
        scenes: dict[str, set[str] | None] = dict.fromkeys(self._planner.study.domains)
        for domain in scenes:
            with suppress(InputError):
                scenes[domain] = set(self._planner.scenes(domain).used)
        return scenes

    def _is_read(self, path: Path) -> bool:
        """Whether the study takes a file as an input, as it may a frozen scene or an asset."""
        return not self._inputs.isdisjoint([path := path.resolve(), *path.parents])

    @cached_property
    def _inputs(self) -> set[Path]:
        """The files and folders that the study names, but for those that hold all the results."""
        planner, root = self._planner, self._layout.root.resolve()
        named = [one for domain in planner.study.domains.values() for _, one in domain]
        for generator in planner.study.generators:
            for domain, scenes in self._scenes.items():
                for scene in scenes or ():
                    with suppress(InputError):
                        listing = planner.listing(domain, scene, generator)
                        if planner.study.generators[generator].scene:
                            listing = planner.scene_requests(generator).listing(domain, scene)
                        if listing:
                            named += (Path(listing["base"], one) for one in listing["files"])
        found = {one.resolve() for one in named if isinstance(one, Path)}
        return found - {root, *root.parents}

    def _known_jobs(self) -> Iterator[JobName]:
        """Lists the jobs that write files, and have a record or a journal."""
        names = {
            str(file.relative_to(top).with_suffix(""))
            for top, suffix in ((self._layout.records, "json"), (self._layout.journals, "txt"))
            for step in (*_OF_SCENES, *_GATHERING)
            for file in (*top.glob(f"{step}.{suffix}"), *top.glob(f"{step}/**/[!.]*.{suffix}"))
        }
        return map(JobName, sorted(names))

    def _record(self, job: JobName) -> dict[str, Any]:
        return read_json_or_none(self._layout.provenance(job), PROVENANCE_VERSION) or {}


def _recorded_files(record: dict[str, Any], root: Path) -> dict[Path, str]:
    """Lists what a job published, and the sheets that it offered for editing."""
    files = dict(record.get("published", {}))
    for domain, sheet in record.get("sheets", {}).items():
        files[f"inputs/{domain}/{sheet['name']}"] = sheet["sha256"]
    return {root / name: files[name] for name in files if is_inside(name)}


def _is_precious(record: dict[str, Any]) -> bool:
    """Whether a job's files were paid for, or are a frozen scene whose capture is elsewhere."""
    is_paid = any(made["purchase"] for made in record.get("made", {}).values())
    return is_paid or record.get("raw_checked") is False
