"""The planner: from a study to its jobs' plans. It lists and stats files, and writes nothing.

The job `STEP/ID/...` is drafted by `plan(planner, ID, ...)` in the module `steps/STEP.py`, and done
by its `run`. Only the jobs that are asked for, and those that they follow, are planned.
"""

import json
from collections.abc import Collection, Iterable
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from objecttwin.assets.listing import Listing
from objecttwin.assets.scenes.request import SceneRequests, sheets_of
from objecttwin.assets.sources import PatternAssets, SheetAssets, sheet_of
from objecttwin.base.digests import json_digest, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json
from objecttwin.captures.scenes import Scenes
from objecttwin.controls.interface import ControlSettings
from objecttwin.controls.table import CONTROLS, bounds
from objecttwin.formats.job_names import ORDER, JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs.plans import Draft, Plan, Task, is_done, step_code, step_module
from objecttwin.render import RENDERERS
from objecttwin.render.interface import Backend
from objecttwin.study.controls import controls_by_cell, settings_of
from objecttwin.study.loading import load_study

if TYPE_CHECKING:
    from objecttwin.scene_bench.request import Resolved

Cell = tuple[str, str]  # domain, generator


class Planner:
    """`file` is a study or, with `is_bench`, the request that `objecttwin scene-bench` wrote.

    `forced` are the steps whose programs must run again. Under `is_audit` the plans are only
    compared with records, so nothing need be installed and nothing is ordered.
    """

    def __init__(
        self,
        file: Path,
        layout: Layout,
        store: Path | None = None,
        *,
        forced: Collection[str] = (),
        is_audit: bool = False,
        is_bench: bool = False,
    ) -> None:
        self.file, self.layout = file.absolute(), layout
        self.forced, self.is_audit, self.is_bench = forced, is_audit, is_bench
        self._store = store and str(store.absolute())
        if is_bench:
            from objecttwin.scene_bench.request import REQUEST_VERSION

            self.request = cast("Resolved", read_json(file, REQUEST_VERSION))
        else:
            self.study = study = load_study(file)
            self.cells = controls_by_cell(study.controls, study.domains, study.generators)
            self.bounds = bounds()
        self.plans: dict[JobName, Plan[Any]] = {}  # each after those that it follows
        self.drafts: dict[JobName, Draft[Task]] = {}
        self.ordered: list[Cell] = []  # the cells that services are paid for
        self.is_done = cache(self._is_done)
        self.scenes = cache(lambda domain: Scenes(domain, self.study.domains[domain], layout.root))
        self.choices = cache(lambda domain: self.scenes(domain).choices())
        self.assets = cache(self._list_assets)
        self.scene_requests = cache(self._read_scene_requests)
        self.control = cache(self._check_control)

    def plan(self, name: JobName) -> Plan[Any]:
        """Plans a job, and those that it follows."""
        if name not in self.plans:
            draft = import_module(step_module(name)).plan(self, *name.ids)
            after = {earlier: self.plan(earlier).digest for earlier in draft.after}
            task = json.loads(json.dumps(draft.task))
            task |= {"code": json_digest(step_code(name, task)), "store": self._store}
            # Not in a scene's, so that renaming the study restarts few jobs.
            if "scene" not in task and not self.is_bench:
                task["study"] = str(self.file)
            self.drafts[name], self.plans[name] = draft, Plan(name, task, after)
        return self.plans[name]

    def _is_done(self, name: JobName) -> bool:
        plan = self.plan(name)
        is_due = self.drafts[name].is_due
        return not is_due and all(map(self.is_done, plan.after)) and is_done(self.layout, plan)

    def used_scenes(self, domains: Iterable[str] = ()) -> dict[str, list[str]]:
        """Lists the scenes of these domains, or else of all."""
        return {domain: self.scenes(domain).used for domain in domains or self.study.domains}

    def excluded_scenes(self) -> dict[str, dict[str, str]]:
        return {domain: self.scenes(domain).excluded for domain in self.study.domains}

    def listing(self, domain: str, scene: str, generator: str) -> Listing | None:
        """Lists a generator's files for one scene; None if it has no `assets`."""
        assets = self.assets(generator)
        return assets.listing(domain, scene) if assets else None

    def sheets(self, domains: Iterable[str], generator: str | None = None) -> dict[str, str]:
        """Lists the sheets and split files behind a job, by their keys in the study."""
        files = {
            f"domains.{domain}.{key}": getattr(self.study.domains[domain], key)
            for domain in domains
            for key in ("scenes", "instances")
        }
        if generator:
            sheet = sheet_of(self.study.generators[generator], self.file.parent)
            files[f"generators.{generator}.assets"] = sheet
            more = sheets_of(self.study.generators[generator], self.file.parent)
            files |= {f"generators.{generator}.{key}": file for key, file in more.items()}
        return {key: str(file) for key, file in files.items() if isinstance(file, Path)}

    def order_for(self, cells: Iterable[Cell]) -> None:
        """Lets services be paid for these cells. Call it before their jobs are planned."""
        generators, completion = self.study.generators, self.study.completion
        paid = {
            (domain, by)
            for domain, by in cells
            if generators[by].is_web or (generators[by].service and completion.is_web)
        }
        if ORDER in self.plans and not paid <= {*self.ordered}:
            raise InputError(
                "requests to services are counted together, so ask for the whole study or for "
                "one cell at a time."
            )
        self.ordered = sorted({*self.ordered, *paid})

    @cached_property
    def renderer(self) -> Backend:
        """The study's renderer. If it is not installed, that is told before any scene is frozen."""
        if not self.is_audit:
            RENDERERS[self.study.renderer].check()
        return RENDERERS[self.study.renderer]

    def _check_control(self, name: str) -> tuple[ControlSettings, str | None]:
        """Gives a control's settings and its files' stamp, once it is sure to be installed."""
        control, settings = CONTROLS[name], settings_of(self.study.controls, name)
        if control.check and not self.is_audit:
            control.check(settings)
        return settings, control.watched and stamp(control.watched(settings), self.layout.root)

    def _read_scene_requests(self, name: str) -> SceneRequests:
        generator, domains = self.study.generators[name], list(self.study.domains)
        requests = SceneRequests(name, generator, self.file.parent, domains, self.scenes)
        requests.require_outside([self.layout.tables, self.layout.cells])
        return requests

    def _list_assets(self, name: str) -> PatternAssets | SheetAssets | None:
        generator = self.study.generators[name]
        if sheet := sheet_of(generator, self.file.parent):
            return SheetAssets(sheet, list(self.study.domains), self.scenes)
        return PatternAssets(generator.assets, self.file.parent) if generator.assets else None
