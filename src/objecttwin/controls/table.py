"""Every control, with what its jobs ask of a machine. The Snakefile reads this.

The control NAME is `CONTROL` in the module `objecttwin.controls.NAME`. No step that computes a pose
imports this table, so that a new line outdates no result.
"""

from collections.abc import Mapping
from typing import Any

from objecttwin.controls.interface import control_named
from objecttwin.jobs.needs import Needs
from objecttwin.render import RENDERERS


def _renders_on_gpu(task: Mapping[str, Any]) -> bool:
    return RENDERERS[task["renderer"]].needs_gpu


_SEARCH = Needs(mem_mb=2000, minutes=15, group="scenes", gpu_if=_renders_on_gpu)

CONTROLS: dict[str, Needs] = {
    "hybrid": _SEARCH,
    "cast_orient": Needs(
        mem_mb=4000,
        minutes=60,
        group="scenes",
        gpu_if=lambda task: task["controls"]["cast_orient"]["gpu"] or _renders_on_gpu(task),
        environment="controls",
    ),
    "any6d": Needs(
        mem_mb=16000,  # Any6D holds the differences of all pairs of 10,000 vertices, twice
        minutes=120,
        gpu_if=lambda task: True,
    ),
    "one_view_fit": _SEARCH,
    "best_pose": _SEARCH,
    "best_stretch": _SEARCH,
}


def bounds() -> list[str]:
    """Names the controls that are optimistic bounds."""
    return [name for name in CONTROLS if control_named(name).is_bound]
