"""Planning the way from crop to asset.

    freeze -> complete -> order -> generate -> score

`order` is the run's one job that uses the network, so that it can count every paid request before
it makes any. It comes before `complete` if that is paid. A job with nothing to do is left out.
"""

import os
import uuid
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from objecttwin.base.digests import stamp
from objecttwin.base.errors import InputError
from objecttwin.formats.layout import ORDER, job_name
from objecttwin.generators.consent import granted
from objecttwin.generators.services import Calling
from objecttwin.jobs.plans import PlannedJob

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

Cell = tuple[str, str]
Settle = Callable[[str, dict[str, Any], Sequence[PlannedJob]], PlannedJob]


class Generation:
    forced: Collection[str] = ()  # the steps whose programs must run again
    is_ordering = True  # False where plans are only compared with records

    def __init__(self, planner: "Planner", settle: Settle) -> None:
        self._planner, self._settle, self._study = planner, settle, planner.study
        self._cells: list[Cell] = []  # what the order is for

    def ask_for(self, cells: Iterable[Cell]) -> None:
        """Before their jobs are planned. Only these cells are paid for."""
        generators = self._study.generators
        cells = [cell for cell in cells if self._needs_order(generators[cell[1]])]
        if ORDER not in self._planner.planned:
            self._cells = sorted({*self._cells, *cells})
        elif not set(cells) <= set(self._cells):
            raise InputError(
                "requests to services are counted together, so ask for the whole study or for "
                "one cell at a time."
            )

    def complete(self, domain: str, scene: str) -> PlannedJob:
        if (name := job_name("complete", domain, scene)) in self._planner.planned:
            return self._planner.planned[name]
        completion = self._study.completion
        task: dict[str, Any] = {"domain": domain, "scene": scene, "request": {}}
        task["min_side_px"] = completion.min_side_px
        if completion.service != "none":
            task |= self._calling("complete", completion)
        after = [self._planner.freeze(domain, scene), *self._order_if(completion.is_web)]
        return self._settle(name, task, after)

    def generate(self, domain: str, scene: str, generator: str) -> PlannedJob:
        if (name := job_name("generate", domain, scene, generator)) in self._planner.planned:
            return self._planner.planned[name]
        self.ask_for([(domain, generator)])
        one, is_completed = self._study.generators[generator], self._study.completion.changes_crops
        task = {"domain": domain, "scene": scene, "generator": generator}
        after = [self._inputs(domain, scene, is_completed), *self._order_if(one.is_web)]
        more = self._calling("generate", one) | {"is_completed": is_completed}
        return self._settle(name, task | more, after)

    def order(self) -> PlannedJob:
        if ORDER in self._planner.planned:
            return self._planner.planned[ORDER]
        if not self._cells:
            raise InputError(
                "no request to a service is asked for. Name the study or a cell, not this rule."
            )
        study, completion = self._study, self._study.completion
        scenes = {domain: self._planner.scenes(domain).used for domain, _ in self._cells}
        is_completed = completion.changes_crops and not completion.is_web
        task = {
            "scenes": scenes,
            "is_completed": is_completed,
            "completion": _web(completion) if completion.is_web else None,
            "min_side_px": completion.min_side_px,
            "generators": {
                name: _web(one) | {"domains": domains}
                for name, one in study.generators.items()
                if one.is_web and (domains := [at for at, by in self._cells if by == name])
            },
            "max_requests": study.max_requests,
        }
        after = [self._inputs(at, scene, is_completed) for at in scenes for scene in scenes[at]]
        if granted().kinds:  # or it would not look again at what has failed
            self._planner.layout.receipt(ORDER).unlink(missing_ok=True)
        return self._settle(ORDER, task, after)

    def _needs_order(self, generator: Calling) -> bool:
        return generator.is_web or bool(generator.service and self._study.completion.is_web)

    def _order_if(self, is_needed: bool) -> list[PlannedJob]:
        return [self.order()] if is_needed and self.is_ordering else []

    def _inputs(self, domain: str, scene: str, is_completed: bool) -> PlannedJob:
        return (self.complete if is_completed else self._planner.freeze)(domain, scene)

    def _calling(self, step: str, calling: Calling) -> dict[str, Any]:
        task: dict[str, Any] = {"request": calling.request}
        if calling.is_web:
            task["base_url"] = calling.access["base_url"]
        else:
            folder = self._planner.study_file.parent
            arguments = map(os.path.expanduser, calling.request["command"])
            scripts = (folder / one for one in arguments if one.endswith((".py", ".sh")))
            paths = [*calling.access["depends_on"], *map(str, filter(os.path.isfile, scripts))]
            task |= calling.access | {
                "depends_on": {str(number): path for number, path in enumerate(paths)},
                "folder": str(folder),
                "stamp": stamp(paths, self._planner.layout.root),
            }
            task |= {"forced": uuid.uuid4().hex} if step in self.forced else {}
        return task


def _web(calling: Calling) -> dict[str, Any]:
    return {"request": calling.request, "access": calling.access}
