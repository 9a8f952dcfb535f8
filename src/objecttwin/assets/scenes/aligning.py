"""Finding the poses that lay a scene on a capture, with growing effort until one convinces."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.matching import Matching
from objecttwin.assets.scenes.refining import refined
from objecttwin.assets.scenes.searching import Search
from objecttwin.assets.scenes.starts import free_starts, scaled_starts
from objecttwin.assets.scenes.targets import Target
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import spread_rotations

_SPREAD_UPS = 48
_WORTH_REFINING = 0.6  # of the best score
_CONVINCING, _BY_CHANCE = 0.38, 0.5
_FREE = 0.75  # of the best fit
LEAST_QUALITY = 0.32
# A score is as good as the best if it falls short by this share, or by so much of one object's.
_AS_WELL, _OF_ONE = 0.1, 0.6


class Freedom(NamedTuple):
    """What is known of a scene's pose: nothing, its up, or all but a growth about a point."""

    up: Floats | None = None
    pose: Floats | None = None
    origin: Floats | None = None

    @property
    def pivot(self) -> Floats:
        """As `kernels/registering.py` lays it out."""
        if self.origin is not None:
            return np.r_[self.origin, np.zeros(6), 1]
        return np.r_[np.zeros(3), [self.up is None] * 2, np.ones(5)]


def align(
    chunks: Sequence[Chunk], targets: Sequence[Target], freedom: Freedom, is_thorough: bool = True
) -> list[Matching]:
    """Gives the matchings at the best few poses, the best first."""
    found: list[Matching] = []
    for search, starts in _attempts(chunks, targets, freedom):
        tried = [Matching(chunks, targets, pose) for pose in search.best_of(starts, freedom.pivot)]
        least = _WORTH_REFINING * max((one.score for one in found + tried), default=0)
        found += [
            Matching(chunks, targets, refined(one, freedom.pivot, 6, 128))
            for one in tried
            if one.score > least
        ]
        found.sort(key=lambda one: -one.score)
        if not is_thorough or (found and convinces(found[0])):
            break
    if found and quality(found[0]) < LEAST_QUALITY:
        # One object that fits very well may outscore two that fit fairly.
        good = [one for one in rivals(found) if quality(one) > _BY_CHANCE][:1]
        found = good + [one for one in found if one not in good]
    return found


def rivals(found: Sequence[Matching]) -> list[Matching]:
    """Gives those that score about as well as the first. With few objects, luck counts for more."""
    least = found[0].score * (1 - max(_AS_WELL, _OF_ONE / max(len(found[0].held), 2)))
    return [one for one in found[1:] if one.score > least]


def convinces(matching: Matching) -> bool:
    """Tells whether a fit is too good to be chance. Fewer objects must fit better."""
    return quality(matching) > _CONVINCING + _BY_CHANCE / max(len(matching.held), 1)


def quality(matching: Matching) -> float:
    """Gives the mean fit, from 0 to 1, over the scene's objects or the instances, if fewer.

    A method that saw one image holds few of the instances, and an inventory may list few of a
    scene's objects. The best fit counts for little, since some pose fits any one object.
    """
    if not (fits := [one.fit for one in matching.agreements.values()]):
        return 0.0
    shares = [share for held in matching.held.values() for share in held]
    solid = sum(one.area for one in matching.chunks if not one.is_sheet)
    taken, usual = (
        {one.chunk for one in shares},
        min(sum(one.area for one in shares), solid) / len(fits),
    )
    unmatched = sum(
        min(4 * one.area / usual, 1)
        for at, one in enumerate(matching.chunks)
        if not (one.is_sheet or at in taken)
    )
    count = min(len(fits) + unmatched, len(matching.targets))
    return (sum(fits) - _FREE * max(fits)) / (count - _FREE)


def _attempts(
    chunks: Sequence[Chunk], targets: Sequence[Target], freedom: Freedom
) -> Iterator[tuple[Search, Floats]]:
    """Tries the scene without its sheets; then with every up; then with the objects' own sheets."""
    solid = [one for one in chunks if not one.is_sheet]
    parts = {one.part for one in solid}
    readings = {
        len(one): one
        for one in (solid, [one for one in chunks if one.part in parts], chunks)
        if one
    }
    for number, reading in enumerate(readings.values()):
        search = Search(reading, targets)
        if freedom.pose is not None and freedom.origin is not None:
            yield search, scaled_starts(freedom.pose, freedom.origin, search.bodies, targets)
        elif freedom.up is not None:
            yield search, free_starts(search.bodies, targets, [freedom.up])
        else:
            yield search, free_starts(search.bodies, targets, search.likely_ups())
            if number == 0:
                ups = list(spread_rotations(_SPREAD_UPS)[:, 2])
                yield search, free_starts(search.bodies, targets, ups)
