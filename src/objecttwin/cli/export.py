"""`export`: the twin."""

from pathlib import Path

import click

from objecttwin.cli import options
from objecttwin.formats.layout import Layout
from objecttwin.twin.options import SUFFIXES, Options

_DENSITIES_KG_M3, _LONGEST_S = (0.1, 30_000), 86_400


def _densities(_: click.Context, __: click.Parameter, typed: list[str]) -> dict[str | None, float]:
    least, most = _DENSITIES_KG_M3
    densities: dict[str | None, float] = {}
    for one in typed:
        label, _equals, number = one.rpartition("=")
        try:
            density = float(number)
        except ValueError:
            density = 0
        if not least <= density <= most:
            raise click.BadParameter(
                f"{one!r}: give a number of kg/m3 from {least} to {most}, as in 300 or sofa=80."
            )
        if densities.setdefault(label.strip() or None, density) != density:
            raise click.BadParameter(f"{one!r} contradicts an earlier one.")
    return densities


@click.command()
@click.argument("results", type=options.FOLDER)
@click.option("--generator", metavar="NAME", help="Whose assets.  [default: the only one]")
@click.option("--endpoint", metavar="NAME", help="Which placement.  [default: anchor]")
@click.option("--best", is_flag=True, help="Each instance's best mesh after best_pose.")
@click.option(
    "--format",
    type=click.Choice([*SUFFIXES], case_sensitive=False),
    default="glb",
    show_default=True,
    help="All but glb are for simulators.",
)
@click.option("--settle", is_flag=True, help="Run each scene in MuJoCo for 2 s; name what moved.")
@click.option(
    "--density",
    metavar="[LABEL=]KG_M3",
    multiple=True,
    callback=_densities,
    help="Of one label, or of all others; repeatable.  [default: hollow wood]",
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.IntRange(0, _LONGEST_S),
    default=Options.limit_s,
    show_default=True,
    help="For cutting one mesh into convex pieces; then its hull is used.",
)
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
    format: str,
    settle: bool,
    density: dict[str | None, float],
    time_limit: int,
    with_scan: bool,
    out: Path | None,
    study: Path | None,
) -> None:
    """Write each scene with its assets in place, as a GLB or for a simulator."""
    if best and (generator or endpoint):
        raise click.UsageError("--best picks for itself, so it takes no --generator or --endpoint.")
    asked = Options(format, with_scan, settle, density, time_limit)
    if density and not asked.has_bodies:
        raise click.UsageError("a GLB has no masses, so --density needs --format or --settle.")
    asked.require_installed()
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
    try:
        twin.write(picks, asked)
    finally:  # it may have moved a file of the user's
        click.echo("".join(f"{line}\n" for line in twin.lines), nl=False)
