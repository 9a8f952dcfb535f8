"""`check`: the inputs and their calibration."""

from pathlib import Path

import click

from objecttwin.cli import options
from objecttwin.formats.layout import Layout


@click.command()
@options.study
@options.results
def check(study: Path, results: Path) -> None:
    """Test a study's inputs and their calibration. Exits with 1 on a fault."""
    from objecttwin.base.progress import progress_bar
    from objecttwin.check.study import StudyCheck

    layout = Layout(results)
    study_check = StudyCheck(study, layout)
    with progress_bar("Checking scenes") as show:
        findings = study_check.run(show)
    click.echo("\n".join(findings.lines))
    pictures = f" Overlays: {layout.check}" if layout.check.is_dir() else ""
    click.echo(f"\nFaults: {findings.faults}. Warnings: {findings.warnings}.{pictures}")
    if findings.unlabelled:
        click.echo(f"Scenes with no instances yet, which `run` needs: {findings.unlabelled}.")
    if findings.faults:
        raise SystemExit(1)
