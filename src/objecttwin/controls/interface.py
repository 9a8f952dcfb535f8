"""What a control is given, and what it gives back.

Every control's module is imported when a study is read, for its settings. So it imports scipy,
torch and their like, and our modules that do, only in the functions that use them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from pydantic import BeforeValidator

from objecttwin.base.needs import Needs
from objecttwin.base.threads import in_order, threads_each
from objecttwin.formats.fields import Section

if TYPE_CHECKING:
    from objecttwin.geometry.arrays import Floats
    from objecttwin.geometry.mesh import Mesh
    from objecttwin.meshes.appearance import Appearance
    from objecttwin.meshes.deformation import Deformation
    from objecttwin.protocol.anchor import Anchor
    from objecttwin.protocol.instance import FrozenView, SourceImages
    from objecttwin.protocol.room.model import Room

Json = Mapping[str, Any]


def _as_list(cells: Any) -> Any:
    return re.split(r"\s*,\s*", cells.strip()) if isinstance(cells, str) else cells


class ControlSettings(Section):
    """What every control takes."""

    cells: Annotated[list[str], BeforeValidator(_as_list)] | None = None
    """Run only in these cells, each `DOMAIN/GENERATOR`, where either may be `*`. By default all."""


Settings = TypeVar("Settings", bound=ControlSettings)


@dataclass(frozen=True, eq=False)
class Case:
    """One instance and its asset. It holds arrays and numbers, and no way to any other view.

    `asset` is what the anchor placed: debris is removed and a mirror image flipped back, if the
    generator says so. It has the deformation of `starts_from`, if that has one. A control places
    `asset`; the step carries that to the file's coordinates.
    """

    instance: str
    asset: "Mesh"
    placed: Mapping[str, "Floats"]  # world_from_asset at both anchors, and at `starts_from`
    scan: "Mesh"  # in the world
    anchor: "Anchor"
    views: Sequence["FrozenView"]  # source and evidence; for a bound, source and novel
    tolerance_m: float
    images: "SourceImages | None" = None  # if the control `uses_colour`
    appearance: "Appearance | None" = None  # likewise; its mesh is `asset`

    @property
    def source_view(self) -> "FrozenView":
        return next(view for view in self.views if view.role == "source")


@dataclass(frozen=True, eq=False)
class Pose:
    world_from_asset: "Floats"  # (4, 4), affine, for `Case.asset`
    evidence: Json = field(default_factory=dict)
    verdict: str | None = None  # PASS or FAIL, from a control with a gate
    deformation: "Deformation | None" = None  # of `Case.asset`, before it is placed


@dataclass(frozen=True)
class Failure:
    """No pose for this instance. It is stored, so raise `InputError` for a fault that may pass."""

    reason: str
    evidence: Json = field(default_factory=dict)


Outcome = Pose | Failure


@dataclass(frozen=True)
class Context:
    renderer: str = "cpu"  # for `open_renderer`
    threads: int = 1
    fetched: Json = field(default_factory=dict)  # what `Control.fetch` returned
    room: "Room | None" = None  # if the control `sees_scene`


@dataclass(frozen=True)
class Control(Generic[Settings]):
    settings: type[Settings]
    run: Callable[[Sequence[Case], Settings, Context], Iterable[Outcome]]
    """One outcome a case, in order; each is stored as it comes. The cases are one scene's, less
    those in the store. They come in several lots only if they would not fit in memory."""
    needs: Callable[[Settings], Needs] = lambda _: Needs(mem_mb=2000, minutes=15, batch=4)
    """What a scene asks of a machine. The default suits a search that only renders."""
    uses_colour: bool = False
    extras: tuple[str, ...] = ()
    """The optional libraries that it imports, whose versions then belong to its key."""
    check: Callable[[Settings], None] | None = None
    """Raises `InputError` while the study is planned, before any work. It must be quick."""
    fetch: Callable[[Settings], Json] | None = None
    """Runs once, in a job on the submit host, where there is a network."""
    identity: Callable[[Settings, Context], Json] | None = None
    """What else belongs in the key and the provenance, such as a model's revision. No paths: the
    settings that are paths are left out of the key, and this stands for what they hold."""
    watched: Callable[[Settings], Iterable[Path]] | None = None
    """Files or folders whose change makes its jobs start again, and so ask `identity` again."""
    is_bound: bool = False
    """An optimistic bound: it sees the scoring views, and never scores below where it starts."""
    starts_from: str = "anchor"
    """What it improves on: an anchor, `fitted`, or a control, which is then run too."""
    sees_scene: bool = False
    """It is given the room, and all of a scene's cases in one lot."""
    is_recomputable: bool = False
    """It needs no outside model or program, so `audit --recompute` may run it again."""
    gains_from_gpu: bool = True
    """It searches with `Context.renderer`. If not, it does without a GPU where it can."""


def one_by_one(
    fit: Callable[[Case, Settings, Context], Outcome],
) -> Callable[[Sequence[Case], Settings, Context], Iterator[Outcome]]:
    """Makes a `Control.run` for a control that has nothing to load.

    A job's threads share out the cases, so `fit` must change nothing outside itself.
    """

    def run(cases: Sequence[Case], settings: Settings, context: Context) -> Iterator[Outcome]:
        own = replace(context, threads=threads_each(context.threads, len(cases)))
        return in_order(lambda case: fit(case, settings, own), cases, context.threads)

    return run


def module_of(name: str) -> str:
    return f"objecttwin.controls.{name}"


def control_named(name: str) -> Control[Any]:
    """Imports a control without the table, so that no other control's code enters its key."""
    return import_module(module_of(name)).CONTROL
