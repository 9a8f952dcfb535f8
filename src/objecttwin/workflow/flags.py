"""The flags that the `objecttwin` command hands on to Snakemake."""

import re
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.packaged import WORKFLOW_ROOT

_PROFILES = WORKFLOW_ROOT / "profiles"
# Ours would override these in silence.
_RESERVED = ("--config", "--configfile", "--configfiles", "--directory", "--snakefile")
# The same by their letters, which may follow others that take no value, as in `-nd/x`.
_RESERVED_LETTER = re.compile(r"-[DFSafklnpt]*([Cds])")
_TALKATIVE = {"--verbose", "--printshellcmds", "-p", "--debug-dag"}


def snakemake_flags(typed: Sequence[str]) -> list[str]:
    if reserved := next(filter(None, map(_reserved, typed)), None):
        raise InputError(
            f"{reserved} is not taken here. Put settings in the study file, and name "
            "folders with --results and --store."
        )
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--report", nargs="?", const="report.html")
    known, rest = parser.parse_known_args(typed)
    return [
        # Named, since Snakemake would prefer any ./default or ./profiles/default.
        f"--workflow-profile={_PROFILES / 'default'}",
        *rest,
        *(f"--profile={_profile(name)}" for name in known.profile),
        # Snakemake would take the path from the results folder.
        *([f"--report={Path(known.report).absolute()}"] if known.report else []),
    ]


def _reserved(typed: str) -> str | None:
    """Gives the reserved flag that an argument holds, however it is joined or shortened."""
    if letter := _RESERVED_LETTER.match(typed):
        return f"-{letter[1]}"
    name = typed.partition("=")[0]
    return name if name.strip("-") and any(flag.startswith(name) for flag in _RESERVED) else None


def asks_for_log(typed: Sequence[str]) -> bool:
    return not _TALKATIVE.isdisjoint(typed)


def _profile(name: str) -> str:
    """Gives the user's profile of this name, or else the packaged one."""
    from objecttwin.workflow.repairs import defer_efficiency_report

    defer_efficiency_report()
    from snakemake.cli import get_profile_dir

    if name != "slurm" or get_profile_dir(name):
        return name
    if not find_spec("snakemake_executor_plugin_slurm"):
        raise InputError('Slurm needs an extra. In a checkout, run: pip install ".[slurm]"')
    return str(_PROFILES / name)
