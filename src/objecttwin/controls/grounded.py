"""Setting each object on what holds it, clear of its neighbours and the room."""

from collections.abc import Sequence
from functools import partial

from objecttwin.base.needs import Needs
from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Pose
from objecttwin.formats.tables.terms import FITTED


class Grounded(ControlSettings):
    """Sets each asset on what holds it and ends its overlaps, by a rigid move from `fitted`."""


def grounding_from(start: str, settings: type[ControlSettings]) -> Control[ControlSettings]:
    return Control(
        settings,
        partial(_run, start),
        # It holds all of a scene's meshes at once.
        needs=lambda _: Needs(mem_mb=4000, minutes=15, batch=4),
        starts_from=start,
        sees_scene=True,
        is_recomputable=True,
        gains_from_gpu=False,
    )


def _run(start: str, cases: Sequence[Case], _: ControlSettings, context: Context) -> list[Pose]:
    from objecttwin.geometry.transforms import compose
    from objecttwin.protocol.contacts.grounding import ground

    assert context.room
    placed = {case.instance: case.asset.transformed(case.placed[start]) for case in cases}
    found = ground(context.room, placed)
    return [
        Pose(compose(move, case.placed[start]), evidence)
        for case in cases
        for move, evidence in [found[case.instance]]
    ]


CONTROL = grounding_from(FITTED, Grounded)
