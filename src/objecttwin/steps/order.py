"""Makes all of a run's requests to web services. It fills the ledger, and writes no record.

Being one job, it can count every paid request before it makes any. It comes before `complete` if
that is paid, and else after it.
"""

import logging
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none, write_json
from objecttwin.base.needs import Needs
from objecttwin.generators.consent import granted
from objecttwin.generators.ledger import FORMAT_VERSION, Ledger
from objecttwin.generators.order import Line, Order
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Draft, Dumped, Task
from objecttwin.jobs.records import PROVENANCE_VERSION, is_sealed, record_files
from objecttwin.steps.making import inputs_job, inputs_of

if TYPE_CHECKING:
    from objecttwin.generators.services import Calling
    from objecttwin.steps.planner import Planner

_log = logging.getLogger(__name__)


class Ordering(Task):
    scenes: dict[str, list[str]]  # by domain
    is_completed: bool  # the crops are completed already, and not by a web service
    completion: Dumped | None
    min_side_px: int
    generators: dict[str, Dumped]
    max_requests: int | None


def plan(planner: "Planner") -> Draft[Ordering]:
    study, completion, cells = planner.study, planner.study.completion, planner.ordered
    if not cells:
        raise InputError(
            "no request to a service is asked for. Name the study or a cell, not this rule."
        )
    scenes = planner.used_scenes(domain for domain, _ in cells)
    is_completed = completion.changes_crops and not completion.is_web
    task = Ordering(
        scenes=scenes,
        is_completed=is_completed,
        completion=_web(completion) if completion.is_web else None,
        min_side_px=completion.min_side_px,
        generators={
            name: _web(one) | {"domains": domains}
            for name, one in study.generators.items()
            if one.is_web and (domains := [at for at, by in cells if by == name])
        },
        max_requests=study.max_requests,
    )
    after = [inputs_job(at, scene, is_completed) for at in scenes for scene in scenes[at]]
    # With consent to pay again, it must look again at what has failed.
    return Draft(task, after, Needs(mem_mb=2000, minutes=1440), is_due=bool(granted().kinds))


def _web(calling: "Calling") -> Dumped:
    return {"request": calling.request, "access": calling.access}


def run(job: Job[Ordering]) -> list[Path]:
    task, ledger = job.task, Ledger(job.store)
    by_domain = {
        domain: {
            f"{domain}/{scene}/{instance}": given
            for scene in scenes
            for instance, given in inputs_of(job, domain, scene, task["is_completed"]).items()
        }
        for domain, scenes in task["scenes"].items()
    }
    inputs = {name: given for own in by_domain.values() for name, given in own.items()}
    generators = [
        Line(
            f"generators.{name}",
            one["request"],
            one["access"],
            [instance for domain in one["domains"] for instance in by_domain[domain]],
        )
        for name, one in task["generators"].items()
    ]
    paid = task["completion"]
    completion = Line("completion", **paid, instances=[*inputs]) if paid else None
    order = Order(
        ledger,
        inputs,
        completion,
        task["min_side_px"],
        generators,
        task["max_requests"],
        granted(),
        _tell,
        _former_ledgers(job, ledger),
    )
    with ledger.locked(_tell):
        _restore(job, ledger)
        order.carry_out()
    return [want.purchase.folder for line in order.lines for want in line.wants]


def _tell(message: str) -> None:
    """Tells the log and the user, whose terminal is this rule's standard output."""
    _log.info("%s", message)
    with suppress(OSError):  # a closed terminal must not stop a download
        print(message, flush=True)


def _former_ledgers(job: Job[Ordering], ledger: Ledger) -> list[Ledger]:
    """Lists the other ledgers that this results folder has ordered through.

    A run that stops half way publishes nothing, and the next may forget its `--store`.
    """
    path, store = job.layout.work / "ordered_through.json", str(ledger.store.resolve())
    stores = {*(read_json_or_none(path, FORMAT_VERSION) or {}).get("stores", ()), store}
    write_json(path, {"format_version": FORMAT_VERSION, "stores": sorted(stores)})
    return [Ledger(Path(other)) for other in sorted(stores - {store})]


def _restore(job: Job[Ordering], ledger: Ledger) -> None:
    """Puts back in the ledger what this results folder holds, so that it is not bought again."""
    for step in ("complete", "generate"):
        for path in record_files(job.layout.records / step):
            record = is_sealed(path.read_bytes()) and read_json_or_none(path, PROVENANCE_VERSION)
            for instance, made in record["made"].items() if record else ():
                if record and made["purchase"]:
                    name = "{domain}/{scene}/".format(**record["task"]) + instance
                    copy = made["file"] and job.layout.root / made["file"]
                    if copy and not copy.exists():  # its scene or generator had left the study
                        copy = job.layout.kept / made["file"]
                    ledger.restore(made["purchase"], name, copy)
