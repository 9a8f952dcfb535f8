"""The facts of a run that its verdict needs, and that no table holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from objecttwin.stats.verdict import Circumstances


def circumstances(cells: Sequence[Mapping[str, Any]], bounds: Collection[str]) -> Circumstances:
    """Gathers them from the records of one or more cells. Older records have only some."""
    tasks = [cell["task"] for cell in cells]
    return Circumstances(
        tasks[0]["statistics"]["confidence"],
        {cell["task"]["generator"]: cell["baseline"] for cell in cells if cell.get("baseline")},
        bounds,
        {cell["task"]["domain"]: cell.get("scene_facts", {}) for cell in cells},
        {domain: scenes for task in tasks for domain, scenes in task["excluded"].items()},
        [line for cell in cells for line in cell.get("up_warnings", [])],
    )
