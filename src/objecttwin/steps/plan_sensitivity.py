"""Planning the sensitivity target: a `rescore` job a scene, then the tables."""

from typing import TYPE_CHECKING

from objecttwin.formats.layout import job_name
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.plans import PlannedJob
from objecttwin.steps.plan_generation import Settle

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_JOB = "sensitivity"


class Variants:
    def __init__(self, planner: "Planner", settle: Settle) -> None:
        self._planner, self._settle, self._study = planner, settle, planner.study

    def rescore(self, domain: str, scene: str) -> PlannedJob:
        planner, generators = self._planner, sorted(self._study.generators)
        scored = [planner.score(domain, scene, by) for by in (SCAN, *generators)]
        task = {
            "domain": domain,
            "scene": scene,
            "generators": generators,
            "sensitivity": self._study.sensitivity.model_dump(),
            "renderer": self._study.renderer,
        }
        after = [planner.freeze(domain, scene), *scored]
        return self._settle(job_name("rescore", domain, scene), task, after)

    def sensitivity(self) -> PlannedJob:
        planner = self._planner
        # First, so that requests to services are counted as for the study alone.
        tables = planner.planned.get("tables") or planner.tables()
        scenes = {domain: planner.scenes(domain).used for domain in self._study.domains}
        rescored = [self.rescore(domain, scene) for domain in scenes for scene in scenes[domain]]
        task = {"scenes": scenes, "statistics": self._study.statistics.model_dump()}
        return self._settle(_JOB, task, [tables, *rescored])

    def for_report(self) -> list[PlannedJob]:
        """The job, if it has been asked for, or was in an earlier run and still stands."""
        if asked := self._planner.planned.get(_JOB):
            return [asked]
        if self._planner.layout.provenance(_JOB).exists() and (kept := self.sensitivity()).is_done:
            return [kept]
        return []
