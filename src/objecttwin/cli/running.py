"""`run`, `freeze` and `demo`: the commands that start the workflow."""

from collections.abc import Sequence
from pathlib import Path

import click

from objecttwin.cli import options, pass_mark
from objecttwin.formats.job_names import INVENTORY, SENSITIVITY, TABLES, JobName, job_name
from objecttwin.formats.layout import Layout
from objecttwin.generators.consent import KINDS


@click.command(context_settings=options.WITH_FLAGS)
@options.study
@options.results
@options.store
@click.option("--cell", metavar="DOMAIN/GENERATOR", help="Run this cell alone.")
@click.option(
    "--rebuy",
    multiple=True,
    type=click.Choice(KINDS, case_sensitive=False),
    help="In this run only, pay again for inputs that have changed, for requests whose outcome "
    "is unknown, or for those that failed.",
)
@click.option(
    "--sensitivity",
    is_flag=True,
    help="Also score under other tolerances, occlusion rules, anchors and view counts.",
)
@click.option(
    "--fail-above",
    type=float,
    metavar="GAP",
    help=f"Exit with {pass_mark.EXIT_STATUS} if a cell's MaskIoU gap at anchor, conditional or "
    "complete, is above GAP or cannot be estimated. Baselines are not tested.",
)
@options.details
@options.flags
def run(
    study: Path,
    results: Path,
    store: Path | None,
    cell: str | None,
    rebuy: tuple[str, ...],
    sensitivity: bool,
    fail_above: float | None,
    details: bool,
    flags: tuple[str, ...],
) -> None:
    """Run a study, and say which generator scores best."""
    job = SENSITIVITY if sensitivity else TABLES
    if cell is not None:
        if sensitivity:
            raise click.UsageError("--sensitivity compares the cells, so it takes no --cell.")
        domain, _, generator = cell.strip("/").partition("/")
        if not generator or set(generator + domain) & set("/{}"):
            raise click.BadParameter("write it as DOMAIN/GENERATOR", param_hint="--cell")
        job = job_name("cell", domain, generator)
    mark = None if fail_above is None else pass_mark.PassMark(fail_above, study, job)
    is_finished = _launch(study, results, store, job, flags, rebuy, details)
    if mark:
        mark.enforce(Layout(results), is_finished)


@click.command(context_settings=options.WITH_FLAGS)
@options.study
@options.results
@options.store
@options.flags
def freeze(study: Path, results: Path, store: Path | None, flags: tuple[str, ...]) -> None:
    """Freeze the scenes, and write the crops to give a generator."""
    _launch(study, results, store, INVENTORY, flags)


@click.command(context_settings=options.WITH_FLAGS)
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@options.results
@options.store
@options.details
@options.flags
def demo(
    folder: Path, results: Path, store: Path | None, details: bool, flags: tuple[str, ...]
) -> None:
    """Write the demo's data and study.yaml into DIR, and run it."""
    from objecttwin.demo.setup import ensure_demo

    _launch(ensure_demo(folder), results, store, TABLES, flags, details=details)


def _launch(
    study: Path,
    results: Path,
    store: Path | None,
    job: JobName,
    flags: Sequence[str],
    rebuy: Sequence[str] = (),
    details: bool = False,
) -> bool:
    """Runs the workflow, prints the outcome, and gives whether the job's tables are current."""
    from objecttwin.study.loading import load_study
    from objecttwin.workflow.launching import launch
    from objecttwin.workflow.outcome import outcome_text

    loaded = load_study(study)  # so that a typo is told at once, and makes no folder
    layout = Layout(results)
    finished = launch(study, layout, job, store, flags, rebuy)
    if job in finished:
        click.echo(outcome_text(layout, job, finished, loaded, details))
    return job in finished
