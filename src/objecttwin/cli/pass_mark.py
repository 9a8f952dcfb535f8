"""`run --fail-above`: a user's own pass mark, for their CI."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from objecttwin.base.files import read_json
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import SUMMARY_FILE, Layout
from objecttwin.measures.table import HEADLINE

EXIT_STATUS = 3  # an error gives 1, and a mistyped command 2
_TESTED = "the MaskIoU gap at anchor, conditional and complete, in each cell that is no baseline"


class PassMark:
    """The test. Make it before the run, so that one that could never fail is refused at once."""

    def __init__(self, limit: float, study_file: Path, job: JobName) -> None:
        from objecttwin.study.loading import load_study

        if not 0 <= limit < 1:
            raise click.BadParameter("give a gap from 0 to under 1", param_hint="--fail-above")
        study, self._limit, self._cell = load_study(study_file), limit, job.ids
        cells = [(domain, by) for domain in study.domains for by in study.generators]
        cells = [one for one in cells if self._cell in (one, ())]
        self._cells = sorted(one for one in cells if not study.generators[one[1]].baseline)
        if cells and not self._cells:
            raise click.UsageError("--fail-above tests no baseline, and this run has nothing else.")

    def enforce(self, layout: Layout, is_finished: bool) -> None:
        from objecttwin.formats.summary import SUMMARY_VERSION

        head = f"--fail-above {self._limit:g} tests {_TESTED}."
        if not is_finished:
            click.echo(f"{head} FAILED: this run made no tables to test.", err=True)
            raise SystemExit(EXIT_STATUS)
        path = layout.cell(*self._cell) / SUMMARY_FILE if self._cell else layout.summary
        if failing := list(self._failing(read_json(path, SUMMARY_VERSION)["gaps"])):
            outcome = f"FAILED in {len(failing)} of {len(self._cells)}:"
            click.echo("\n".join([f"{head} {outcome}", *failing]), err=True)
            raise SystemExit(EXIT_STATUS)
        click.echo(f"{head} Passed.")

    def _failing(self, gaps: Iterable[Mapping[str, Any]]) -> Iterator[str]:
        """Tests both populations, since a generator that skips hard objects does well on one."""
        tested = {
            (row["domain"], row["generator"], row["population"]): row["gap"]
            for row in gaps
            if (row["endpoint"], row["measure"]) == ("anchor", HEADLINE.name)
        }
        for cell in self._cells:
            found = {name: tested.get((*cell, name)) for name in ("conditional", "complete")}
            faults = [
                f"no {name} gap can be estimated" if gap is None else f"{name} {gap:.6g}"
                for name, gap in found.items()
                if gap is None or gap > self._limit
            ]
            if faults:
                yield f"  {'/'.join(cell)}: {', '.join(faults)}"
