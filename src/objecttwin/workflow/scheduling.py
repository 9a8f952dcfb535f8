"""A repair to Snakemake 9's scheduler, which would take more of a core the longer a run lasts.

Each time that it wakes with jobs waiting, it sets a timer to wake again. Every finished job wakes
it, and so starts one more endless chain of timers.
"""

import time
from functools import cache
from typing import Any

from snakemake.scheduling.job_scheduler import JobScheduler


@cache
def keep_one_timer() -> None:
    original = JobScheduler._schedule_reevalutation  # Snakemake's spelling

    def unless_one_is_set(self: Any, delay_s: float) -> None:
        if (now := time.monotonic()) >= getattr(self, "timer_due", now):
            self.timer_due = now + delay_s / 2  # so that one that rings early still sets the next
            original(self, delay_s)

    JobScheduler._schedule_reevalutation = unless_one_is_set
