"""`stats`: the statistics alone."""

from pathlib import Path
from typing import Any

import click

from objecttwin.cli import options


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
def stats(
    instances: Path, out: Path, measure: str | None, endpoint: str | None, **given: Any
) -> None:
    """Compute the ranking and the statistics tables from an instances table, Parquet or CSV."""
    from objecttwin.base.names import Names
    from objecttwin.controls.table import bounds
    from objecttwin.formats.ranking import Ranking
    from objecttwin.formats.settings import Statistics
    from objecttwin.formats.tables.files import write_table
    from objecttwin.measures.table import MEASURES
    from objecttwin.stats.compute import all_statistics, ranking_statistics
    from objecttwin.stats.printout import controls_text, gap_table_text, headline_rows
    from objecttwin.stats.reading import read_instances

    settings = Statistics(**given)
    if measure is not None:
        measure = Names(MEASURES).require(measure, "--measure: there is no measure")
    table, asked = read_instances(instances), Ranking(measure=measure, endpoint=endpoint)
    tables = ranking_statistics(table, settings, asked, source=str(instances))
    tables |= all_statistics(table, settings)
    for name, rows in tables.items():
        write_table(name, rows, out)
    click.echo(gap_table_text(tables["gaps"], settings.confidence, tables["ranking"]))
    headline = headline_rows(tables["controls"], tables["decomposition"])
    controls = controls_text(headline, settings.confidence, bounds())
    click.echo("\n".join([*controls, "", f"Tables: {out}"]))
