"""The repair to Snakemake's scheduler."""

from threading import Semaphore
from types import SimpleNamespace

from snakemake.scheduling.job_scheduler import JobScheduler

from objecttwin.workflow.scheduling import keep_one_timer


def test_many_requests_wake_the_scheduler_once_and_it_can_ask_again():
    keep_one_timer()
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
