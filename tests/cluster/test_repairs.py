"""The repairs to Snakemake."""

import subprocess
import sys
from threading import Semaphore
from types import SimpleNamespace

import pytest
from snakemake.jobs import GroupJob
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake_interface_executor_plugins import utils
from snakemake_interface_executor_plugins.executors.real import RealExecutor

from objecttwin.workflow.repairs import repair_snakemake


def test_many_requests_wake_the_scheduler_once_and_it_can_ask_again():
    repair_snakemake()
    scheduler = SimpleNamespace(_open_jobs=Semaphore(0))
    JobScheduler._schedule_reevalutation(scheduler, 0.01)
    assert scheduler._open_jobs.acquire(timeout=30)
    scheduler.timer_due += 3600  # as if that timer were still to ring
    for _ in range(50):
        JobScheduler._schedule_reevalutation(scheduler, 0)
    assert not scheduler._open_jobs.acquire(timeout=0.05)
    scheduler.timer_due -= 3600
    JobScheduler._schedule_reevalutation(scheduler, 0)
    assert scheduler._open_jobs.acquire(timeout=30)


def test_the_slurm_plugin_loads_pandas_only_for_an_efficiency_report():
    pytest.importorskip("snakemake_executor_plugin_slurm", exc_type=ImportError)
    program = """
import sys
from objecttwin.workflow.repairs import defer_efficiency_report
defer_efficiency_report()
import snakemake_executor_plugin_slurm as plugin
print("pandas" in sys.modules)
from snakemake_executor_plugin_slurm.efficiency_report import parse_maxrss
print(parse_maxrss("2G"))
sys.modules[parse_maxrss.__module__].create_efficiency_report = print
plugin.create_efficiency_report("passed", "on", sep="-")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.split() == ["False", "2048.0", "passed-on"], run.stderr


def test_a_repair_whose_place_has_gone_is_left_out_and_the_others_are_made(monkeypatch):
    monkeypatch.delattr(JobScheduler, "_schedule_reevalutation")
    monkeypatch.delattr(utils, "format_cli_value")
    monkeypatch.setitem(sys.modules, "snakemake_executor_plugin_slurm", None)
    monkeypatch.setattr(RealExecutor, "format_job_exec", lambda *_: "as Snakemake wrote it")
    monkeypatch.setattr(GroupJob, "log_error", plain := lambda *_: None)
    repair_snakemake.__wrapped__()
    assert not hasattr(JobScheduler, "_schedule_reevalutation")
    assert GroupJob.log_error is not plain
    unknown_executor = SimpleNamespace()
    assert RealExecutor.format_job_exec(unknown_executor, None) == "as Snakemake wrote it"
