"""`store`: the cache's size, and pruning it."""

from collections import defaultdict
from pathlib import Path

import click

from objecttwin.cli import options
from objecttwin.formats.layout import Layout


@click.command("store")
@click.argument("results", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.store
@click.option("--prune", is_flag=True, help="Remove the entries that no kept result uses.")
def show_store(results: tuple[Path, ...], store: Path | None, prune: bool) -> None:
    """Show the store's size, and prune it.

    What is kept: the entries of each RESULTS folder named here (by default, `results`), and of
    every other that has run with the store and is still where it was.
    """
    from rich.console import Console
    from rich.filesize import decimal
    from rich.table import Table

    from objecttwin.base.folder_lock import hold_lock
    from objecttwin.generators.ledger import PAID
    from objecttwin.jobs import pruning

    named = results or (Path("results"),)
    store = store or Layout(named[0]).store
    candidates = dict.fromkeys(
        path.resolve() for path in (*named, store.parent, *pruning.users_of(store))
    )
    kept = [one for one in candidates if Layout(one).work.is_dir() or Layout(one).records.is_dir()]
    for folder in kept if prune else ():
        hold_lock(Layout(folder).work)  # a running job's entries are in no record yet
    items = list(pruning.survey(store, pruning.keys_in_use(kept)))
    by_step = defaultdict(list)
    for item in items:
        by_step[item.step].append(item)
    table = Table("step", "entries", "size", "unused", "their size", box=None, pad_edge=False)
    for step, all_of_it in (*by_step.items(), ("total", items)):
        cells = [step]
        for part in (all_of_it, [item for item in all_of_it if not item.is_used]):
            cells += [str(len(part)), decimal(sum(item.size_bytes for item in part))]
        table.add_row(*cells)
    click.echo(f"Store: {store}")
    Console(markup=False, highlight=False).print(table)
    if (paid := store / PAID).is_dir():
        size = decimal(pruning.size_bytes(paid))
        click.echo(f"From services, and never pruned: {size} in {paid}")
    click.echo("\n".join(f"Kept for: {folder}" for folder in kept) or "No results folder uses it.")
    unused = [item for item in items if not item.is_used]
    if prune:
        for item in unused:
            pruning.remove(store, item)
        click.echo(f"Removed {len(unused)} entries.")
    elif unused:
        click.echo("--prune removes the unused entries.")
