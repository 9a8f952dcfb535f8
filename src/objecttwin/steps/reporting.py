"""What the report's two steps share."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from objecttwin.base.digests import digest_if_readable
from objecttwin.base.errors import InputError
from objecttwin.jobs.job import Job


def verified_tables(job: Job, *earlier_jobs: str) -> dict[str, str | None]:
    """The digests of the Parquet tables and the summary that those jobs wrote."""
    digests: dict[str, str | None] = {}
    for earlier in earlier_jobs:
        for name, digest in job.record_of(earlier)["published"].items():
            path = job.layout.root / name
            if path.suffix == ".parquet" or path == job.layout.summary:
                if digest_if_readable(path) != digest:
                    raise InputError(
                        f"{path.resolve()} has been altered. Delete it, and run again."
                    )
                digests[name] = digest
    return digests


def asset_of(lineage: Mapping[str, Any]) -> Path | None:
    """From a score record's lineage of one instance. A baseline has no file."""
    files = lineage["files"]
    return next((Path(files[name]) for name in files if name.startswith("asset")), None)


def remove_dropped(job: Job, published: Iterable[Path]) -> None:
    """The files that this job wrote last time and no longer does, even where set aside."""
    layout, kept = job.layout, set(published)
    for name in job.previous_record().get("published", {}):
        path = layout.root / name
        if path not in kept and path.resolve().is_relative_to(layout.report.resolve()):
            path.unlink(missing_ok=True)
            (layout.outdated / name).unlink(missing_ok=True)
