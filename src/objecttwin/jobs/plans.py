"""Plans and receipts: what a job is to do, and whether it has done that.

A receipt decides only whether a job starts. Whether it then computes anything is up to the store.
"""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Self, TypedDict, TypeVar

from objecttwin.base.digests import file_stamps, json_digest, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json, read_json_or_none, write_json
from objecttwin.base.needs import Needs
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs.code import Code, code_of

FORMAT_VERSION = 2
# A section of the study, as its model dumps it.
Dumped = dict[str, Any]


class Task(TypedDict, total=False):
    """All that a job is told. Each step adds its own keys, and records store them."""

    extras: list[str]  # the optional libraries and plug-ins that it uses
    stamp: str | None  # of the users' files that it reads
    planned_from: dict[str, str]  # the users' sheets behind it, by their keys in the study
    # The planner adds the rest.
    code: str
    store: str | None
    study: str


class SceneTask(Task):
    domain: str
    scene: str


class GeneratorTask(SceneTask):
    generator: str


AnyTask = TypeVar("AnyTask", bound=Task, covariant=True)


@dataclass(frozen=True)
class Draft(Generic[AnyTask]):
    """A step's answer to the planner."""

    task: AnyTask
    after: Sequence[JobName]
    needs: Needs
    reads: Sequence[Path] = ()  # the users' folders, for a dry run to show
    is_due: bool = False  # it must run even if nothing has changed


@dataclass(frozen=True)
class Plan(Generic[AnyTask]):
    name: JobName
    task: AnyTask
    after: Mapping[JobName, str]  # the jobs that it follows, with their plans' digests

    @cached_property
    def digest(self) -> str:
        return json_digest([self.task, self.after])


@dataclass(frozen=True)
class Batch:
    """The jobs that one process does in turn. Snakemake knows it as one job."""

    name: JobName
    plans: list[Plan[Task]]
    after: list[str]  # the batches that it follows
    reads: list[str]
    needs: Needs  # of all its jobs together
    group: str | None  # on a cluster, a group's batches are submitted several at a time

    def write(self, layout: Layout) -> None:
        plans = [[plan.name, plan.task, plan.after] for plan in self.plans]
        content = vars(self) | {"plans": plans, "needs": asdict(self.needs)}
        write_json(layout.plan(self.name), {"format_version": FORMAT_VERSION, "batch": content})

    @classmethod
    def read(cls, layout: Layout, name: JobName) -> Self:
        content = read_json(layout.plan(name), FORMAT_VERSION)["batch"]
        plans = [
            Plan(JobName(job), task, {JobName(earlier): after[earlier] for earlier in after})
            for job, task, after in content["plans"]
        ]
        return cls(**content | {"name": name, "plans": plans, "needs": Needs(**content["needs"])})


def step_module(name: JobName) -> str:
    return f"objecttwin.steps.{name.step}"


def step_code(name: JobName, task: Task) -> Code:
    """Identifies the code that does this job, with the extras that its task names."""
    return code_of(step_module(name), *task.get("extras", ()))


def is_done(layout: Layout, plan: Plan[Task]) -> bool:
    """Whether the job has carried out this plan, and nothing that it read or wrote has changed."""
    receipt = _receipt(layout, plan.name)
    return (
        receipt.get("plan") == plan.digest
        and receipt["after"] == _runs([_receipt(layout, earlier) for earlier in plan.after])
        and receipt["stamp"] == stamp(receipt["watched"], layout.root)
        and all(map(Path.exists, layout.tables_of(plan.name)))
    )


def unchanged_stamps(layout: Layout, name: JobName) -> dict[str, str]:
    """Gives the `file_stamps` of what a job watched, if all of it is as the job left it."""
    receipt = _receipt(layout, name)
    watched = receipt.get("watched", ())
    stamps = file_stamps(watched, layout.root)
    return stamps if receipt.get("stamp") == stamp(watched, layout.root) else {}


def begin(layout: Layout, plan: Plan[Task]) -> str:
    """Checks that the earlier jobs worked to the same plan, and gives a digest of their runs."""
    receipts = {earlier: _receipt(layout, earlier) for earlier in plan.after}
    for earlier, receipt in receipts.items():
        if receipt.get("plan") != plan.after[earlier]:
            raise InputError(f"{earlier} has not run as planned. Run again, with no rule left out.")
    layout.receipt(plan.name).unlink(missing_ok=True)
    return _runs(receipts.values())


def finish(layout: Layout, plan: Plan[Task], after: str, watched: Iterable[Path]) -> None:
    """Writes the receipt. A change to a `watched` file makes the job start again."""
    root = layout.root.absolute()
    paths = [
        str(path.relative_to(root) if path.is_relative_to(root) else path)
        for path in map(Path.absolute, watched)
    ]
    receipt = {
        "format_version": FORMAT_VERSION,
        "plan": plan.digest,
        "run": uuid.uuid4().hex,
        "after": after,
        "watched": paths,
        "stamp": stamp(paths, layout.root),
    }
    write_json(layout.receipt(plan.name), receipt)


def _receipt(layout: Layout, name: JobName) -> dict[str, Any]:
    return read_json_or_none(layout.receipt(name), FORMAT_VERSION) or {}


def _runs(receipts: Iterable[Mapping[str, Any]]) -> str:
    return json_digest(sorted(receipt.get("run", "") for receipt in receipts))
