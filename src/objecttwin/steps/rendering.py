"""The renderer in the jobs that use it: scoring, the controls, and sensitivity's variants."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from objecttwin.base.needs import Needs
from objecttwin.jobs.code import code_of
from objecttwin.jobs.job import Job
from objecttwin.render import RENDERERS, same_bits_as

if TYPE_CHECKING:
    from objecttwin.steps.planner import Planner

_MEM_MB_A_THREAD = 700
_CONTEXT_MEM_MB = 1500  # the GPU's libraries
_GPU_BATCH = 32


class RenderPlan(NamedTuple):
    """What rendering adds to a job's plan."""

    renderer: str
    extras: tuple[str, ...]

    def needs(self, on_cpu: Needs, gpu_threads: int) -> Needs:
        """Gives a GPU's job many scenes for its one context, and threads to work meanwhile."""
        if on_cpu.gpu or not RENDERERS[self.renderer].needs_gpu:  # a model sets its own pace
            return on_cpu
        return replace(
            on_cpu,
            gpu=True,
            threads=gpu_threads,
            mem_mb=on_cpu.mem_mb + _CONTEXT_MEM_MB + (gpu_threads - 1) * _MEM_MB_A_THREAD,
            minutes=math.ceil(on_cpu.minutes / min(gpu_threads, 2)),
            batch=_GPU_BATCH if on_cpu.batch > 1 else 1,
        )


def render_plan(planner: "Planner", gains_from_gpu: bool = True) -> RenderPlan:
    """Chooses a job's renderer. One that would not gain takes the CPU, if that changes no bit."""
    name, backend = planner.study.renderer, planner.renderer
    if not backend.is_exact:
        return RenderPlan(name, backend.extras)
    # Its libraries change no result, and so are in no key.
    return RenderPlan(name if gains_from_gpu else same_bits_as(name), ())


def rendering_record(job: Job[Any]) -> dict[str, Any]:
    """Gives the renderer's libraries, and by each entry's key the renderer that computed it.

    That is None for an entry that some other job had left in the store.
    """
    name, earlier = job.task["renderer"], job.previous_record().get("rendering", {})
    known = earlier.get("computed_by", {})
    return {
        "libraries": code_of(RENDERERS.modules[name], *RENDERERS[name].extras)["libraries"],
        "computed_by": {
            entry.recipe.key: name if entry.is_new else known.get(entry.recipe.key)
            for entry in job.entries.values()
            if entry.recipe.step == job.name.step
        },
    }
