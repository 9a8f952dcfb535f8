"""The `objecttwin` command."""

import io
import sys
from typing import Any

import click

from objecttwin.base.errors import InputError, told
from objecttwin.cli import (
    audit,
    check,
    export,
    export_scan,
    init,
    label,
    paid,
    report,
    running,
    scene_bench,
    stats,
    store,
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # ids may hold what the locale cannot
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            raise click.ClickException(told(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="objecttwin")
def main() -> None:
    """Measure what a digital twin loses when generated meshes replace scanned objects."""


main.add_command(check.check)
main.add_command(audit.audit)
main.add_command(running.demo)
main.add_command(export.export)
main.add_command(export_scan.export_scan)
main.add_command(running.freeze)
main.add_command(init.init)
main.add_command(label.label)
main.add_command(paid.paid)
main.add_command(report.report)
main.add_command(running.run)
main.add_command(scene_bench.scene_bench)
main.add_command(stats.stats)
main.add_command(store.show_store)
