"""Repairs to the command with which Snakemake starts itself again inside a cluster job.

As Snakemake 9 and its Slurm plugin write it, that command breaks on a space in Python's path, a
quote or `$` in any other, a comma in a wildcard, and a `%` in the log's folder. It also
leaves out what a group needs to run its jobs side by side.
"""

import shlex
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from snakemake.jobs import GroupJob
from snakemake.logging import logger
from snakemake_interface_executor_plugins import utils
from snakemake_interface_executor_plugins.executors.real import RealExecutor


@cache
def repair_spawning() -> None:
    """Each process that submits or starts a job has parsed the rules, and so has called this."""
    _quote_values()
    _rewrite_command()
    _tell_why_groups_fail()
    with suppress(ImportError):
        _escape_slurm_log()


def _quote_values() -> None:
    original = utils.format_cli_value

    def format_cli_value(value: Any, quote: bool = False, base64_encode: bool = False) -> str:
        if isinstance(value, str) and quote and not base64_encode and not utils.is_quoted(value):
            return shlex.quote(value)
        return original(value, quote, base64_encode)

    utils.format_cli_value = format_cli_value


def _rewrite_command() -> None:
    original = RealExecutor.format_job_exec

    def format_job_exec(self: Any, job: Any) -> str:
        python, flags = self.get_python_executable(), _group_flags(self.workflow)
        by_wildcards = utils.encode_target_jobs_cli_args(job.get_target_spec())
        by_receipt = [str(one.output[0]) for one in (job.jobs if job.is_group() else [job])]
        return (
            original(self, job)
            .replace(utils.format_cli_arg("--target-jobs", by_wildcards), shlex.join(by_receipt), 1)
            .replace(f"{python} -m snakemake", f"{shlex.quote(python)} -m snakemake {flags}", 1)
        )

    RealExecutor.format_job_exec = format_job_exec


def _group_flags(workflow: Any) -> str:
    """So that a group runs as it was sized, and goes on past a job that fails."""
    limits = workflow.resource_settings.resources.items()
    declared = [f"{name}={limit.value}" for name, limit in limits if not name.startswith("_")]
    resources = utils.format_cli_arg("--resources", declared)
    return f"{workflow.spawned_job_args_factory.get_group_args()} {resources} --keep-going"


def _tell_why_groups_fail() -> None:
    """Snakemake drops the executor's message, such as sbatch's refusal, if the job is a group."""
    original = GroupJob.log_error

    def log_error(self: Any, msg: str | None = None, **details: Any) -> None:
        original(self, msg, **details)
        if msg:
            logger.error(msg)

    GroupJob.log_error = log_error


def _escape_slurm_log() -> None:
    import snakemake_executor_plugin_slurm as plugin

    original = plugin.get_submit_command

    def get_submit_command(job: Any, params: dict[str, Any], **options: Any) -> str:
        log = params["slurm_logfile"]
        escaped = Path(str(log.parent).replace("%", "%%")) / log.name
        return original(job, params | {"slurm_logfile": escaped}, **options)

    plugin.get_submit_command = get_submit_command
