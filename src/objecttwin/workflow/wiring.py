"""What the rules ask: a job's files, its token, and the jobs that it comes after."""

import logging
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.logging import logger
from snakemake.settings.types import DeploymentMethod

from objecttwin.base.errors import InputError
from objecttwin.base.folder_lock import hold_lock
from objecttwin.base.names import from_wildcard
from objecttwin.base.packaged import DEMO_STUDY
from objecttwin.formats.layout import ORDER, Layout
from objecttwin.formats.outdated import drop_replaced, set_aside
from objecttwin.generators.consent import grant
from objecttwin.jobs.needs import Needs, literal
from objecttwin.jobs.plans import PlannedJob, read_planned
from objecttwin.steps import fork_server
from objecttwin.steps.fork_client import KERNEL_STEPS
from objecttwin.workflow import in_environment
from objecttwin.workflow.outcome import ended_well, failures, is_done, outcome_text
from objecttwin.workflow.scheduling import keep_one_timer
from objecttwin.workflow.spawning import repair_spawning

if TYPE_CHECKING:
    from objecttwin.scene_bench.planner import BenchPlanner
    from objecttwin.steps.planner import Planner

# `launched` says that the `objecttwin` command will tell the outcome itself.
_CONFIG_KEYS = {"study", "bench", "results", "store", "rebuy", "launched"}
_LEAST_JOBS_TO_FORK = 3


