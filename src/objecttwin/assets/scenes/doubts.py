"""Judging an alignment: whether it is one at all, and what else fits about as well."""

from collections.abc import Sequence

import numpy as np

from objecttwin.assets.scenes.aligning import (
    LEAST_QUALITY,
    Freedom,
    align,
    convinces,
    quality,
    rivals,
)
from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.clouds import posed, scale_of
from objecttwin.assets.scenes.interface import Unaligned
from objecttwin.assets.scenes.matching import Matching
from objecttwin.assets.scenes.targets import Target
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine

_WEAK, _BEYOND_DOUBT = 0.44, 0.7
_MUCH_BETTER = 1.3  # times a score
# Poses are one if they differ by less: in angle, and in where they put an object, by its extent.
_SAME_DEG, _SAME_PLACE = 20, 0.25
_MIRROR = affine(np.diag([-1.0, 1, 1]))


def doubt_of_estimate(
    found: Sequence[Matching], chunks: Sequence[Chunk], targets: Sequence[Target], freedom: Freedom
) -> str | None:
    """Says what speaks against the first of these matchings. Raises `Unaligned` if it is no fit."""
    best = found[0] if found else Matching([], targets, np.eye(4))
    stated = "frame" if freedom.pose is not None else "up" if freedom.up is not None else None
    better = None
    # A free pose always fits somewhat better than a stated frame, as it takes up layout errors.
    if stated and (quality(best) < _WEAK if stated == "frame" else not convinces(best)):
        better = _if_free(best, chunks, freedom.pose, stated)
    if quality(best) < (_WEAK if stated == "frame" else _BEYOND_DOUBT):
        better = better or _if_mirrored(best, chunks)
    is_vouched_for = stated == "frame" or any(one.pins for one in chunks)
    if not found or (quality(best) < LEAST_QUALITY and not is_vouched_for):
        what = "scale" if stated == "frame" else "pose"
        cause = better or "it may be another room's"
        raise Unaligned(
            f"no {what} lays the scene on the capture: at best, {_tally(best)}; {cause}"
        )
    if better:
        return better
    for rival in rivals(found):
        if difference := _difference(best, rival):
            return f"another pose fits about as well: {difference}"
    if len(best.held) == 1 and stated != "frame":
        return "the pose rests on one object, and so says nothing of the layout"
    if quality(best) < _WEAK:
        return f"the scene fits poorly: {_tally(best)}"
    if not (is_vouched_for or convinces(best)):
        return f"so few objects may fit this well by chance: {_tally(best)}"
    return None


def doubt_of_stated(matching: Matching) -> str | None:
    """Says that a frame which was taken as stated plainly does not fit, if so."""
    if quality(matching) >= _WEAK:
        return None
    return (
        _if_free(matching, matching.chunks, matching.pose, "frame")
        or _if_mirrored(matching, matching.chunks)
        or f"the stated frame fits poorly: {_tally(matching)}"
    )


def _if_free(best: Matching, chunks: Sequence[Chunk], pose: Floats | None, what: str) -> str | None:
    """Tries the scene without what is stated of it."""
    if not (free := _much_better(best, chunks)):
        return None
    how = "with another up"
    if pose is not None:
        how = f"turned by {_turn_deg(pose, free.pose):.0f} degrees, shifted and scaled"
    return f"the stated {what} seems wrong: {how}, {_tally(free)}"


def _if_mirrored(best: Matching, chunks: Sequence[Chunk]) -> str | None:
    if not (mirrored := _much_better(best, [one.moved(_MIRROR, 1) for one in chunks])):
        return None
    return f"the scene seems mirrored: in its mirror image, {_tally(mirrored)}"


def _much_better(best: Matching, chunks: Sequence[Chunk]) -> Matching | None:
    """Finds a free pose that fits much better, on several objects: some pose fits any one."""
    for other in align(chunks, best.targets, Freedom(), is_thorough=False)[:1]:
        is_better = other.score > _MUCH_BETTER * best.score
        if is_better and quality(other) > _WEAK and len(other.held) > 1:
            return other
    return None


def _turn_deg(first: Floats, second: Floats) -> float:
    trace = (first[:3, :3] * second[:3, :3]).sum() / scale_of(first) / scale_of(second)
    return float(np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1))))


def _tally(matching: Matching) -> str:
    count, total = len(matching.held), len(matching.targets)
    return f"{count} of {total} instances find a part (fit {quality(matching):.2f} of 1)"


def _difference(best: Matching, other: Matching) -> str | None:
    """Describes the second pose from the first, unless they are one."""
    growth = scale_of(other.pose) / scale_of(best.pose)
    turn_deg = _turn_deg(best.pose, other.pose)
    cloud = np.concatenate(
        [one.cloud[:16] for one in best.chunks if not one.is_sheet] or [best.chunks[0].cloud]
    )
    offsets = (posed(best.pose, cloud) - posed(other.pose, cloud))[:, :3]
    shift_m = np.sqrt((offsets * offsets).sum(axis=1)).mean()
    if turn_deg < _SAME_DEG and shift_m < _SAME_PLACE * np.mean(
        [one.extent for one in best.targets]
    ):
        return None
    return (
        f"turned by {turn_deg:.0f} degrees and {growth:.3g} times as large, "
        f"which moves the parts by {shift_m:.2f} m"
    )
