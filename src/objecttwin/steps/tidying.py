"""Keeping a results folder to the present study, before a run and after it.

A file is deleted only if it is as a job wrote it, and cost nothing. What was edited or paid for
goes to `outdated/kept/`, and a user's own files stay where they are.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from objecttwin.assets.sources import base_of
from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none
from objecttwin.base.names import counted, from_file_name
from objecttwin.formats.frozen.files import STUDY_FILE
from objecttwin.formats.job_names import REPORT, SENSITIVITY, JobName
from objecttwin.formats.layout import SUMMARY_FILE
from objecttwin.formats.outdated import drop_replaced, keep, remove_empty, set_aside
from objecttwin.jobs.records import PROVENANCE_VERSION, record_files
from objecttwin.jobs.store import Store
from objecttwin.steps.old_twins import set_aside_twins
from objecttwin.steps.planner import Planner

# The folders that jobs fill, and the steps whose store entries hold such files.
_STEPS_BEHIND = {
    "frozen": ("freeze",),
    "inputs": ("freeze", "inventory"),
    "completed": ("complete",),
    "assets": ("generate",),
    "cells": ("cell",),
    "tables": ("inventory", "tables"),
    "sensitivity": ("sensitivity",),
    "report": ("pictures", "report"),
    "check": (),
    "scans": (),
}
# These have fixed names, so any other file in them is a user's, such as a copy of a table.
_FIXED = ("tables", "sensitivity")
# Written outside the store, and so known by name.
_DERIVED = (f"frozen/*/*/{STUDY_FILE}", SUMMARY_FILE, "contact_sheet_*.jpg", "check/*/*.png")
_OF_SCENES = ("freeze", "complete", "generate")
_GATHERING = ("inventory", "cell", "tables", "sensitivity", "pictures", "report")


class Tidier:
    """`lines` is what to tell the user."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self._layout = planner, planner.layout
        self._stored = cache(Store(planner.store).outputs_of)
        self._current: dict[JobName, bool] = {}
        self._kept: list[Path] = []
        self._told: list[str] = []

    @property
    def lines(self) -> list[str]:
        files = counted(len(self._kept), "edited or paid file")
        return self._told + [f"Kept {files} in outdated/kept/."] * bool(self._kept)

    def withdraw(self, job: JobName) -> None:
        """Takes the receipt of a job that will run, and sets aside its tables if they are stale."""
        layout = self._layout
        layout.receipt(job).unlink(missing_ok=True)
        if job.step in (*_OF_SCENES, *_GATHERING):
            self._keep_edits(job)
        if not self._planner.is_done(job):
            set_aside(layout, layout.tables_of(job))
            if job == SENSITIVITY:  # which this run may not make again
                set_aside(layout, [layout.provenance(job)])
            if job == REPORT:  # its figures and tables are as easily misread
                set_aside(layout, layout.paper_files())

    def finish(self, finished: Collection[JobName]) -> None:
        """Clears what is not of the present study. `finished` are the jobs that are current."""
        layout = self._layout
        drop_replaced(layout)
        if self._planner.is_bench:
            return
        records = {job: self._record(job) for job in self._recorded(*_OF_SCENES, *_GATHERING)}
        self._current |= dict.fromkeys(finished, True)
        live: set[Path] = set()
        dead: dict[Path, str | None] = {}  # each with its digest, or None if it must be kept
        for job, record in records.items():
            files = {layout.root / name: sha for name, sha in record.get("published", {}).items()}
            if job.step in _OF_SCENES and not self._is_in_study(job):
                dead |= {path: None if _is_precious(record) else files[path] for path in files}
            elif job.step in _OF_SCENES or self._is_current(job):
                live |= {*files, *_offered_sheets(layout.inputs, record)}
            else:
                self._keep_edits(job)
                set_aside(layout, [*files, layout.provenance(job)])
        for folder in _STEPS_BEHIND:
            self._sweep(folder, live, dead)
        if REPORT in finished:
            self._clear_outdated()
        self._told += set_aside_twins(layout, self._has_scene)

    def _sweep(self, folder: str, live: set[Path], dead: dict[Path, str | None]) -> None:
        top = self._layout.root / folder
        for path in [one for one in top.rglob("*") if one not in live and one.is_file()]:
            name = path.relative_to(self._layout.root)
            if path.match(".*.partial"):
                path.unlink()
            elif folder in _FIXED or self._is_read(path):
                continue
            elif folder in ("check", "scans"):
                if not self._has_scene(path.parent.name, from_file_name(path.stem)):
                    self._remove(path, name, "")
            elif path in dead and folder != "inputs":
                self._remove(path, name, dead[path])
            elif self._is_as_written(path, name, dead.get(path)):
                path.unlink()
        remove_empty(top)

    def _clear_outdated(self) -> None:
        """Deletes the tables that no job will replace, such as a dropped generator's."""
        outdated = self._layout.outdated
        for folder in ("cells", "report", "provenance/cell"):
            for path in filter(Path.is_file, [*(outdated / folder).rglob("*")]):
                name = path.relative_to(outdated)
                if name.parts[0] == "provenance" or self._is_as_written(path, name, None):
                    path.unlink()
        remove_empty(outdated)

    def _remove(self, path: Path, name: Path, sha256: str | None) -> None:
        if sha256 is None or not self._is_as_written(path, name, sha256):
            self._kept.append(keep(self._layout, path))
        path.unlink()

    def _keep_edits(self, job: JobName) -> None:
        """Copies what a user has changed of a job's files, which are about to be replaced."""
        record = self._layout.provenance(job)
        for name, sha256 in self._record(job).get("published", {}).items():
            path = self._layout.root / name
            is_newer = path.is_file() and path.stat().st_ctime_ns >= record.stat().st_mtime_ns
            if is_newer and not self._is_as_written(path, Path(name), sha256):
                self._kept.append(keep(self._layout, path))

    def _is_as_written(self, path: Path, name: Path, sha256: str | None) -> bool:
        """Whether a job wrote these bytes, by its record or, if it was killed first, the store."""
        if any(map(name.match, _DERIVED)):
            return True
        found, steps = digest_if_readable(path), _STEPS_BEHIND.get(name.parts[0], ())
        return found is not None and (
            found == sha256 or any(found in self._stored(one) for one in steps)
        )

    def _is_current(self, job: JobName) -> bool:
        """Whether a job is of the study, and came after the jobs as they are recorded now."""
        if job not in self._current:
            after = self._record(job).get("after", {})
            self._current[job] = self._is_in_study(job) and all(
                self._is_current(one) and self._record(one).get("identity") == after[one]
                for one in map(JobName, after)
            )
        return self._current[job]

    def _is_in_study(self, job: JobName) -> bool:
        study, ids = self._planner.study, job.ids[job.step == "control" :]
        if job.step == "cell":
            return ids in self._planner.cells
        if job.step == "generate" and not getattr(study.generators.get(ids[2]), "service", None):
            return False
        is_served = any(one.service for one in study.generators.values())
        if job.step == "complete" and not (study.completion.changes_crops and is_served):
            return False
        return len(ids) < 2 or self._has_scene(*ids[:2])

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
        return any(map(path.resolve().is_relative_to, self._inputs))

    @cached_property
    def _inputs(self) -> list[Path]:
        study, root = self._planner.study, self._layout.root.resolve()
        paths = [one for domain in study.domains.values() for _, one in domain]
        folder = self._planner.file.parent
        paths += [base_of(one, folder) for one in study.generators.values() if one.assets]
        found = (one.resolve() for one in paths if isinstance(one, Path))
        # Meshes may lie beside their crops, which are no input for that.
        crops = root / "inputs"
        return [
            one
            for one in found
            if root in one.parents and not (one.is_dir() and one.is_relative_to(crops))
        ]

    def _recorded(self, *steps: str) -> Iterator[JobName]:
        records = self._layout.records
        for step in steps:
            files = [*record_files(records / step), records / f"{step}.json"]
            for file in filter(Path.exists, files):
                yield JobName(file.relative_to(records).as_posix().removesuffix(".json"))

    def _record(self, job: JobName) -> dict[str, Any]:
        return read_json_or_none(self._layout.provenance(job), PROVENANCE_VERSION) or {}


def _is_precious(record: dict[str, Any]) -> bool:
    """Whether a job's files were paid for, or are a frozen scene whose capture is elsewhere."""
    is_paid = any(made["purchase"] for made in record.get("made", {}).values())
    return is_paid or record.get("raw_checked") is False


def _offered_sheets(inputs: Path, record: dict[str, Any]) -> Iterable[Path]:
    return (inputs / domain / one["name"] for domain, one in record.get("sheets", {}).items())