@contextmanager
def _ending_on_bad_input() -> Iterator[None]:
    """Snakemake would show an exception from an input function with a traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        raise SystemExit(1) from None


class JobRule:
    """The directives of the rule for the jobs that `pattern` names with the wildcards filled in."""

    def __init__(self, wiring: "Wiring", pattern: str, needs: Needs) -> None:
        self._wiring, self._pattern = wiring, pattern
        self.outputs = wiring.layout.targets(pattern)
        self.log = str(wiring.layout.log(pattern))
        self.resources = needs.resources(self._job, self._n_gathered)
        self._group = needs.group_of(self._job, self._n_gathered)
        self.group = self._group_apart_from_freezing if needs.group == "scenes" else self._group
        self.command = wiring.command + (" 2> {log:q}" if needs.tells_user else " > {log:q} 2>&1")
        self.environment = needs.environment_of(self._job)

    def inputs(self, wildcards: Any) -> list[str]:
        job, layout = self._job(wildcards), self._wiring.layout
        return [str(layout.plan(job.name)), *(str(layout.receipt(one)) for one in job.after)]

    def token(self, wildcards: Any) -> str:
        return self._job(wildcards).token

    def _job(self, wildcards: Any) -> PlannedJob:
        return self._wiring.job(self._pattern.format(**wildcards))

    def _group_apart_from_freezing(self, wildcards: Any) -> Any:
        """A group with jobs both before and after generation would wait for itself."""
        group = self._group(wildcards) if callable(self._group) else self._group
        ids = (wildcards.get(key) for key in ("domain", "scene", "generator"))
        if group == "scenes" and wildcards.get("generator"):
            scoring = self._wiring.job("/".join(["score", *ids]))
            return "generated" if "service" in scoring.task.get("settings", {}) else group
        return group

    def _n_gathered(self, wildcards: Any) -> int:
        return self._wiring.n_gathered(self._job(wildcards).name)


class Wiring:
    """Plans in the main process, and only reads the plans where a cluster job parses the rules."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._config: Mapping[str, Any] = workflow.config_settings.config
        self._study_files = list(workflow.config_settings.configfiles)
        self.job = cache(self._look_up)
        self.n_gathered = cache(self._count_gathered)
        self.layout = Layout(Path(str(self._config.get("results", "results"))))
        with _ending_on_bad_input():
            if set(str(self.layout.root)) & set("{}"):
                raise InputError(
                    f"{self.layout.root}: Snakemake would read these braces as a wildcard. Use "
                    "`--directory FOLDER --config results=.`, or `objecttwin run --results FOLDER`."
                )
        repair_spawning()
        keep_one_timer()
        if workflow.is_main_process:
            logger.addFilter(self._notice_nothing_to_do)

    @property
    def command(self) -> str:
        """Every rule's shell command, but for where its output goes."""
        start = [sys.executable, "-P", "-m", "objecttwin.steps"]
        if DeploymentMethod.CONDA in self._workflow.deployment_settings.deployment_method:
            installed_in = str(distribution("objecttwin").locate_file(""))
            start = ["python", "-P", in_environment.__file__, installed_in]
        fixed = literal(shlex.join([*start, str(self.layout.root)]))
        return fixed + " {params.job:q} {params.token} {threads}"

    def all_tables(self, _wildcards: Any) -> list[str]:
        """Snakemake would not rebuild a deleted table that only another table came from."""
        if "sensitivity" in self._workflow.dag_settings.targets:
            self.job("sensitivity")  # before the report, which then shows it
        jobs = ["report", "tables", *self.job("tables").after]
        return [file for job in jobs for file in self.layout.targets(job)]

    def on_start(self) -> None:
        shutil.rmtree(self.layout.failures, ignore_errors=True)
        for job in self._planner.planned.values():
            if not job.is_done:
                set_aside(self.layout, self.layout.tables_of(job.name))
                if job.name == "sensitivity":  # which this run may not make again
                    set_aside(self.layout, [self.layout.provenance(job.name)])
                if job.name == "report":  # its figures and tables are as easily misread
                    set_aside(self.layout, self.layout.paper_files())
        if self._gains_by_forking():
            fork_server.start()

    def _gains_by_forking(self) -> bool:
        """Only for jobs that run here and in this environment. On macOS, forking is not safe."""
        workflow, jobs = self._workflow, self._planner.planned.values()
        waiting = sum(not job.is_done and job.name.split("/")[0] in KERNEL_STEPS for job in jobs)
        return (
            waiting >= _LEAST_JOBS_TO_FORK
            and sys.platform == "linux"
            and workflow.is_main_process
            and workflow.local_exec
            and not workflow.touch
            and not workflow.deployment_settings.deployment_method
        )

    def on_success(self) -> None:
        drop_replaced(self.layout)
        self._tell_outcome()

    def on_error(self) -> None:
        if not self._config.get("launched"):
            print("\n".join(f"Error: {line}" for line in failures(self.layout)), file=sys.stderr)

    def _notice_nothing_to_do(self, record: logging.LogRecord) -> bool:
        """Snakemake calls no handler for a run that has no job."""
        if record.msg == NOTHING_TO_BE_DONE_MSG and not self._workflow.dryrun:
            self._tell_outcome()
        return True

    def _tell_outcome(self) -> None:
        if self._config.get("launched"):
            ended_well(self.layout).touch()
            return
        planned = self._planner.planned
        for job in ["tables"] if "tables" in planned else planned:
            if self.layout.tables_of(job) and is_done(self.layout, job):
                print(outcome_text(self.layout, job))

    @_ending_on_bad_input()
    def _look_up(self, name: str) -> PlannedJob:
        if not self._workflow.is_main_process:
            return read_planned(self.layout, name)
        if name == ORDER and set(self._workflow.dag_settings.targets) <= {"all"}:
            # With `--until`, Snakemake may ask for this job first, and then lists the plans once.
            self.job("report")
        step, *ids = name.split("/")
        return self._planner.planned.get(name) or getattr(self._planner, step)(
            *(ids if step == "cell" else map(from_wildcard, ids))
        )

    def _count_gathered(self, name: str) -> int:
        """The jobs of single scenes whose rows reach this one."""
        return sum(
            1 if one.count("/") > 1 and not one.startswith("cell/") else self.n_gathered(one)
            for one in self.job(name).after
        )

    @cached_property
    def _planner(self) -> "Planner | BenchPlanner":
        if request := self._path("bench"):
            from objecttwin.scene_bench.planner import BenchPlanner

            hold_lock(self.layout.work.resolve())
            return BenchPlanner(request, self.layout, self._path("store"))
        from objecttwin.steps.planner import Planner

        if unknown := self._config.keys() - _CONFIG_KEYS:
            raise InputError(
                f"--config takes only results, store and rebuy, not {', '.join(sorted(unknown))}. "
                "Put the study's settings in its file."
            )
        if len(self._study_files) > 1:
            raise InputError("give one study with --configfile; studies are not merged.")
        study = self._path("study") or Path(next(iter(self._study_files), DEMO_STUDY))
        hold_lock(self.layout.work.resolve())
        if study.resolve() == DEMO_STUDY:
            from objecttwin.demo.setup import ensure_demo

            ensure_demo(DEMO_STUDY.parents[1] / "demo")
        grant([str(self._config.get("rebuy") or "")])
        planner = Planner(study, self.layout, self._path("store"))
        asked = self._workflow.dag_settings
        # Completion only by name: new images would outdate all that was bought from the old.
        forced = {*map(str, asked.forcerun or ()), *["generate_scene"] * asked.forceall}
        planner.generation.forced = [rule.removesuffix("_scene") for rule in forced]
        return planner

    def _path(self, key: str) -> Path | None:
        if not (value := self._config.get(key)):
            return None
        return Path(from_wildcard(value) if self._config.get("launched") else str(value))
