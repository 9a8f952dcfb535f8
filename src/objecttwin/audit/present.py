"""The study as it is now: where it and its inputs are, and what it would ask of each job."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.values import pairs
from objecttwin.base.errors import InputError
from objecttwin.base.names import from_wildcard
from objecttwin.formats.layout import Layout
from objecttwin.jobs.plans import PlannedJob
from objecttwin.steps.planner import Planner


class _DryPlanner(Planner):
    """Writes no plan."""

    def _settle(self, name: str, task: dict[str, Any], after: Sequence[PlannedJob]) -> PlannedJob:
        job = PlannedJob(name, "", tuple(one.name for one in after), json.loads(json.dumps(task)))
        return self.planned.setdefault(name, job)

    def _check_control(self, name: str) -> None:
        """A control's results can be audited where it is not installed."""

    def _check_renderer(self) -> tuple[str, ...]:
        return ()  # a GPU's results can be audited without one


class Present:
    def __init__(self, chain: Chain, study: Path | None) -> None:
        self._root = chain.layout.root
        named = [link for link in chain.links.values() if "study" in link.task]
        if study is None and named:
            study = self._find_study(max(named, key=lambda link: link.run["finished_at"]))
        self.study = study and study.absolute()
        self.study_error: str | None = None
        self.tasks: dict[str, dict[str, Any]] = {}
        self.planned: dict[str, PlannedJob] = {}
        self.errors: dict[str, str] = {}  # why a job can no longer be planned
        self._folders: dict[str, str] = {}
        if self.study:
            folder = str(self.study.parent)
            self._folders = {str(Path(link.task["study"]).parent): folder for link in named}
            self._plan(self.study, chain.layout, named)

    def _find_study(self, link: Link) -> Path:
        """A copy that came along with the results goes before the original."""
        beside = Path(os.path.normpath(self._root / link.run["study"]))
        has_moved = link.run["results"] != str(self._root)
        return beside if has_moved and beside.is_file() else Path(link.task["study"])

    def _plan(self, study: Path, layout: Layout, links: list[Link]) -> None:
        try:
            planner = _DryPlanner(study, layout)
        except InputError as error:
            self.study_error = str(error)
            return
        planner.generation.is_ordering = False
        for link in links:
            ids = link.job.split("/")[1:]
            try:
                getattr(planner, link.step)(
                    *(ids if link.step == "cell" else map(from_wildcard, ids))
                )
            except (InputError, OSError) as error:
                self.errors[link.job] = str(error)
        self.planned = planner.planned
        self.tasks = {name: job.task for name, job in self.planned.items()}

    def locator(self, link: Link) -> Callable[[str], Path]:
        """From a path that a job recorded to where that file should be now."""
        moves = self._folders | {link.run["results"]: str(self._root)}
        for pair in pairs(link.task, self.tasks.get(link.job)):
            if pair.are_paths:
                moves[pair.old] = pair.new
        longest_first = sorted(moves, key=len, reverse=True)

        def locate(path: str) -> Path:
            for old in longest_first:
                if f"{path}/".startswith(f"{old}/"):
                    return Path(moves[old] + path[len(old) :])
            return Path(path)

        return locate
