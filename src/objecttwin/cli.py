"""The `objecttwin` command."""

import io
import sys
from typing import Any

import click

from objecttwin.commands.audit import audit
from objecttwin.commands.check import check
from objecttwin.commands.export import export
from objecttwin.commands.export_scan import export_scan
from objecttwin.commands.paid import paid
from objecttwin.commands.running import demo, freeze, run
from objecttwin.commands.scene_bench import scene_bench
from objecttwin.commands.stats import stats
from objecttwin.commands.store import show_store
from objecttwin.errors import InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # ids may hold what the locale cannot
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="objecttwin")
def main() -> None:
    """Measure what a digital twin loses when generated meshes replace scanned objects."""


main.add_command(check)
main.add_command(audit)
main.add_command(demo)
main.add_command(export)
main.add_command(export_scan)
main.add_command(freeze)
main.add_command(paid)
main.add_command(run)
main.add_command(scene_bench)
main.add_command(stats)
main.add_command(show_store)
