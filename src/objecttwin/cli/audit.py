"""`audit`: verifies and explains a results folder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from objecttwin.base.errors import InputError
from objecttwin.cli import options
from objecttwin.formats.job_names import BENCH


def _new_file(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.exists():
        raise click.BadParameter(f"{path} exists. Name a new file.")
    return path


def _output(flag: str, metavar: str, text: str) -> Callable[[Any], Any]:
    return click.option(flag, type=options.PATH, metavar=metavar, callback=_new_file, help=text)


@click.command()
@click.argument("results", type=options.FOLDER)
@options.moved_study
@click.option("--store", type=options.FOLDER, help="A shared store, if it has moved.")
@click.option("--skip-inputs", is_flag=True, help="Pass over inputs that are not on this machine.")
@click.option("--cell", metavar="DOMAIN/GENERATOR", help="Print this cell's lineage.")
@click.option("--instance", metavar="DOMAIN/SCENE/INSTANCE", help="Print this instance's lineage.")
@click.option(
    "--recompute", type=click.IntRange(1), metavar="N", help="Freeze and score N scenes again."
)
@click.option("--seed", default=0, show_default=True, help="Picks the scenes to recompute.")
@click.option("--lock", type=options.EXISTING_FILE, help="Verify the freezing against this lock.")
@_output("--write-lock", "FILE", "Write a lock to publish.")
@click.option("--compare", type=options.FOLDER, help="Say how these other results differ, and why.")
@_output("--crate", "FILE.zip", "Write a Workflow Run RO-Crate.")
def audit(
    results: Path,
    study: Path | None,
    store: Path | None,
    skip_inputs: bool,
    cell: str | None,
    instance: str | None,
    recompute: int | None,
    seed: int,
    lock: Path | None,
    write_lock: Path | None,
    compare: Path | None,
    crate: Path | None,
) -> None:
    """Verify results against their inputs and records. Exits with 1 on any fault."""
    from objecttwin.audit import lineage
    from objecttwin.audit.chain import Chain
    from objecttwin.audit.compare import comparison
    from objecttwin.audit.findings import Findings
    from objecttwin.audit.lock import check_lock, lock_of, read_lock
    from objecttwin.audit.present import Present
    from objecttwin.audit.verify import verify
    from objecttwin.base.files import write_json

    locked = read_lock(lock) if lock else {}
    other = Chain(compare, Findings()) if compare else None
    chain = Chain(results, findings := Findings())
    if chain.of_step(BENCH) and any(
        (study, cell, instance, recompute, lock, write_lock, other, crate)
    ):
        raise InputError(f"{results} is a scene benchmark's. Give only --store or --skip-inputs.")
    present = Present(chain, study)
    verify(chain, present, store, skip_inputs)
    try:
        if cell is not None:
            _tell(lineage.cell_lineage(chain, cell))
        if instance is not None:
            _tell(lineage.instance_lineage(chain, instance))
        if other:
            _tell(comparison(chain, other))
        asked = {"--recompute": recompute, "--lock": lock}
        if findings.faults:
            findings.unchecked += [f"{flag}, given the faults" for flag in asked if asked[flag]]
        else:
            if recompute:
                from objecttwin.audit.recompute import recompute as recompute_sample

                recompute_sample(chain, present, recompute, seed)
            if lock:
                check_lock(chain, locked, lock)
    except InputError:
        if findings.faults:  # they may be the cause
            click.echo(findings.text())
        raise
    click.echo(findings.text())
    if findings.faults:
        for path in filter(None, (write_lock, crate)):
            click.echo(f"{path} was not written.")
        raise SystemExit(1)
    if write_lock:
        write_json(write_lock, lock_of(chain))
        click.echo(f"Lock: {write_lock}")
    if crate:
        from objecttwin.audit.crate import write_crate

        write_crate(chain, present.study, crate)
        click.echo(f"Crate: {crate}")


def _tell(lines: list[str]) -> None:
    click.echo("\n".join([*lines, ""]))
