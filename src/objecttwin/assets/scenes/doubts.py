"""Judging an alignment: whether it is one at all, and what else fits about as well."""

from collections.abc import Sequence

import numpy as np

from objecttwin.assets.scenes.aligning import CONVINCING, Freedom, align, quality
from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.clouds import posed, scale_of
from objecttwin.assets.scenes.interface import Unaligned
from objecttwin.assets.scenes.matching import Matching
from objecttwin.assets.scenes.targets import Target
from objecttwin.geometry.transforms import affine

_LEAST_QUALITY, _WEAK = 0.3, 0.4
# Ratios of two scores.
_AS_WELL, _MUCH_BETTER = 0.9, 1.4
# Poses are one if they differ by less: in angle, and in where they put an object, by its extent.
_SAME_DEG, _SAME_PLACE = 20, 0.25
_MIRROR = affine(np.diag([-1.0, 1, 1]))


def doubt_of_estimate(
    found: Sequence[Matching], chunks: Sequence[Chunk], targets: Sequence[Target], freedom: Freedom
) -> str | None:
    """Says what speaks against the first of these matchings. Raises `Unaligned` if it is no fit."""
    best = found[0] if found else Matching(chunks, targets, affine(translation=(0, 0, 1e6)))
    stated = "frame" if freedom.pose is not None else "up" if freedom.up is not None else None
    better = _what_fits_better(best, stated) if quality(best) < CONVINCING else None
    is_vouched_for = stated == "frame" or any(one.pins for one in chunks)
    if not found or (quality(best) < _LEAST_QUALITY and not is_vouched_for):
        what = "scale" if stated == "frame" else "pose"
        cause = better or "it may be another room's"
        raise Unaligned(
            f"no {what} lays the scene on the capture: at best, {_tally(best)}; {cause}"
        )
    if better:
        return better
    for rival in found[1:]:
        if rival.score > _AS_WELL * best.score and (difference := _difference(best, rival)):
            return f"another pose fits about as well: {difference}"
    if len(best.held) == 1 and stated != "frame":
        return "the pose rests on one object, and so says nothing of the layout"
    return f"the scene fits poorly: {_tally(best)}" if quality(best) < _WEAK else None


def doubt_of_stated(matching: Matching, stated: str) -> str | None:
    """Says that a frame which was taken as stated plainly does not fit, if so."""
    if quality(matching) >= _WEAK:
        return None
    poorly = f"the stated {stated} fits poorly: {_tally(matching)}"
    return _what_fits_better(matching, stated) or poorly


def _what_fits_better(best: Matching, stated: str | None) -> str | None:
    """Tries the scene without what is stated of it, and its mirror image."""
    if stated and (free := _much_better(best, best.chunks)):
        how = _difference(best, free) or "a pose near it"
        return f"the stated {stated} seems wrong: {_tally(free)} in another pose, {how}"
    if mirrored := _much_better(best, [one.moved(_MIRROR, 1) for one in best.chunks]):
        return f"the scene seems mirrored: in its mirror image, {_tally(mirrored)}"
    return None


def _much_better(best: Matching, chunks: Sequence[Chunk]) -> Matching | None:
    for other in align(chunks, best.targets, Freedom(), is_thorough=False)[:1]:
        if other.score > _MUCH_BETTER * best.score and quality(other) > _WEAK:
            return other
    return None


def _tally(matching: Matching) -> str:
    count, total = len(matching.held), len(matching.targets)
    return f"{count} of {total} instances find a part (fit {quality(matching):.2f} of 1)"


def _difference(best: Matching, other: Matching) -> str | None:
    """Describes the second pose from the first, unless they are one."""
    growth = scale_of(other.pose) / scale_of(best.pose)
    trace = (best.pose[:3, :3] * other.pose[:3, :3]).sum() / growth / scale_of(best.pose) ** 2
    turn_deg = np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1)))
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
