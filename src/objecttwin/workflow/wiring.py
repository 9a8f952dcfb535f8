"""Between Snakemake and the planner: which batches there are, which must run, and the outcome."""

import json
import logging
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

from objecttwin.base.errors import InputError, told
from objecttwin.base.folder_lock import hold_lock
from objecttwin.base.names import from_wildcard
from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.formats.job_names import REPORT, SENSITIVITY, TABLES, JobName
from objecttwin.formats.layout import Layout
from objecttwin.generators.consent import grant
from objecttwin.jobs.plans import Batch, Plan, Task
from objecttwin.workflow import in_environment
from objecttwin.workflow.outcome import FINISHED, STARTED, failures, outcome_text
from objecttwin.workflow.repairs import repair_snakemake, retry_unless
from objecttwin.workflow.rules import Jobs, literal

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner
    from objecttwin.steps.tidying import Tidier
    from objecttwin.workflow.batching import Batcher

# `launched` says that the `objecttwin` command will tell the outcome itself.
_CONFIG_KEYS = {"study", "bench", "results", "store", "rebuy", "launched"}


@contextmanager
def _ending_on_bad_input() -> Iterator[None]:
    """Ends the run with one line, where Snakemake would show a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {told(error)}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None


class Wiring:
    """Plans in the main process, and only reads the plans where a cluster job parses the rules.

    Nothing is written, or taken away from an earlier run, until `on_start`.
    """

    def __init__(self, workflow: Any) -> None:
        self.workflow = workflow
        self.rules: dict[str, Jobs] = {}
        self._config: Mapping[str, Any] = workflow.config_settings.config
        # We read the study ourselves. Snakemake would expand its aliases, to hash its own copy.
        for key in workflow.config.keys() - _CONFIG_KEYS:
            del workflow.config[key]
        self._batches: dict[str, Batch] = {}
        self._will_run, self._has_started = cache(self._is_to_run), False
        self.layout = Layout(Path(str(self._config.get("results", "results"))))
        with _ending_on_bad_input():
            if set(str(self.layout.root)) & set("{}"):
                raise InputError(
                    f"{self.layout.root}: Snakemake would read these braces as a wildcard. Use "
                    "`--directory FOLDER --config results=.`, or `objecttwin run --results FOLDER`."
                )
        repair_snakemake()
        if workflow.is_main_process:
            logger.addFilter(self._notice_nothing_to_do)
            retry_unless(self._met_bad_input_alone)

    def jobs(self, rule: str, pattern: str) -> Jobs:
        return self.rules.setdefault(rule, Jobs(self, rule, pattern))

    def command(self, redirect: str = "> {log:q} 2>&1") -> str:
        """Gives the shell command that runs a batch, and writes its listing."""
        start = [sys.executable, "-P", "-m", "objecttwin.steps"]
        if DeploymentMethod.CONDA in self.workflow.deployment_settings.deployment_method:
            installed_in = str(distribution("objecttwin").locate_file(""))
            start = ["python", "-P", in_environment.__file__, installed_in]
        fixed = literal(shlex.join([*start, str(self.layout.root)]))
        return f"{fixed} {{params.batch:q}} {{threads}} {{output.listing:q}} {redirect}"

    def batch(self, name: str) -> Batch:
        if name not in self._batches:
            self._batches[name] = self._look_up(JobName(name))
        return self._batches[name]

    @_ending_on_bad_input()
    def _look_up(self, name: JobName) -> Batch:
        if not self.workflow.is_main_process:
            return Batch.read(self.layout, name)
        batch = self._batcher.named(name)
        batch = replace(batch, after=[*filter(self._is_waited_for, batch.after)])
        # Snakemake goes by times, and would miss most of what outdates a result.
        if not all(self._planner.is_done(plan.name) for plan in batch.plans):
            self.workflow.dag.forcefiles.update(self._outputs(name))
        if getattr(self.workflow.execution_settings, "no_hooks", 0) and not self.workflow.dryrun:
            batch.write(self.layout)
            self._withdraw(batch.plans)
        return batch

    def _is_waited_for(self, name: str) -> bool:
        """Whether a batch is an input. It is not if its jobs were all done in other batches."""
        jobs = (plan.name for plan in self.batch(name).plans)
        return any(map(self._will_run, jobs)) or Path(self._outputs(name)[0]).exists()

    def _is_to_run(self, job: JobName) -> bool:
        asked, earlier = self.workflow.dag_settings, self._planner.plans[job].after
        named = (self.rules[one].names.fullmatch(job) for one in self.rules.keys() & asked.forcerun)
        is_forced = asked.forceall or any(named) or any(map(self._will_run, earlier))
        return not self._planner.is_done(job) or is_forced

    def _outputs(self, batch: str) -> list[str]:
        return [output for jobs in self.rules.values() for output in jobs.outputs_of(batch)]

    @_ending_on_bad_input()
    def on_start(self) -> None:
        self._has_started = True
        shutil.rmtree(self.layout.failures, ignore_errors=True)
        self._tell_command(STARTED)
        self._withdraw(self._planner.plans.values())
        for batch in self._batches.values():
            batch.write(self.layout)

    def _withdraw(self, plans: Iterable[Plan[Task]]) -> None:
        for name in [plan.name for plan in plans if self._will_run(plan.name)]:
            self._tidier.withdraw(name)

    def _met_bad_input_alone(self, snakemake_jobs: list[Any]) -> bool:
        batches = (self.batch(job.params.batch) for job in snakemake_jobs if job.params)
        jobs = (plan.name for batch in batches for plan in batch.plans)
        failed = [job for job in jobs if self.layout.failure(job).exists()]
        return bool(failed) and all(self.layout.refusal(job).exists() for job in failed)

    def on_success(self) -> None:
        self._end()

    def on_error(self) -> None:
        if not self._config.get("launched"):
            print("\n".join(f"Error: {line}" for line in failures(self.layout)), file=sys.stderr)

    def _notice_nothing_to_do(self, record: logging.LogRecord) -> bool:
        """Ends a run that has no job, for which Snakemake calls no handler."""
        if record.msg == NOTHING_TO_BE_DONE_MSG and not self.workflow.dryrun:
            self._end()
        return True

    @_ending_on_bad_input()
    def _end(self) -> None:
        """Clears what is not of the present study, and tells the outcome."""
        planner, layout = self._planner, self.layout
        finished = [
            name
            for name in [*planner.plans]
            if planner.is_done(name) or (self._has_started and layout.receipt(name).exists())
        ]
        for line in self._tidier.finish(set(finished)):
            print(line, flush=True)
        finished = [*filter(layout.tables_of, finished)]
        if not self._tell_command(FINISHED + json.dumps(finished)):
            for job in finished:
                if job == TABLES or TABLES not in planner.plans:
                    print(outcome_text(layout, job, finished, planner.study))

    def _tell_command(self, line: str) -> bool:
        """Tells the `objecttwin` command, and gives whether that is what started the run."""
        if is_launched := bool(self._config.get("launched")):
            print(line, file=sys.stderr, flush=True)
        return is_launched

    @cached_property
    def _tidier(self) -> "Tidier":
        from objecttwin.steps.tidying import Tidier

        return Tidier(self._planner)

    @cached_property
    def _batcher(self) -> "Batcher":
        from objecttwin.workflow.batching import Batcher

        return Batcher(self._planner)

    @cached_property
    def _planner(self) -> "Planner":
        from objecttwin.steps.planner import Planner

        asked, request = self.workflow.dag_settings, self._path("bench")
        forced = {
            JobName(self.rules[rule].pattern).step for rule in self.rules.keys() & asked.forcerun
        }
        # Completion only by name: new images would outdate all that was bought from the old.
        forced |= {"generate"} if asked.forceall else set()
        file = request or self._study_file()
        hold_lock(self.layout.work.resolve())
        if file.resolve() == DEMO_STUDY:
            from objecttwin.demo.setup import ensure_demo

            ensure_demo(DEMO_STUDY.parents[1] / "demo")
        grant([str(self._config.get("rebuy") or "")])
        store = self._path("store")
        planner = Planner(file, self.layout, store, forced=forced, is_bench=bool(request))
        # Now, since Snakemake may ask for the jobs in any order: the report shows sensitivity if
        # that is planned, and the order to services is for all the cells that are.
        if "sensitivity" in asked.targets:
            planner.plan(SENSITIVITY)
        elif not request and set(asked.targets) <= {"all", "study"}:
            planner.plan(REPORT)
        return planner

    def _study_file(self) -> Path:
        if unknown := self._config.keys() - _CONFIG_KEYS:
            raise InputError(
                f"--config takes only results, store and rebuy, not {', '.join(sorted(unknown))}. "
                "Put the study's settings in its file."
            )
        file, *others = self.workflow.config_settings.configfiles or [DEMO_STUDY]
        if others:
            raise InputError("give one study with --configfile; studies are not merged.")
        return self._path("study") or Path(file)

    def _path(self, key: str) -> Path | None:
        if not (value := self._config.get(key)):
            return None
        return Path(from_wildcard(value) if self._config.get("launched") else str(value))
