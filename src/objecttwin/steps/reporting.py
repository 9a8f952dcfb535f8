"""What the steps that read earlier tables share."""

from collections.abc import Iterable
from pathlib import Path

from objecttwin.base.files import read_unaltered
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Task


def verified_tables(job: Job[Task], *earlier_jobs: str) -> dict[str, str | None]:
    """Checks and gives the digests of the Parquet tables and the summary that those jobs wrote."""
    digests: dict[str, str | None] = {}
    for earlier in earlier_jobs:
        for name, digest in job.record_of(earlier)["published"].items():
            path = job.layout.root / name
            if path.suffix == ".parquet" or path == job.layout.summary:
                read_unaltered(path, digest, "Delete it, and run again.")
                digests[name] = digest
    return digests


def remove_dropped(job: Job[Task], published: Iterable[Path]) -> None:
    """Deletes the files that this job wrote last time and no longer does, even where set aside."""
    layout, kept = job.layout, set(published)
    for name in job.previous_record().get("published", {}):
        path = layout.root / name
        if path not in kept and path.resolve().is_relative_to(layout.report.resolve()):
            path.unlink(missing_ok=True)
            (layout.outdated / name).unlink(missing_ok=True)
