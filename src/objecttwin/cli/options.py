"""Arguments that several commands take."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
WITH_FLAGS = {"ignore_unknown_options": True}

study = click.argument("study", type=PATH)
moved_study = click.option(
    "--study", type=EXISTING_FILE, help="The study, if it or its inputs have moved."
)
flags = click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[SNAKEMAKE FLAGS]")
results = click.option(
    "--results", type=FOLDER, default="results", show_default=True, help="Where results go."
)
details = click.option(
    "--details", is_flag=True, help="Print every measure and placement, in place of the verdict."
)
store = click.option(
    "--store",
    type=FOLDER,
    help="Cache of computed steps, which studies can share.  [default: RESULTS/store]",
)
