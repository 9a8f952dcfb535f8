"""Repairs to Snakemake 9 and its Slurm plugin: the one place that reaches into them.

Each repair says which fault it mends. Where what it would change has gone, it is left out, and
Snakemake behaves as it does by itself.
"""

import os
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from snakemake.logging import logger


@cache
def repair_snakemake() -> None:
    """Applies the repairs. Each process that submits or starts a job calls this from the rules."""
    for repair in (
        _keep_one_timer,
        _record_without_pandas,
        _quote_values,
        _rewrite_command,
        _tell_why_groups_fail,
        _escape_slurm_log,
        _keep_slurm_conf,
    ):
        with suppress(AttributeError, ImportError):
            repair()


def retry_unless(is_hopeless: Callable[[list[Any]], bool]) -> None:
    """Keeps Snakemake from retrying a job or group for which that is pointless.

    It cannot tell bad input from a lack of memory, and would queue the job again for both.
    """

    def unless_hopeless(original: property) -> property:
        def restart_times(job: Any) -> int:
            members = job.jobs if job.is_group() else [job]
            return 0 if is_hopeless([*members]) else original.__get__(job)

        return property(restart_times)

    with suppress(AttributeError, ImportError):
        from snakemake.jobs import GroupJob, Job

        for kind in (Job, GroupJob):
            kind.restart_times = unless_hopeless(kind.restart_times)


def defer_efficiency_report() -> None:
    """Puts off loading the Slurm plugin's efficiency report until one is made.

    Snakemake loads every plugin, even for a local run, and that module brings pandas: 0.4 s.
    """
    stand_in = ModuleType(name := "snakemake_executor_plugin_slurm.efficiency_report")

    def real(attribute: str) -> Any:
        if attribute.startswith("__"):  # the import system's own questions
            raise AttributeError(attribute)
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
        return getattr(import_module(name), attribute)

    def create_efficiency_report(*arguments: Any, **options: Any) -> Any:
        return real("create_efficiency_report")(*arguments, **options)

    vars(stand_in).update(__getattr__=real, create_efficiency_report=create_efficiency_report)
    sys.modules.setdefault(name, stand_in)


def _keep_one_timer() -> None:
    """Keeps the scheduler from taking more of a core the longer a run lasts.

    Each time that it wakes with jobs waiting, it sets a timer to wake again. Every finished job
    wakes it, and so starts one more endless chain of timers.
    """
    from snakemake.scheduling.job_scheduler import JobScheduler

    original = JobScheduler._schedule_reevalutation  # Snakemake's spelling

    def unless_one_is_set(self: Any, delay_s: float) -> None:
        if (now := time.monotonic()) >= getattr(self, "timer_due", now):
            self.timer_due = now + delay_s / 2  # so that one that rings early still sets the next
            original(self, delay_s)

    JobScheduler._schedule_reevalutation = unless_one_is_set


def _record_without_pandas() -> None:
    """Keeps Snakemake from loading pandas, 0.3 s, to ask if a job's parameter is a data frame."""
    from snakemake.persistence import PersistenceBase

    original, plain = (
        PersistenceBase._serialize_param_pandas,
        PersistenceBase._serialize_param_builtin,
    )

    def serialize(self: Any, value: Any) -> Any:
        return (original if "pandas" in sys.modules else plain)(self, value)

    PersistenceBase._serialize_param_pandas = serialize


def _quote_values() -> None:
    """Quotes the values in a cluster job's command, which breaks on a quote or `$` in a path."""
    from snakemake_interface_executor_plugins import utils

    original = utils.format_cli_value

    def format_cli_value(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
        if isinstance(value, str) and quote and not base64_encode and not utils.is_quoted(value):
            return shlex.quote(value)
        return original(value, quote, base64_encode)

    utils.format_cli_value = format_cli_value


def _rewrite_command() -> None:
    """Mends the command with which Snakemake starts itself again inside a cluster job.

    That breaks on a space in Python's path and on a comma in a wildcard. It also leaves out what
    a group needs to run as it was sized, and to go on past a job that fails.
    """
    from snakemake_interface_executor_plugins.executors.real import RealExecutor
    from snakemake_interface_executor_plugins.utils import (
        encode_target_jobs_cli_args,
        format_cli_arg,
    )

    original = RealExecutor.format_job_exec

    def format_job_exec(self: Any, job: Any) -> str:
        command = original(self, job)
        with suppress(AttributeError):
            python, limits = self.get_python_executable(), self.workflow.resource_settings.resources
            declared = [f"{name}={one.value}" for name, one in limits.items() if name[0] != "_"]
            flags = self.workflow.spawned_job_args_factory.get_group_args()
            flags += f" {format_cli_arg('--resources', declared)} --keep-going"
            by_wildcards = encode_target_jobs_cli_args(job.get_target_spec())
            by_output = [str(one.output[0]) for one in (job.jobs if job.is_group() else [job])]
            start = f"{shlex.quote(python)} -m objecttwin.workflow {flags}"
            return command.replace(
                format_cli_arg("--target-jobs", by_wildcards), shlex.join(by_output), 1
            ).replace(f"{python} -m snakemake", start, 1)
        return command

    RealExecutor.format_job_exec = format_job_exec


def _tell_why_groups_fail() -> None:
    """Logs the executor's message, such as sbatch's refusal, which is dropped for a group."""
    from snakemake.jobs import GroupJob

    original = GroupJob.log_error

    def log_error(self: Any, msg: str | None = None, **details: Any) -> None:
        original(self, msg, **details)
        if msg:
            logger.error(msg)

    GroupJob.log_error = log_error


def _escape_slurm_log() -> None:
    """Escapes a `%` in the folder of Slurm's log, where sbatch would read a pattern."""
    import snakemake_executor_plugin_slurm as plugin

    original = plugin.get_submit_command

    def get_submit_command(job: Any, params: dict[str, Any], **options: Any) -> str:
        log = params["slurm_logfile"]
        escaped = Path(str(log.parent).replace("%", "%%")) / log.name
        return original(job, params | {"slurm_logfile": escaped}, **options)

    plugin.get_submit_command = get_submit_command


def _keep_slurm_conf() -> None:
    """Keeps `SLURM_CONF` in a run that starts inside a job, or `sbatch` finds no cluster.

    The plugin drops it with the variables of the job, whose memory request would clash with ours.
    """
    import snakemake_executor_plugin_slurm as plugin

    original = plugin.delete_slurm_environment

    def delete_slurm_environment() -> None:
        kept = {name: value for name, value in os.environ.items() if name.startswith("SLURM_CONF")}
        original()
        os.environ.update(kept)

    plugin.delete_slurm_environment = delete_slurm_environment
