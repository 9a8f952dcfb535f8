"""`export`: the twin."""

from pathlib import Path

import click

from objecttwin.cli import options
from objecttwin.formats.layout import Layout


@click.command()
@click.argument("results", type=options.FOLDER)
@click.option("--generator", metavar="NAME", help="Whose assets.  [default: the only one]")
@click.option("--endpoint", metavar="NAME", help="Which placement.  [default: anchor]")
@click.option("--best", is_flag=True, help="Each instance's best mesh after best_pose.")
@click.option("--with-scan", is_flag=True, help="Add the rest of the scan, from the raw capture.")
@click.option(
    "--out",
    type=options.FOLDER,
    help="Where it goes.  [default: RESULTS/twin/GENERATOR-ENDPOINT, or RESULTS/twin/best]",
)
@options.moved_study
def export(
    results: Path,
    generator: str | None,
    endpoint: str | None,
    best: bool,
    with_scan: bool,
    out: Path | None,
    study: Path | None,
) -> None:
    """Write each scene as a metric, Y-up GLB with its assets in place."""
    if best and (generator or endpoint):
        raise click.UsageError("--best picks for itself, so it takes no --generator or --endpoint.")
    from objecttwin.twin.export import Twin
    from objecttwin.twin.picks import of_generator
    from objecttwin.twin.scored import Scored

    scored = Scored(results, study)
    if best:
        twin = Twin(scored, out or Layout(results).twins / "best")
        picks = twin.best_picks()
    else:
        pick, picks, warnings = of_generator(scored, generator, endpoint or "anchor")
        twin = Twin(scored, out or Layout(results).twins / "-".join(pick))
        twin.warn(warnings)
    twin.write(picks, with_scan)
    click.echo("\n".join(twin.lines))
