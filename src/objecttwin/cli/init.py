"""`init`: a first study file for a capture."""

import shlex
from pathlib import Path

import click

from objecttwin.cli import options


@click.command()
@click.argument("folder", type=options.PATH)
@click.option(
    "--study",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: study.yaml]",
)
def init(folder: Path, study: Path | None) -> None:
    """Write a study file for the capture in FOLDER. It overwrites nothing."""
    from objecttwin.base.names import counted
    from objecttwin.init.draft import UNDECIDED
    from objecttwin.init.study import STUDY_FILE, write_first_study

    draft, scenes, has_instances = write_first_study(folder, study)
    path = study or STUDY_FILE
    click.echo(f"Wrote {path}: {counted(len(scenes), 'scene')}, format {draft.keys['format']}.")
    for key in draft.keys:
        if key in draft.doubts:
            click.echo(f"{UNDECIDED} {key}: {draft.doubts[key].removesuffix('.')}.")
        elif key in draft.remarks and key != "clicks":
            click.echo(f"  {key}: {draft.remarks[key]}.")
    is_tested = len(scenes) == 1 and not draft.doubts  # `init` tests one scene, and `check` all
    commands = ["check"] * (not is_tested) + ["label"] * (not has_instances) + ["run"]
    typed = shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))
    click.echo("\nSettle those keys in the file. Then:" if draft.doubts else "\nNext:")
    click.echo("\n".join(f"  objecttwin {command} {typed}" for command in commands))
