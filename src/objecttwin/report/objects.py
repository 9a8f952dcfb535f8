"""The study's objects, worst first, and the choice of those that get pictures and models."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

from objecttwin.formats.tables.terms import ANCHOR, SCAN, endpoint_order
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import MEASURES
from objecttwin.report.results import Row, instance_of
from objecttwin.stats.ranking_wording import by_scope
from objecttwin.stats.wording import grouped

Key = tuple[str, str, str, str]  # domain, scene, instance, and a generator or `scan`

# With no asset there is little to show, so those take one of a generator's turns in this many.
_TURNS_PER_ABSENT = 4
# A model costs far less than the pictures of the same asset.
MODELS_PER_PICTURE = 2


class Basis(NamedTuple):
    """What the generators are ranked by, and so the objects too."""

    measure: Measure
    endpoint: str

    @classmethod
    def of(cls, ranking: Sequence[Row]) -> "Basis":
        first = by_scope(ranking)[0][1][0]
        return cls(MEASURES[first["measure"]], first["endpoint"])


@dataclass(frozen=True, eq=False)
class Object:
    """One instance's rows of the `instances` table."""

    scan: Row
    assets: dict[str, dict[str, Row]]  # by generator, then by endpoint; `anchor` is first

    @property
    def place(self) -> tuple[str, str, str]:
        return instance_of(self.scan)

    def is_absent(self, generator: str) -> bool:
        return self.assets[generator][ANCHOR]["status"] in ("missing", "invalid")

    def loss(self, generators: Iterable[str], basis: Basis) -> float:
        """Gives these generators' mean score, signed so that more is worse."""
        rows = (self.assets[name].get(basis.endpoint) for name in generators)
        scores = [row[basis.measure.name] for row in rows if row]
        if None in scores:  # a lost asset, which has no distance
            return math.inf
        return basis.measure.lead(0, fmean(scores)) if scores else -math.inf

    def contenders(self, baselines: Collection[str]) -> list[str]:
        """Names its generators other than the baselines, unless there are no others."""
        return [name for name in self.assets if name not in baselines] or [*self.assets]


def worst_first(
    instances: Sequence[Row], basis: Basis, baselines: Collection[str], bounds: Collection[str]
) -> list[Object]:
    order, objects = endpoint_order(bounds), []
    for rows in grouped(instances, "domain", "scene", "instance").values():
        own = grouped(sorted(rows, key=lambda row: order(row["endpoint"])), "generator")
        (scan,) = own.pop(SCAN)
        assets = {name: {row["endpoint"]: row for row in own[name]} for name in sorted(own)}
        objects.append(Object(scan, assets))
    return sorted(objects, key=lambda one: -one.loss(one.contenders(baselines), basis))


def to_picture(
    objects: Sequence[Object], basis: Basis, baselines: Collection[str], most: int
) -> list[Object]:
    """Chooses whole objects, with `most` assets in all. Above 0, there is at least one object.

    The list as a whole takes as many turns as all the cells, each of which gives its own worst.
    """
    entries = [(one, name) for one in objects for name in one.contenders(baselines)]
    n_cells = len({(one.place[0], name) for one, name in entries})
    turns = {one: n / max(n_cells, 1) for n, one in enumerate(objects)}
    taken: Counter[tuple[Any, ...]] = Counter()
    for one, name in sorted(entries, key=lambda entry: -entry[0].loss(entry[1:], basis)):
        queue = one.place[0], name, one.is_absent(name)
        turn = taken[queue] * (_TURNS_PER_ABSENT - 1) + 0.5 if queue[2] else taken[queue]
        turns[one] = min(turns[one], turn)
        taken[queue] += 1
    in_turn = sorted(objects, key=turns.__getitem__)
    return _within(([one] for one in in_turn), most) if most else []


def to_model(objects: Sequence[Object], pictured: Sequence[Object], most: int) -> list[Object]:
    """Adds to the pictured objects the rest of their scenes, a scene at a time while there is room.

    With any pictured object, at least one scene is whole.
    """
    rests: dict[tuple[str, str], list[Object]] = {one.place[:2]: [] for one in pictured}
    taken = set(pictured)
    for one in objects:
        if one not in taken:
            rests.setdefault(one.place[:2], []).append(one)
    room = MODELS_PER_PICTURE * most - sum(len(one.assets) for one in pictured)
    return [*pictured, *_within(rests.values(), room)] if pictured else []


def _within(lots: Iterable[list[Object]], most: int) -> list[Object]:
    """Takes the first lot, and then the others in turn until one would pass `most` assets."""
    chosen: list[Object] = []
    for n, lot in enumerate(lots):
        most -= sum(len(one.assets) for one in lot)
        if n and most < 0:
            break
        chosen += lot
    return chosen
