"""`scene-bench`: whole scenes against their ground truth, with OVOW-Bench's folders and flags."""

from pathlib import Path
from typing import Any

import click

from objecttwin.base.errors import InputError
from objecttwin.cli import options
from objecttwin.formats.job_names import BENCH
from objecttwin.formats.layout import Layout

_LISTS = ("--models", "--metrics", "--gpus")


class _WithLists(click.Command):
    """Takes `--models a b`, as argparse does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        flag = None
        for word in args:
            if word.startswith("-"):
                flag = word if word in _LISTS else None
            elif flag and spread[-1] != flag:
                spread.append(flag)
            spread.append(word)
        return super().parse_args(ctx, spread)


def _split(_context: click.Context, _option: click.Parameter, typed: tuple[str, ...]) -> list[str]:
    return [word.strip() for one in typed for word in one.split(",") if word.strip()]


def _words(flag: str, metavar: str, text: str, *default: str) -> Any:
    return click.option(
        flag, multiple=True, default=default, callback=_split, metavar=metavar, help=text
    )


@click.command("scene-bench", cls=_WithLists, context_settings=options.WITH_FLAGS)
@click.option("--data_root", type=options.FOLDER, help="Holds gt/SAMPLE/ and MODEL/SAMPLE/.")
@click.option("--track_manifest", type=options.PATH, help="JSON Lines that select the samples.")
@_words("--models", "NAME ...", "Folders of predictions.  [default: all but gt]")
@click.option(
    "--out_root",
    type=options.FOLDER,
    default="scene_results",
    show_default=True,
    help="For results.",
)
@click.option("--protocol", type=options.PATH, help="A JSON file of settings.")
@_words("--metrics", "NAME ...", "all (the default), geometry, or metrics by name.", "all")
@click.option("--blender_bin", metavar="PROGRAM", help="For .blend files, and to render with.")
@_words("--gpus", "ID ...", "CUDA devices for Cycles and CLIP.  [default: the CPU]")
@click.option("--workers_per_gpu", type=click.IntRange(1), default=1, help="Jobs that share one.")
@click.option("--allow_partial", is_flag=True, help="Aggregate what there is, marked incomplete.")
@click.option(
    "--validate",
    type=click.Choice(["gt", "submission"], case_sensitive=False),
    help="Read these scenes, and score nothing.",
)
@click.option("--check_sha256", is_flag=True, help="Verify the manifest's checksums first.")
@click.option(
    "--example", type=options.FOLDER, metavar="DIR", help="Write example data in DIR, and score it."
)
@options.store
@options.flags
def scene_bench(
    out_root: Path,
    validate: str | None,
    example: Path | None,
    store: Path | None,
    flags: tuple[str, ...],
    **given: Any,
) -> None:
    """Score reconstructed 3D and 4D scenes, as OVOW-Bench does."""
    from objecttwin.scene_bench.request import Flags, Request

    if bool(example) == bool(given["data_root"]):
        raise click.UsageError("give --data_root, or try --example DIR.")
    if example:
        from objecttwin.scene_bench.example import ensure_example

        given |= {"data_root": example, "track_manifest": ensure_example(example)}
        if given["metrics"] == ["all"]:  # it must run without CLIP's weights
            given["metrics"] = ["geometry", "photometric_loss"]
    request = Request(Flags(**given))
    if validate:
        if flags:
            raise click.UsageError(f"--validate does not take {flags[0]}.")
        if faults := list(request.faults(of_truth=validate == "gt")):
            raise InputError("\n".join([*faults, f"Faults: {len(faults)}."]))
        click.echo(f"No fault. Samples: {len(request.track)}.")
        return

    from objecttwin.scene_bench.printout import outcome_text
    from objecttwin.workflow.launching import launch

    layout = Layout(out_root)
    if BENCH in launch(request.write(layout, store), layout, BENCH, store, flags):
        click.echo(outcome_text(out_root))
