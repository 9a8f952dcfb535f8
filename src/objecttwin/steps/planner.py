"""From a study to its jobs' plans. Only the jobs that are asked for are planned."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from objecttwin import captures
from objecttwin.assets.listing import Listing
from objecttwin.assets.sources import PatternAssets, SheetAssets
from objecttwin.base.digests import json_digest, stamp
from objecttwin.base.errors import InputError
from objecttwin.base.names import Names
from objecttwin.captures.scenes import Scenes
from objecttwin.controls.interface import control_named, module_of
from objecttwin.formats.layout import Layout, job_name
from objecttwin.formats.tables.terms import SCAN
from objecttwin.jobs.plans import PlannedJob, code_digest, settle
from objecttwin.render import RENDERERS
from objecttwin.report.template_files import template_digests
from objecttwin.steps.plan_generation import Generation
from objecttwin.steps.plan_sensitivity import Variants
from objecttwin.study.controls import controls_by_cell, settings_of
from objecttwin.study.loading import load_study

# The planner resolves these, so that a change to one restarts only the scenes that it concerns.
_RESOLVED_KEYS = {"scenes", "exclude", "scene_groups"}


class Planner:
    def __init__(self, study_file: Path, layout: Layout, store: Path | None = None) -> None:
        self.study = load_study(study_file)
        self.study_file = study_file.absolute()
        self.layout = layout
        self.planned: dict[str, PlannedJob] = {}
        self._store = store and str(store.absolute())
        self.scenes = cache(self._list_scenes)
        self._choices = cache(lambda domain: self.scenes(domain).choices())
        self._assets = cache(self._list_assets)
        self._controls = controls_by_cell(
            self.study.controls, self.study.domains, self.study.generators
        )
        self._control_task = cache(self._describe_control)
        self._renderer_extras = cache(self._check_renderer)
        self.generation = generation = Generation(self, self._settle)
        self.complete, self.generate = generation.complete, generation.generate
        self.order = generation.order
        self._variants = variants = Variants(self, self._settle)
        self.rescore, self.sensitivity = variants.rescore, variants.sensitivity

    def freeze(self, domain: str, scene: str) -> PlannedJob:
        name = job_name("freeze", domain, scene)
        if name in self.planned:
            return self.planned[name]
        capture, choices = self.study.domains[domain], self._choices(domain)
        # For a scene frozen elsewhere, its own settings are the defaults.
        as_typed = captures.FORMATS[capture.format].is_frozen
        task = {
            "domain": domain,
            "scene": scene,
            "scene_group": self.scenes(domain).group(scene),
            "capture": capture.model_dump(
                mode="json", exclude=_RESOLVED_KEYS, exclude_none=True, exclude_unset=as_typed
            ),
            "choices": None if choices is None else choices[scene],
            "protocol": self.study.protocol.model_dump(mode="json", exclude_unset=as_typed),
            "stamp": stamp(captures.watched_paths(capture, scene), self.layout.root),
            "extras": captures.extras_of(capture),
        }
        return self._settle(name, task, [])

    def score(self, domain: str, scene: str, generator: str) -> PlannedJob:
        name = job_name("score", domain, scene, generator)
        if name in self.planned:
            return self.planned[name]
        task: dict[str, Any] = {
            "domain": domain,
            "scene": scene,
            "generator": generator,
            "renderer": self.study.renderer,
            "extras": self._renderer_extras(),
        }
        after = [self.freeze(domain, scene)]
        if generator != SCAN:
            task["settings"] = self.study.generators[generator].planned
            if "service" in task["settings"]:
                after.append(self.generate(domain, scene, generator))
            if assets := self._assets(generator):
                task["listing"] = listing = assets.listing(domain, scene)
                paths = (
                    f"{listing['base']}/{file}" if file[0] != "/" else file
                    for file in listing["files"]
                )
                task["stamp"] = stamp(paths, self.layout.root)
        return self._settle(name, task, after)

    def weights(self, control: str) -> PlannedJob:
        return self._settle(job_name("weights", control), dict(self._control_task(control)), [])

    def control(self, control: str, domain: str, scene: str, generator: str) -> PlannedJob:
        name = job_name("control", control, domain, scene, generator)
        if name in self.planned:
            return self.planned[name]
        own, declared = self._control_task(control), control_named(control)
        task = own | {
            "domain": domain,
            "scene": scene,
            "generator": generator,
            "renderer": self.study.renderer,
            "extras": [*own["extras"], *self._renderer_extras()],
        }
        after = [self.score(domain, scene, generator)]
        if declared.fetch:
            after.append(self.weights(control))
        if declared.starts_from != "anchor":
            after.append(self.control(declared.starts_from, domain, scene, generator))
        return self._settle(name, task, after)

    def inventory(self) -> PlannedJob:
        domains = self.study.domains
        used = {domain: self.scenes(domain).used for domain in domains}
        frozen = [self.freeze(domain, scene) for domain in used for scene in used[domain]]
        sheets = {name: one.instances and str(one.instances) for name, one in domains.items()}
        task = {
            "scenes": used,
            "sheets": sheets,
            "excluded": self._excluded(),
            "planned_from": self._sheets(domains),
        }
        return self._settle("inventory", task, frozen)

    def cell(self, domain: str, generator: str) -> PlannedJob:
        name = job_name("cell", domain, generator)
        if name in self.planned:
            return self.planned[name]
        if domain not in self.study.domains or generator not in self.study.generators:
            cells, typed = Names(map("/".join, self._cells())), f"{domain}/{generator}"
            raise InputError(f"{self.study_file} has no cell {typed!r}. {cells.hint(typed)}")
        scenes, assets = self.scenes(domain), self._assets(generator)
        task = {
            "domain": domain,
            "generator": generator,
            "scenes": scenes.used,
            "excluded": {domain: scenes.excluded},
            "statistics": self.study.statistics.model_dump(),
            # A generator may have skipped one domain, but not all.
            "may_be_empty": bool(len(self.study.domains) > 1 and assets and assets.has_any),
            "planned_from": self._sheets([domain], generator),
        }
        scored = [
            self.score(domain, scene, by) for scene in scenes.used for by in (SCAN, generator)
        ]
        if controls := self._controls[domain, generator]:
            task["controls"] = controls
            scored += [
                self.control(one, domain, scene, generator)
                for scene in scenes.used
                for one in controls
            ]
        return self._settle(name, task, scored)

    def tables(self) -> PlannedJob:
        if not self.study.generators:
            raise InputError(
                f"{self.study_file} has no `generators`. Add one, like `box: {{baseline: box}}`, "
                "or use `objecttwin freeze` to get the crops first."
            )
        task = {
            "cells": self._cells(),
            "excluded": self._excluded(),
            "statistics": self.study.statistics.model_dump(),
        }
        self.generation.ask_for(self._cells())
        after = [self.inventory(), *(self.cell(*cell) for cell in self._cells())]
        return self._settle("tables", task, after)

    def pictures(self) -> PlannedJob:
        tables = self.planned.get("tables") or self.tables()
        return self._settle("pictures", {"pictures": self.study.report.pictures}, [tables])

    def report(self) -> PlannedJob:
        task = {
            "generators": {name: one.baseline for name, one in self.study.generators.items()},
            "stamp": json_digest(template_digests()),
        }
        return self._settle("report", task, [self.pictures(), *self._variants.for_report()])

    def listing(self, domain: str, scene: str, generator: str) -> Listing | None:
        """A generator's files for one scene, with no plan written; None if it has no `assets`."""
        assets = self._assets(generator)
        return assets.listing(domain, scene) if assets else None

    def _settle(self, name: str, task: dict[str, Any], after: Sequence[PlannedJob]) -> PlannedJob:
        if name not in self.planned:
            task |= {"code": code_digest(name, task), "store": self._store}
            if "scene" not in task:  # so that renaming the study restarts few jobs
                task["study"] = str(self.study_file)
            self.planned[name] = settle(self.layout, name, task, after)
        return self.planned[name]

    def _sheets(self, domains: Iterable[str], generator: str | None = None) -> dict[str, str]:
        """The sheets and split files behind a job, by their keys in the study."""
        files = {
            f"domains.{domain}.{key}": getattr(self.study.domains[domain], key, None)
            for domain in domains
            for key in ("scenes", "instances")
        }
        if generator and (one := self.study.generators[generator]).has_sheet:
            sheet = self.study_file.parent / Path(str(one.assets)).expanduser()
            files[f"generators.{generator}.assets"] = sheet
        return {key: str(file) for key, file in files.items() if isinstance(file, Path)}

    def _check_renderer(self) -> tuple[str, ...]:
        """Its optional libraries. One that is missing is told now, before any scene is frozen."""
        RENDERERS[self.study.renderer].check()
        return RENDERERS[self.study.renderer].extras

    def _describe_control(self, name: str) -> dict[str, Any]:
        control, settings = control_named(name), settings_of(self.study.controls, name)
        self._check_control(name)
        return {
            "controls": {name: settings.model_dump(mode="json", exclude={"cells"})},
            "extras": [module_of(name), *control.extras],
            "stamp": control.watched and stamp(control.watched(settings), self.layout.root),
        }

    def _check_control(self, name: str) -> None:
        """A missing installation is told now, before any scene is frozen."""
        if check := control_named(name).check:
            check(settings_of(self.study.controls, name))

    def _cells(self) -> list[tuple[str, str]]:
        return sorted((domain, by) for domain in self.study.domains for by in self.study.generators)

    def _excluded(self) -> dict[str, dict[str, str]]:
        return {domain: self.scenes(domain).excluded for domain in self.study.domains}

    def _list_scenes(self, domain: str) -> Scenes:
        return Scenes(domain, self.study.domains[domain], self.layout.root)

    def _list_assets(self, name: str) -> PatternAssets | SheetAssets | None:
        generator, folder = self.study.generators[name], self.study_file.parent
        if generator.assets is None:
            return None
        if not generator.has_sheet:
            return PatternAssets(generator.assets, folder)
        sheet = folder / Path(generator.assets).expanduser()
        return SheetAssets(sheet, list(self.study.domains), self.scenes)
