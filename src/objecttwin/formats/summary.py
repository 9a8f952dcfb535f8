"""`summary.json`: the gaps, and what a reader must know to read them."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

from objecttwin.base.files import write_json
from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import origins_of_domains

SUMMARY_VERSION = 1
_WARNINGS_SHOWN = 12


class Summarized(TypedDict):
    """What a summary repeats of its job's task."""

    statistics: dict[str, Any]
    excluded: dict[str, dict[str, str]]  # domain to scene to reason


def write_summary(
    path: Path,
    gaps: Sequence[Mapping[str, Any]],
    task: Summarized,
    warnings: list[str],
    **more: Any,
) -> None:
    summary = {
        "format_version": SUMMARY_VERSION,
        "objecttwin": version("objecttwin"),
        "statistics": task["statistics"],
        "excluded": task["excluded"],
        "warnings": warnings,
        "depth_origin": origins_of_domains(gaps),
        "gaps": list(gaps),
    }
    write_json(path, summary | more, indent=1)


def remarks(record: Mapping[str, Any], path: Path, most: int = _WARNINGS_SHOWN) -> list[str]:
    """Gives the lines under a table: every excluded scene, and the first warnings."""
    lines = [
        f"Excluded {domain}/{scene}: {reason}"
        for domain, scenes in record["excluded"].items()
        for scene, reason in scenes.items()
    ]
    lines += [f"Warning: {warning}" for warning in record["warnings"][:most]]
    if (rest := len(record["warnings"]) - most) > 0:
        lines.append(f"{counted(rest, 'more warning is', 'more warnings are')} in {path}.")
    return lines
