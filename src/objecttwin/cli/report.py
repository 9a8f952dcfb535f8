"""`report`: a run's report as one file."""

from pathlib import Path

import click

from objecttwin.formats.layout import Layout

_MAIL_BYTES = 18_000_000  # what a 25 MB message holds, once encoded


@click.command()
@click.argument("results", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--single-file",
    "out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file to write.",
)
def report(results: Path, out: Path) -> None:
    """Write the report of a finished run as a single file to send, pictures and 3D included."""
    from objecttwin.report.single_file import write_single_file

    write_single_file(Layout(results), out)
    size = out.stat().st_size
    click.echo(f"Wrote {out}: {size / 1e6:.1f} MB")
    if size > _MAIL_BYTES:
        click.echo("That may be too large for email. A lower `report.pictures` makes it smaller.")
