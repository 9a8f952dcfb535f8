"""`paid`: what services were asked for, and settling a request that is left open."""

from collections import Counter
from pathlib import Path

import click

from objecttwin.base.errors import InputError
from objecttwin.cli import options
from objecttwin.formats.layout import Layout

_OPEN = ("unknown", "running", "stalled", "misjudged")


@click.command()
@click.argument("key", required=False)
@options.results
@options.store
@click.option("--task", metavar="ID", help="The request did create this task: follow it.")
@click.option("--give-up", is_flag=True, help="Count the instance as missing.")
def paid(
    key: str | None, results: Path, store: Path | None, task: str | None, give_up: bool
) -> None:
    """List the requests to services, or settle the open one whose key starts with KEY.

    It sends nothing. The next run acts on it.
    """
    from objecttwin.generators.ledger import GIVEN_UP, Ledger

    task = task and task.strip()
    if bool(task) + give_up != bool(key):
        raise click.UsageError("KEY goes with either --task or --give-up.")
    ledger = Ledger(store or Layout(results).store)
    if not (purchases := ledger.purchases()):
        raise InputError(f"{ledger.store} holds no request to a service. Name the right --store.")
    if not key:
        states = {purchase: purchase.state for purchase in purchases}
        counts = Counter((one.service, state) for one, state in states.items() if state != "new")
        for (service, how), count in sorted(counts.items()):
            click.echo(f"{service}: {count} {how}")
        for purchase, state in states.items():
            if state in (*_OPEN, "failed"):
                record = purchase.record
                parts = [", ".join(record.get("instances", []))]
                parts += [record.get(name, "") for name in ("asked_at", "task_id", "reason")]
                click.echo("  ".join([purchase.key[:12], state, *filter(None, parts)]))
        return
    with ledger.locked(click.echo):
        found = [one for one in purchases if one.key.startswith(key) and one.state in _OPEN]
        if len(found) != 1:
            raise InputError(f"{len(found)} open requests have a key that starts with {key!r}.")
        if task and any(one.record.get("task_id") == task for one in {*purchases} - {*found}):
            raise InputError(f"task {task} belongs to another request. Check its id.")
        if task:
            found[0].update(state="running", task_id=task, reason=None)
        else:
            found[0].update(state="failed", result_sha256=None, reason=GIVEN_UP)
    click.echo("Noted. Run the study again.")
