"""Plans and receipts: how the planner and the jobs tell Snakemake what is out of date.

A job's plan holds all that it is to do, and a token. Its receipt repeats the token once it is done.
Any reason to run the job again gives the plan a new token, which is the rule's one parameter.
A token decides only whether a job starts; whether it computes anything is up to the store.
"""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from objecttwin.base.digests import json_digest, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json, read_json_or_none, write_json
from objecttwin.formats.layout import Layout
from objecttwin.jobs.code import code_of

FORMAT_VERSION = 1


@dataclass(frozen=True)
class PlannedJob:
    name: str
    token: str
    after: tuple[str, ...]
    task: dict[str, Any]
    is_done: bool = False


def code_digest(name: str, task: Mapping[str, Any]) -> str:
    """Of the step that does this job, with the extras that its task names."""
    module = f"objecttwin.steps.{name.partition('/')[0]}"
    return json_digest(code_of(module, *task.get("extras", ())))


def settle(
    layout: Layout, name: str, task: dict[str, Any], after: Sequence[PlannedJob]
) -> PlannedJob:
    """Writes the job's plan, with its old token unless something has changed."""
    plan = json.loads(json.dumps({"task": task, "after": {job.name: job.token for job in after}}))
    old = read_json_or_none(layout.plan(name), FORMAT_VERSION) or {}
    receipt = read_json_or_none(layout.receipt(name), FORMAT_VERSION) or {}
    is_same = "token" in old and all(old.get(part) == plan[part] for part in plan)
    was_done = is_same and receipt.get("token") == old["token"]
    is_done = (
        was_done
        and all(job.is_done for job in after)
        and receipt.get("stamp") == stamp(receipt.get("watched", []), layout.root)
    )
    token = old["token"] if is_done or (is_same and not was_done) else uuid.uuid4().hex
    # Asked for a table by its path, and with no record of its own, Snakemake goes by mtimes alone.
    if token != old.get("token") or (not is_done and layout.tables_of(name)):
        write_json(layout.plan(name), {"format_version": FORMAT_VERSION, "token": token, **plan})
    if not is_done:
        layout.receipt(name).unlink(missing_ok=True)
    return PlannedJob(name, token, tuple(plan["after"]), task, is_done)


def read_planned(layout: Layout, name: str) -> PlannedJob:
    plan = read_json(layout.plan(name), FORMAT_VERSION)
    return PlannedJob(name, plan["token"], tuple(plan["after"]), plan["task"])


def begin(layout: Layout, name: str, token: str) -> dict[str, Any]:
    """The job's task, once it is sure that the jobs before it worked to the same plan."""
    plan = read_json(layout.plan(name), FORMAT_VERSION)
    if plan["token"] != token:
        raise InputError("the study was planned again while this job waited. Run it once more.")
    for earlier, expected in plan["after"].items():
        receipt = read_json_or_none(layout.receipt(earlier), FORMAT_VERSION) or {}
        if receipt.get("token") != expected:
            raise InputError(f"{earlier} has not run as planned. Run again, with no rule left out.")
    return plan["task"]


def finish(layout: Layout, name: str, token: str, watched: Iterable[Path]) -> None:
    """`watched` are the files whose change or loss makes the job start again."""
    root = layout.root.absolute()
    paths = [
        str(path.relative_to(root) if path.is_relative_to(root) else path)
        for path in map(Path.absolute, watched)
    ]
    receipt = {"token": token, "watched": paths, "stamp": stamp(paths, layout.root)}
    write_json(layout.receipt(name), {"format_version": FORMAT_VERSION, **receipt})
