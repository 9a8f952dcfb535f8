"""What the rules ask: a job's files, its token, and the jobs that it comes after."""

import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objecttwin.errors import InputError
from objecttwin.layout import Layout
from objecttwin.names import from_wildcard
from objecttwin.outdated import drop_replaced, set_aside
from objecttwin.plan.jobs import PlannedJob, read_planned
from objecttwin.workflow.lock import hold_lock
from objecttwin.workflow.outcome import failures, outcome_text
from objecttwin.workflow.packaged import DEMO_STUDY

if TYPE_CHECKING:
    from objecttwin.plan.planner import Planner

# `launched` says that the `objecttwin` command will tell the outcome itself.
_CONFIG_KEYS = {"study", "results", "store", "launched"}


@contextmanager
def _ending_on_bad_input() -> Iterator[None]:
    """Snakemake would show an exception from an input function with a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None


class Wiring:
    """Plans in the main process, and only reads the plans where a cluster job parses the rules."""

    def __init__(self, workflow: Any) -> None:
        self._config: Mapping[str, Any] = workflow.config_settings.config
        self._study_files = list(workflow.config_settings.configfiles)
        self._is_main = workflow.is_main_process
        self.layout = Layout(Path(str(self._config.get("results", "results"))))

    def inputs(self, pattern: str) -> Callable[[Any], list[str]]:
        """For the job that `pattern` names with the wildcards filled in."""

        def files(wildcards: Any) -> list[str]:
            job = self._job(pattern.format(**wildcards))
            return [
                str(self.layout.plan(job.name)),
                *(str(self.layout.receipt(one)) for one in job.after),
            ]

        return files

    def token(self, pattern: str) -> Callable[[Any], str]:
        return lambda wildcards: self._job(pattern.format(**wildcards)).token

    def log(self, job: str) -> str:
        return str(self.layout.log(job))

    def all_tables(self, _wildcards: Any) -> list[str]:
        """Snakemake would not rebuild a deleted table that only another table came from."""
        jobs = ["tables", *self._job("tables").after]
        return [file for job in jobs for file in self.layout.targets(job)]

    def on_start(self) -> None:
        shutil.rmtree(self.layout.failures, ignore_errors=True)
        for job in self._planner.planned.values():
            if not job.is_done:
                set_aside(self.layout, self.layout.tables_of(job.name))

    def on_success(self) -> None:
        drop_replaced(self.layout)
        if not self._config.get("launched"):
            planned = self._planner.planned
            last = (
                ["tables"]
                if "tables" in planned
                else [job for job in planned if self.layout.tables_of(job)]
            )
            print("\n".join(outcome_text(self.layout, job) for job in last))

    def on_error(self) -> None:
        if not self._config.get("launched"):
            print("\n".join(f"Error: {line}" for line in failures(self.layout)), file=sys.stderr)

    def _job(self, name: str) -> PlannedJob:
        with _ending_on_bad_input():
            if not self._is_main:
                return read_planned(self.layout, name)
            step, *ids = name.split("/")
            return self._planner.planned.get(name) or getattr(self._planner, step)(
                *(ids if step == "cell" else map(from_wildcard, ids))
            )

    @cached_property
    def _planner(self) -> "Planner":
        from objecttwin.plan.planner import Planner

        if unknown := self._config.keys() - _CONFIG_KEYS:
            raise InputError(
                f"--config takes only results and store, not {', '.join(sorted(unknown))}. "
                "Put the study's settings in its file."
            )
        if len(self._study_files) > 1:
            raise InputError("give one study with --configfile; studies are not merged.")
        study = Path(self._config.get("study") or next(iter(self._study_files), DEMO_STUDY))
        hold_lock(self.layout.work.resolve())
        if study.resolve() == DEMO_STUDY:
            from objecttwin.demo.setup import ensure_demo

            ensure_demo(DEMO_STUDY.parents[1] / "demo")
        store = self._config.get("store")
        return Planner(study, self.layout, Path(str(store)) if store else None)
