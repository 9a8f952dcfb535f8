"""`stats`: the statistics alone."""

from pathlib import Path
from typing import Any

import click

from objecttwin.cli import options

# A table does not say which generators are baselines, so their names must.
_BASELINES = "box", "hull", "extrusion"


@click.command()
@click.argument("instances", type=options.PATH)
@click.option("--out", type=options.FOLDER, required=True, help="Where the tables go.")
@click.option("--seed", type=click.IntRange(0), help="The bootstrap's seed.  [default: 0]")
@click.option(
    "--replicates",
    type=click.IntRange(100, 1_000_000),
    help="Bootstrap replicates.  [default: 4000]",
)
@click.option(
    "--confidence",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    help="The level of both intervals.  [default: 0.95]",
)
@click.option("--measure", help="The measure to rank by.  [default: fscore, or else mask_iou]")
@click.option("--endpoint", help="The endpoint to rank at.  [default: fitted, or else anchor]")
@options.details
def stats(
    instances: Path,
    out: Path,
    measure: str | None,
    endpoint: str | None,
    details: bool,
    **given: Any,
) -> None:
    """Compute the ranking and the statistics tables from an instances table, Parquet or CSV."""
    from objecttwin.base.names import Names
    from objecttwin.controls.table import bounds
    from objecttwin.formats.ranking import Ranking
    from objecttwin.formats.settings import Statistics
    from objecttwin.formats.tables.files import read_table, write_table
    from objecttwin.formats.tables.origins import origins_in
    from objecttwin.measures.table import MEASURES
    from objecttwin.stats.compute import all_statistics, ranking_statistics
    from objecttwin.stats.printout import details_text, headline_rows
    from objecttwin.stats.reading import read_instances
    from objecttwin.stats.verdict import Circumstances, build_verdict
    from objecttwin.stats.verdict.printout import MORE, verdict_text

    settings = Statistics(**given)
    if measure is not None:
        measure = Names(MEASURES).require(measure, "--measure: there is no measure")
    table, asked = read_instances(instances), Ranking(measure=measure, endpoint=endpoint)
    tables = ranking_statistics(table, settings, asked, source=str(instances))
    tables |= all_statistics(table, settings)
    origins = origins_in(table)
    for name, rows in tables.items():
        write_table(name, rows, out, origins=origins)
    tables["gaps"] = read_table("gaps", out).to_pylist()  # with the depth's origin
    if details:
        headline = headline_rows(tables["controls"], tables["decomposition"])
        summary = tables | headline | {"statistics": settings.model_dump()}
        click.echo(details_text(summary, bounds()) + "\n")
    else:
        names = {row["generator"] for row in tables["ranking"]}
        baselines = {name: name for name in names.intersection(_BASELINES)}
        facts = Circumstances(settings.confidence, baselines, bounds())
        verdict = build_verdict(lambda name: tables.get(name, []), facts)
        click.echo(f"{verdict_text(verdict)}\n\n{MORE}")
    click.echo(f"Tables: {out}")
