"""What the study, as it is now, would ask of each job."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.whereabouts import Whereabouts
from objecttwin.base.errors import InputError
from objecttwin.formats.job_names import JobName
from objecttwin.jobs.plans import Plan
from objecttwin.steps.planner import Planner


class Present:
    def __init__(self, chain: Chain, study: Path | None) -> None:
        self._whereabouts = Whereabouts(chain, study)
        self.study = self._whereabouts.study
        self.study_error: str | None = None
        self.plans: dict[JobName, Plan[Any]] = {}
        self.errors: dict[JobName, str] = {}  # why a job can no longer be planned
        if not self.study:
            return
        try:
            planner = Planner(self.study, chain.layout, is_audit=True)
        except InputError as error:
            self.study_error = str(error)
            return
        for link in self._whereabouts.naming:
            try:
                planner.plan(link.job)
            except (InputError, OSError) as error:
                self.errors[link.job] = str(error)
        self.plans = planner.plans

    def locator(self, link: Link) -> Callable[[str], Path]:
        """Makes the function from a path that a job recorded to where that file should be now."""
        plan = self.plans.get(link.job)
        return self._whereabouts.locator(link, plan.task if plan else None)
