"""What a step is given."""

import os
import platform
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic

from objecttwin.base.digests import digest_if_readable, file_digest
from objecttwin.base.files import read_json_or_none
from objecttwin.formats.job_names import ORDER
from objecttwin.formats.layout import Layout
from objecttwin.jobs.code import Code
from objecttwin.jobs.journal import Journal
from objecttwin.jobs.plans import AnyTask, Plan, Task, step_code
from objecttwin.jobs.records import (
    PROVENANCE_VERSION,
    identity_of,
    read_record,
    source,
    write_record,
)
from objecttwin.jobs.store import Entry, Recipe, Store


class Job(Generic[AnyTask]):
    """`batch` is the name of the batch that it runs in, which has the log."""

    def __init__(
        self, layout: Layout, plan: Plan[AnyTask], threads: int = 1, batch: str = ""
    ) -> None:
        self.layout, self.plan, self.threads = layout, plan, threads
        self.name, self.task = plan.name, plan.task
        self.log = layout.log(batch or plan.name).resolve()
        task: Task = plan.task
        self.store = Path(task["store"] or layout.store)
        # The users' sheets and lists that the planner read for this job. Watch them.
        self.sheets = {name: Path(path) for name, path in task.get("planned_from", {}).items()}
        self._code = step_code(plan.name, task)
        self.journal = Journal(layout, plan.name)
        self.entries: dict[str, Entry] = {}  # that it has used, by part

    def witness(self, path: Path, content: Path | None) -> None:
        """Notes in the journal a file that is being written, if users see it."""
        layout = self.layout
        hidden = any(map(path.is_relative_to, (self.store, layout.work, layout.records)))
        if path.is_relative_to(layout.root) and not hidden:
            self.journal.note({path: file_digest(content) if content else None})

    def is_cached(
        self,
        settings: Mapping[str, Any],
        inputs: Mapping[str, str | None],
        code: Code | None = None,
    ) -> bool:
        return Store(self.store).has(Recipe(self.name.step, code or self._code, settings, inputs))

    def cached(
        self,
        settings: Mapping[str, Any],
        inputs: Mapping[str, str | None],
        compute: Callable[[Path], None],
        part: str = "",
        code: Code | None = None,
        kind: str = "",
    ) -> Entry:
        """Gives what `compute` writes, from the store if this step has met these inputs before.

        A job that uses several entries gives each its own `part`. `code` takes the place of the
        step's, for a result that our code has no part in. `kind` takes the place of its name in
        the store, for what is not the step's result.
        """
        recipe = Recipe(kind or self.name.step, code or self._code, settings, inputs)
        store = Store(self.store)
        if not self.entries:
            store.register(self.layout.root)
        self.entries[part] = store.fetch(recipe, compute, f"{self.name} {part}".strip())
        return self.entries[part]

    def include_entries(self, inner: "Job[Task]", prefix: str) -> None:
        """Adds the entries of a job that ran inside this one, for pruning and audits to find."""
        for part, entry in inner.entries.items():
            self.entries[f"{prefix} {part}".strip()] = entry

    def record(self, provenance: Mapping[str, Any], published: Iterable[Path] = ()) -> Path:
        """Writes the job's record, as `jobs/records.py` describes it.

        `provenance` holds the step's own keys, and `sources` if it read files from outside the
        chain. `published` is every file that it wrote in the results folder, bar those for users
        to edit.
        """
        sheets = {name: source(one, digest_if_readable(one)) for name, one in self.sheets.items()}
        record = {
            **provenance,
            "job": self.name,
            "task": self.task,
            "after": {
                earlier: self.record_of(earlier)["identity"]
                for earlier in self.plan.after
                if earlier != ORDER
            },
            "sources": {**provenance.get("sources", {}), **sheets},
            "published": {
                file.relative_to(self.layout.root).as_posix(): file_digest(file)
                for file in published
            },
            "entries": {part: self._describe(entry) for part, entry in self.entries.items()},
            "code": {**self._code, "objecttwin": version("objecttwin")},
            "run": self._circumstances(),
        }
        path = self.layout.provenance(self.name)
        write_record(path, record | {"identity": identity_of(record)})
        return path

    def _circumstances(self) -> dict[str, str]:
        results = self.layout.root.resolve()
        run = {
            "finished_at": datetime.now(UTC).isoformat(timespec="microseconds"),
            "host": platform.node(),
            "results": str(results),
            "store": str(self.store.resolve()),
        }
        if "study" in self.task:  # from the results, to find it when both have moved
            study = Path(self.task["study"])
            run["study"] = os.path.relpath(study.parent.resolve() / study.name, results)
        return run

    def _describe(self, entry: Entry) -> dict[str, Any]:
        return {
            "step": entry.recipe.step,
            "key": entry.recipe.key,
            "settings": entry.recipe.settings,
            "inputs": entry.recipe.inputs,
            "outputs": entry.outputs,
            "folder": entry.folder.parent.relative_to(self.store).as_posix(),
            "entry_sha256": digest_if_readable(entry.folder.with_name("entry.json")),
        }

    def record_of(self, earlier_job: str) -> dict[str, Any]:
        return read_record(self.layout.provenance(earlier_job))

    def previous_record(self) -> dict[str, Any]:
        """Reads what this job recorded when it last ran here; empty if it never has."""
        return read_json_or_none(self.layout.provenance(self.name), PROVENANCE_VERSION) or {}
