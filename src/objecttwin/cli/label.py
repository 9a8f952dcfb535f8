"""`label`: a page on which to click a capture's objects."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click

from objecttwin.base.errors import InputError
from objecttwin.cli import options


@click.command()
@options.study
@options.results
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
def label(study: Path, results: Path, port: int) -> None:
    """Serve a page on which to click the objects, and save the clicks."""
    from objecttwin.captures.instances.segmenting import sam
    from objecttwin.labelling.server import Labelling, Server

    labelling = Labelling(study, results, lambda: sam.Sam(sam.fetch()))
    # Before any thread starts: its import fails if another thread imports meanwhile.
    with suppress(ImportError):
        import_module("open3d")
    with Server(labelling, port) as server, suppress(KeyboardInterrupt):
        click.echo(f"Open {server.url} in a browser. Every change is saved; Ctrl-C ends.")
        with suppress(InputError):  # the page tells of a scene that does not open
            labelling.scene(0)
        server.serve_forever()
    click.echo(f"\nNext: objecttwin run {study}")
    labelling.close()
