"""What a job tests beside its result. Findings are stored apart, and so change no result."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from objecttwin.base.files import write_json
from objecttwin.jobs.job import Job
from objecttwin.jobs.watching import Watch

_FILE = "finding.json"


def cached_finding(
    job: Job[Any],
    watch: Watch,
    part: str,
    settings: Mapping[str, Any],
    inputs: Mapping[str, str | None],
    find: Callable[[], Any],
) -> Any:
    """Gives what `find` returns, as JSON holds it, from the store if it has met these inputs."""

    def compute(folder: Path) -> None:
        write_json(folder / _FILE, {"found": find()})

    entry = job.cached(settings, inputs, watch.guarding(compute), f"({part})", kind="finding")
    return json.loads((entry.folder / _FILE).read_bytes())["found"]
