"""Makes all of a run's requests to web services. It fills the ledger, and writes no record."""

import logging
from contextlib import suppress
from pathlib import Path

from objecttwin.base.files import read_json_or_none, write_json
from objecttwin.generators.consent import granted
from objecttwin.generators.ledger import FORMAT_VERSION, Ledger
from objecttwin.generators.order import Line, Order
from objecttwin.jobs.job import Job
from objecttwin.jobs.records import PROVENANCE_VERSION, is_sealed
from objecttwin.steps.making import inputs_of, ledger_of

_log = logging.getLogger(__name__)


def run(job: Job) -> list[Path]:
    task, ledger = job.task, ledger_of(job)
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
    completion = task["completion"] and Line(
        "completion", **task["completion"], instances=[*inputs]
    )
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
    """This rule's standard output is the user's terminal."""
    _log.info("%s", message)
    with suppress(OSError):  # a closed terminal must not stop a download
        print(message, flush=True)


def _former_ledgers(job: Job, ledger: Ledger) -> list[Ledger]:
    """A run that stops half way publishes nothing, and the next may forget its `--store`."""
    path, store = job.layout.work / "ordered_through.json", str(ledger.store.resolve())
    stores = {*(read_json_or_none(path, FORMAT_VERSION) or {}).get("stores", ()), store}
    write_json(path, {"format_version": FORMAT_VERSION, "stores": sorted(stores)})
    return [Ledger(Path(other)) for other in sorted(stores - {store})]


def _restore(job: Job, ledger: Ledger) -> None:
    """What this results folder holds is not bought again because the store has lost it."""
    for step in ("complete", "generate"):
        for path in sorted((job.layout.records / step).rglob("*.json")):
            record = is_sealed(path.read_bytes()) and read_json_or_none(path, PROVENANCE_VERSION)
            for instance, made in record["made"].items() if record else ():
                if record and made["purchase"]:
                    name = "{domain}/{scene}/".format(**record["task"]) + instance
                    copy = made["file"] and job.layout.root / made["file"]
                    ledger.restore(made["purchase"], name, copy)
