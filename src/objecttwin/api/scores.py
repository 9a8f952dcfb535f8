"""A score whose slower measures are taken when one of them is first read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from threading import RLock
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.assets.colours import COLOUR_GROUPS
from objecttwin.controls.interface import Json
from objecttwin.geometry.arrays import Floats
from objecttwin.measures.interface import ViewScore
from objecttwin.measures.table import MEASURES
from objecttwin.meshes.deformation import Deformation

Columns = dict[str, float | None]

# A score holds a copy of its mesh until it is measured. Past this much, the oldest are measured,
# so that a loop which keeps every score does not run out of memory.
MOST_HELD_BYTES = 2**30


class Measures:
    """A score's columns. `take` gives the surface measures', which are null until then."""

    def __init__(
        self, known: Columns, take: Callable[[], Columns] | None = None, held_bytes: int = 0
    ) -> None:
        self.known, self._take = known, take
        if take:
            _waiting.add(self, held_bytes)

    def all(self) -> Columns:
        if take := self._take:
            taken = {column: value for column, value in take().items() if value is not None}
            self.known, self._take = self.known | taken, None
            _waiting.remove(self)
        return self.known

    def __reduce__(self) -> tuple[type["Measures"], tuple[Columns]]:
        """Pickles the numbers alone, which need neither the mesh nor the results folder."""
        return Measures, (self.all(),)


class _Waiting:
    """The living `Measures` that hold a mesh, oldest first."""

    def __init__(self) -> None:
        self._sizes: WeakKeyDictionary[Measures, int] = WeakKeyDictionary()
        self._lock = RLock()
        self._at_most_bytes = 0  # it counts the dead too, until they are next summed

    def add(self, measures: Measures, size_bytes: int) -> None:
        oldest = []
        with self._lock:
            if self._at_most_bytes > MOST_HELD_BYTES:
                self._at_most_bytes = sum(self._sizes.values())
                for one, size in self._sizes.items():
                    if self._at_most_bytes <= 0.9 * MOST_HELD_BYTES:  # so that sums are rare
                        break
                    oldest.append(one)
                    self._at_most_bytes -= size
            self._sizes[measures] = size_bytes
            self._at_most_bytes += size_bytes
        for one in oldest:
            one.all()

    def remove(self, measures: Measures) -> None:
        with self._lock:
            self._sizes.pop(measures, None)


_waiting = _Waiting()


@dataclass(frozen=True, eq=False)
class Score:
    """One mesh at one endpoint. Each of `measures` is also an attribute, such as `mask_iou`."""

    status: str
    views: Sequence[ViewScore]
    world_from_asset: Floats | None
    yaw_ambiguous: bool | None
    note: str | None
    verdict: str | None  # a control's, as in `control_evidence`
    evidence: Json | None
    backend: str
    _measures: Measures = field(repr=False)
    deformation: str | None = field(default=None, repr=False)  # as in `deformations`

    def deformed(self, vertices: ArrayLike) -> Floats:
        """Gives a mesh's (n, 3) vertices as they were scored, before `world_from_asset`."""
        points = np.array(vertices, np.float64)
        return Deformation.from_text(self.deformation).moved(points) if self.deformation else points

    @property
    def measures(self) -> Columns:
        """Every measure, by its column of the `instances` table."""
        return self._measures.all()

    def __getattr__(self, name: str) -> Any:
        for measure in MEASURES.values():
            if name in measure.columns:
                is_known = measure.group in (None, *COLOUR_GROUPS)
                return (self._measures.known if is_known else self._measures.all())[name]
        raise AttributeError(f"a score has no {name!r}")
