"""Carrying a clicked object through a scene's views, prompting each with what is found so far."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.captures.instances.segmenting.lifting import Claim, Sight, Surface, Vote, vote_of
from objecttwin.captures.instances.segmenting.prompts import Point, Prompt, Proposal, Proposer
from objecttwin.geometry.arrays import Floats, Floats32, Indices, Mask
from objecttwin.geometry.camera import pixels_hit, rays
from objecttwin.geometry.transforms import compose, invert, transform_points, unit

FRAMES = 32
_VIEWS = 12
_CLICKED_WEIGHT = 2
_LEAST_SCORE = 0.5
# Or a doubtful mask that holds the floor too would beat a sure one.
_LEAST_SHARE_OF_BEST = 0.75
_LEAST_AGREEMENT = 0.5
_LEAST_SEEN_SHARE = 0.05
_POINTS = 4
# What a mask gains by reaching surface that no view has voted on, since boxes never grow.
_GROWTH = 0.1
_PAD = 0.02
# Embeddings of 8 MB each. The others are read from the disk again.
KEPT_FRAMES = 48
# How far from a click, as a share of the image's width, its depth may be taken.
_REACH_SHARE = 0.01

Prompts = Mapping[int, Prompt]  # an object's, by frame id
Rivals = tuple[tuple[float, ...], ...]  # the world points of other objects' clicks


class Carried(NamedTuple):
    claim: Claim
    masks: dict[int, Callable[[], Mask]]  # by frame id
    anchors: list[Floats]  # the world points of its positive clicks


def point_under(frame: Frame, color_shape: tuple[int, ...], click: Point) -> Floats | None:
    """Gives the world point that a pixel of the colour image shows; None if no depth is near."""
    depth_m = frame.read_depth().metres()
    v, u = np.nonzero(depth_m)
    color_from_depth = compose(frame.color_from_world, invert(frame.camera_from_world))
    points = transform_points(color_from_depth, rays(frame.intrinsics, u, v) * depth_m[v, u, None])
    intrinsics = frame.intrinsics_of_color(depth_m.shape, color_shape)
    inside, u, v = pixels_hit(intrinsics, points, color_shape)
    gaps_px = np.hypot(u - click[0], v - click[1])
    reach_px = max(color_shape[:2]) * max(_REACH_SHARE, 1 / max(depth_m.shape))
    if not (gaps_px <= reach_px).any():
        return None
    return transform_points(invert(frame.color_from_world), points[inside[[gaps_px.argmin()]]])[0]


def clicked_mask(propose: Proposer, prompt: Prompt) -> Mask:
    """Gives the largest likely mask of those that best obey the clicks: a whole, not a part."""
    proposals = propose(prompt)
    least_score = max(_LEAST_SCORE, _LEAST_SHARE_OF_BEST * max(one.score for one in proposals))

    def rank(proposal: Proposal) -> tuple[int, bool, float]:
        mask, is_likely = proposal.mask, proposal.score >= least_score
        obeyed = sum(bool(mask[round(y), round(x)]) for x, y in prompt.on)
        obeyed -= sum(bool(mask[round(y), round(x)]) for x, y in prompt.off)
        return obeyed, is_likely, int(mask.sum()) if is_likely else proposal.score

    return max(proposals, key=rank).mask


def carried_frames(frames: Sequence[Frame], most: int | None) -> list[Frame]:
    """Gives the frames that objects are carried through, beside those that they are clicked in."""
    return evenly_spaced(frames, most or FRAMES)


class Carrier:
    """Carries one scene's objects."""

    def __init__(
        self,
        surface: Surface,
        frames: Sequence[Frame],
        proposer: Callable[[int], Proposer],
        most: int | None,
    ) -> None:
        self.surface, self._frames = surface, {frame.id: frame for frame in frames}
        self._pool = [frame.id for frame in carried_frames(frames, most)]
        self._proposer = proposer
        self.sight = lru_cache(len(self._pool) + KEPT_FRAMES)(
            lambda frame: surface.sight(self._frames[frame], self._frames[frame].read_color().shape)
        )

    def carry_all(self, objects: Sequence[Prompts]) -> list[Carried]:
        """Carries each alone, and again if it took what was clicked as another."""
        alone = [self._carry(prompts, ()) for prompts in objects]
        return [
            self._carry(prompts, rivals) if (rivals := self.rivals(one, alone)) else one
            for prompts, one in zip(objects, alone, strict=True)
        ]

    def _carry(self, prompts: Prompts, rivals: Rivals) -> Carried:
        *_, last = self.steps(prompts, rivals)
        return last()

    def rivals(self, carried: Carried, every: Iterable[Carried]) -> Rivals:
        """Gives the clicks of the others that lie on what this object claims."""
        claimed, reach_m = self.surface.centres[carried.claim.faces], self.surface.tolerance_m / 2
        points = {tuple(point.tolist()) for other in every for point in other.anchors}
        points -= {tuple(point.tolist()) for point in carried.anchors}
        taken = (one for one in points if (((claimed - one) ** 2).sum(axis=1) < reach_m**2).any())
        return tuple(sorted(taken))

    def steps(self, prompts: Prompts, rivals: Rivals) -> Iterator[Callable[[], Carried]]:
        """Yields after each view a function that gives the result so far."""
        votes: list[Vote] = []
        masks: dict[int, Callable[[], Mask]] = {}
        anchors = self._points({frame: prompt.on for frame, prompt in prompts.items()})
        barred = self._points({frame: prompt.off for frame, prompt in prompts.items()})
        barred += map(np.array, rivals)

        def add(frame: int, mask: Mask | None, weight: float) -> None:
            if mask is not None and mask.any():
                votes.append(vote_of(self.sight(frame), mask, weight))
                masks[frame] = _packed(mask)

        def result() -> Carried:
            return Carried(self.surface.claim(votes, anchors), masks, anchors)

        clicked = sorted(frame for frame, prompt in prompts.items() if prompt.on or prompt.box)
        for frame in clicked:
            off = prompts[frame].off + self._visible(self.sight(frame), [*map(np.array, rivals)])
            mask = clicked_mask(self._proposer(frame), prompts[frame]._replace(off=off))
            add(frame, mask, _CLICKED_WEIGHT)
        yield result
        # A frame with negative clicks alone is one that the user wants put right.
        corrected = sorted(prompts.keys() - {*clicked})
        waiting = [frame for frame in self._pool if frame not in prompts]
        for _ in range(_VIEWS + len(corrected)):
            ayes, noes = self.surface.tally(votes)
            found = ayes > noes
            weight = _CLICKED_WEIGHT if corrected else 1
            chosen = corrected.pop() if corrected else self._next(waiting, found, votes)
            if chosen is None:
                break
            waiting = [frame for frame in waiting if frame != chosen]
            add(chosen, self._follow(chosen, ayes, noes, barred), weight)
            yield result

    def mask_in(self, carried: Carried, frame: int) -> Mask | None:
        """Gives the object's mask in a frame, segmented now if that was not among its views."""
        if frame in carried.masks:
            return carried.masks[frame]()
        ayes = np.zeros(len(self.surface.centres), np.float32)
        ayes[carried.claim.faces] = 1
        return self._follow(frame, ayes, 1 - ayes, []) if frame in self._frames else None

    def _points(self, clicks: Mapping[int, Sequence[Point]]) -> list[Floats]:
        found = (
            point_under(self._frames[frame], self.sight(frame).shape, click)
            for frame in sorted(clicks)
            for click in clicks[frame]
        )
        return [point for point in found if point is not None]

    def _next(self, waiting: Sequence[int], found: Mask, votes: Sequence[Vote]) -> int | None:
        """Chooses the frame that sees much of what is found, from a new direction."""
        if not found.any():
            return None
        areas_m2 = self.surface.areas_m2 * found
        centre, total_m2 = self.surface.centres[found].mean(axis=0), areas_m2.sum()
        used = np.array([unit(vote.sight.camera.position_m - centre) for vote in votes])
        merits = {}
        for frame in waiting:
            sight = self.sight(frame)
            if (share := areas_m2[sight.faces].sum() / total_m2) >= _LEAST_SEEN_SHARE:
                nearest = (used * unit(sight.camera.position_m - centre)).sum(axis=1).max()
                merits[frame] = share * (0.05 + np.arccos(min(nearest, 1)))
        return max(merits, key=merits.__getitem__, default=None)

    def _follow(
        self, frame: int, ayes: Floats32, noes: Floats32, barred: Sequence[Floats]
    ) -> Mask | None:
        """Gives the frame's mask that best agrees with the votes so far, if one agrees enough."""
        sight = self.sight(frame)
        ayes, noes = ayes[sight.faces], noes[sight.faces]
        found = ayes > noes
        if np.count_nonzero(found) < _POINTS:
            return None
        pixels = np.stack([sight.u, sight.v], axis=1)[found]
        low, high = np.quantile(pixels, [0.002, 0.998], axis=0)
        pad = 1 + _PAD * (high - low)
        box = _point(low - pad), _point(high + pad)
        off, propose = self._visible(sight, barred), self._proposer(frame)
        sure = pixels[(ayes - noes)[found] >= np.median((ayes - noes)[found])]
        proposals = propose(Prompt((), off, box)) + propose(Prompt(_spread(sure), off))
        areas_m2 = self.surface.areas_m2[sight.faces]
        known = np.minimum(np.abs(ayes - noes), 1) * areas_m2
        unknown = np.maximum(1 - ayes - noes, 0) * areas_m2

        def merits(proposal: Proposal) -> tuple[float, float]:
            inside = proposal.mask[sight.v, sight.u]
            both = known[inside & found].sum()
            agreement = both / max(known[inside | found].sum(), 1e-12)
            gain = unknown[inside].sum() / max(unknown[inside].sum() + both, 1e-12)
            disobeyed = sum(bool(proposal.mask[round(y), round(x)]) for x, y in off)
            return agreement * proposal.score**0.5 + _GROWTH * gain - disobeyed, agreement

        best = max(proposals, key=merits)
        return best.mask if merits(best)[1] >= _LEAST_AGREEMENT else None

    def _visible(self, sight: Sight, points: Sequence[Floats]) -> tuple[Point, ...]:
        """Gives the pixels of those points that the frame sees."""
        seen, camera = self.surface.centres[sight.faces], sight.camera
        near = [
            point
            for point in points
            if np.linalg.norm(seen - point, axis=1).min(initial=np.inf)
            < self.surface.tolerance_m / 2
        ]
        in_camera = transform_points(camera.camera_from_world, np.reshape(near, (-1, 3)))
        _, u, v = pixels_hit(camera.intrinsics, in_camera, sight.shape)
        return tuple(zip(u.tolist(), v.tolist(), strict=True))


def _point(pixel: Floats | Indices) -> Point:
    return float(pixel[0]), float(pixel[1])


def _spread(pixels: Indices) -> tuple[Point, ...]:
    """Picks the pixel at the middle of each of some equal parts, cut across their longer sides."""
    parts = [pixels]
    while len(parts) < _POINTS and all(len(part) > 1 for part in parts):
        ordered = (
            part[np.argsort(part[:, part.std(axis=0).argmax()], stable=True)] for part in parts
        )
        parts = [half for part in ordered for half in np.array_split(part, 2)]
    middles = (np.abs(part - np.median(part, axis=0)).sum(axis=1).argmin() for part in parts)
    return tuple(_point(part[at]) for part, at in zip(parts, middles, strict=True))


def _packed(mask: Mask) -> Callable[[], Mask]:
    bits, shape = np.packbits(mask), mask.shape
    return lambda: np.unpackbits(bits, count=shape[0] * shape[1]).reshape(shape).view(bool)
