"""What a step is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from objecttwin.files import read_json, read_json_or_none, write_json
from objecttwin.layout import Layout
from objecttwin.store.code import code_of
from objecttwin.store.entries import Entry, Recipe, Store

PROVENANCE_VERSION = 1


@dataclass(frozen=True)
class Job:
    layout: Layout
    name: str
    task: dict[str, Any]  # from its plan
    threads: int = 1

    def cached(
        self,
        settings: Mapping[str, Any],
        inputs: Mapping[str, str | None],
        compute: Callable[[Path], None],
        part: str = "",
    ) -> Entry:
        """What `compute` writes, from the store if this step has met these inputs before."""
        step, _, subject = self.name.partition("/")
        recipe = Recipe(step, code_of(f"objecttwin.steps.{step}"), settings, inputs)
        store = Store(Path(self.task["store"] or self.layout.store))
        return store.fetch(recipe, compute, f"{subject} {part}".strip())

    def record(self, provenance: Mapping[str, Any]) -> Path:
        path = self.layout.provenance(self.name)
        write_json(path, {"format_version": PROVENANCE_VERSION, **provenance})
        return path

    def record_of(self, earlier_job: str) -> dict[str, Any]:
        return read_json(self.layout.provenance(earlier_job), PROVENANCE_VERSION)

    def previous_record(self) -> dict[str, Any]:
        """What this job recorded when it last ran here; empty if it never has."""
        return read_json_or_none(self.layout.provenance(self.name), PROVENANCE_VERSION) or {}
