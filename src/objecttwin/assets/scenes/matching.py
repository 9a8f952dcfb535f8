"""Matching a posed scene's chunks to instances."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.clouds import Outline, gaps, pooled, posed, scale_of
from objecttwin.assets.scenes.cutting import share_points
from objecttwin.assets.scenes.targets import ASKED, OFFERED, Agreement, Target
from objecttwin.geometry.arrays import Floats, Integers

_LEAST_FIT, _LEAST_RECALL = 0.33, 0.3
_LEAST_CLAIM = 0.08
_AS_STRONG = 0.35  # of a chunk's strongest claim
# A sheet is a rug or a tabletop only if it is this like the scan, and no larger than this times it.
_SHEET_PRECISION, _SHEET_EXTENT = 0.55, 1.5
_MOST_RIVALS = 4  # the instances that a chunk is tried against


class Share(NamedTuple):
    """What an instance has of a chunk, in the scene's frame."""

    chunk: int
    cloud: Floats
    area: float


class Matching:
    """`held` has each matched instance's shares, and `cuts` the instance of each point of a chunk
    that several share."""

    def __init__(
        self, chunks: Sequence[Chunk], targets: Sequence[Target], pose: Floats, slack_m: float = 0
    ) -> None:
        """`slack_m` is how far from its place a chunk may be, whatever its size."""
        self.chunks, self.targets, self.pose, self._slack_m = chunks, targets, pose, slack_m
        self.clouds = [posed(pose, one.cloud[:OFFERED]) for one in chunks]
        self.outlines = [Outline.of(cloud) for cloud in self.clouds]
        self.held: dict[int, list[Share]] = {}
        self.cuts: dict[int, Integers] = {}
        self._owners: dict[int, list[int]] = {}
        self._agreements: dict[tuple[int, int], Agreement] = {}
        lows, highs = np.array([one.outline for one in targets]).transpose(1, 0, 2)
        extents = np.array([one.extent for one in targets])
        self._is_near = np.array(
            [
                np.maximum(lows - one.high, one.low - highs).max(axis=1)
                < 0.2 * np.minimum(extents, one.extent) + slack_m / 2
                for one in self.outlines
            ]
        )
        for at, chunk in enumerate(chunks):
            if chunk.pins:
                self._give(at, list(chunk.pins))
        self._hand_out(set())
        self.agreements = {target: self._judged(target) for target in self.held}
        self._cut_merged()
        if weak := self._drop_weak():
            self._hand_out(weak)
            self.agreements = {target: self._judged(target) for target in self.held}
            self._drop_weak()

    @property
    def layout_error_m(self) -> float:
        """How far the middle one of the objects is from its place, unless its surface is exact."""
        errors = [0.0]
        for target, agreement in self.agreements.items():
            ours = Outline.of(posed(self.pose, self.cloud_of(target, OFFERED)))
            shift = np.sqrt(((ours.centre - self.targets[target].centre) ** 2).sum())
            errors.append(shift * (1 - agreement.exact.mean()))
        return float(np.median(errors))

    @property
    def score(self) -> float:
        """The sum of the instances' squared fits, half of each by how exact it is."""
        return sum(one.fit**2 * (1 + one.exact.mean()) / 2 for one in self.agreements.values())

    def cloud_of(self, target: int, count: int) -> Floats:
        """Gives what an instance holds, in the scene's frame."""
        shares = self.held[target]
        return pooled([one.cloud for one in shares], [one.area for one in shares], count)

    def _judged(self, target: int) -> Agreement:
        (first, *others) = self.held[target]
        if not (others or first.chunk in self.cuts):
            return self._agreement(first.chunk, target)
        cloud = posed(self.pose, self.cloud_of(target, OFFERED))
        return self.targets[target].lenient_agreement(cloud, Outline.of(cloud), self._slack_m)

    def _agreement(self, at: int, target: int) -> Agreement:
        if (at, target) not in self._agreements:
            where = self.clouds[at], self.outlines[at], self._slack_m
            found = self.targets[target].lenient_agreement(*where)
            self._agreements[at, target] = found
        return self._agreements[at, target]

    def _give(self, at: int, targets: list[int]) -> None:
        """Gives a chunk to one instance, or shares it among several."""
        chunk = self.chunks[at]
        for target in self._owners.pop(at, []):
            self.held[target] = [one for one in self.held[target] if one.chunk != at]
            if not self.held[target]:
                del self.held[target]
        self.cuts.pop(at, None)
        shares = dict.fromkeys(targets, Share(at, chunk.cloud, chunk.area))
        if len(targets) > 1:
            rivals = [self.targets[target] for target in targets]
            labels = share_points(posed(self.pose, chunk.cloud), chunk.pieces, rivals)
            self.cuts[at] = labels = np.array(targets)[labels]
            shares = {
                target: Share(at, chunk.cloud[mask], chunk.area * mask.mean())
                for target in targets
                if (mask := labels == target).any()
            }
        for target, share in shares.items():
            self.held.setdefault(target, []).append(share)
            self._owners.setdefault(at, []).append(target)

    def _drop_weak(self) -> set[int]:
        """Takes back what the instances hold that it does not resemble, and gives those."""
        weak = {
            target
            for target, found in self.agreements.items()
            if (found.fit < _LEAST_FIT or found.recall < _LEAST_RECALL)
            and not any(self.chunks[share.chunk].pins for share in self.held[target])
        }
        for target in sorted(weak):
            for share in list(self.held.get(target, [])):
                self._give(share.chunk, [one for one in self._owners[share.chunk] if one != target])
            del self.agreements[target]
        return weak

    def _hand_out(self, barred: set[int]) -> None:
        """Gives each chunk to the instance that it fits best, unless that one is better served."""
        claims = []
        for at, chunk in enumerate(self.chunks):
            for target in [] if at in self._owners else sorted({*self._rivals(at)} - barred):
                found = self._agreement(at, target)
                claim = found.precision * found.recall**0.5
                is_like = (
                    found.precision > _SHEET_PRECISION
                    and self.outlines[at].extent < _SHEET_EXTENT * self.targets[target].extent
                )
                if claim > _LEAST_CLAIM and (is_like or not chunk.is_sheet):
                    claims.append((-claim, at, target))
        claims.sort()
        # First one each: a chair that is tucked in lies as near its table as a leg does.
        strongest = {at: claim for claim, at, _ in reversed(claims)}
        for claim, at, target in claims:
            if (
                at not in self._owners
                and target not in self.held
                and claim < _AS_STRONG * strongest[at]
            ):
                self._give(at, [target])
        # A chunk may touch only what is handed out after it.
        while True:
            before = len(self._owners)
            for _, at, target in claims:
                if at not in self._owners and (
                    target not in self.held or self._belongs(at, target)
                ):
                    self._give(at, [target])
            if len(self._owners) == before:
                return

    def _rivals(self, at: int) -> list[int]:
        near = [int(one) for one in np.flatnonzero(self._is_near[at])]
        if len(near) > _MOST_RIVALS:
            low, high = self.outlines[at]
            near.sort(
                key=lambda one: np.abs(np.subtract(self.targets[one].outline, (low, high))).sum()
            )
        return near[:_MOST_RIVALS]

    def _belongs(self, at: int, target: int) -> bool:
        """Tells whether a chunk is a further part of an instance that has one."""
        one, cloud, found = self.targets[target], self.clouds[at], self._agreement(at, target)
        others = [self._agreement(share.chunk, target) for share in self.held[target]]
        so_far = np.max([other.exact for other in others], axis=0)
        expected = min(self.chunks[at].area * scale_of(self.pose) ** 2 / one.area, 1)
        gain = (found.exact - so_far).clip(0).mean()
        if min(found.recall, others[0].recall) > 0.6 and gain < 0.2 and expected > 0.7:
            return False  # a second copy
        if gain > 0.2 * expected and found.precision > 0.5:
            return True
        if (one.outline.outside(cloud[:ASKED]) < one.reach).mean() < 0.5 and found.precision < 0.3:
            return False
        held = posed(self.pose, self.cloud_of(target, 2 * OFFERED))
        nearest = gaps(cloud[:ASKED], held)
        if (nearest.across2 + nearest.whole2 / 8).min() > (one.reach / 3) ** 2:
            return False
        return one.seen_through(cloud) < 0.15 + 2 * one.seen_through(held)

    def _cut_merged(self) -> None:
        """Lets each instance that is poorly served claim its piece of the others' chunks."""
        for at, chunk in enumerate(self.chunks):
            if chunk.is_sheet or chunk.pins:
                continue
            owners = list(self._owners.get(at, []))
            before = {
                one: self.agreements[one].recall if one in self.agreements else 0.0
                for one in map(int, np.flatnonzero(self._is_near[at]))
                if one not in owners
            }
            if not (before := {one: recall for one, recall in before.items() if recall < 0.65}):
                continue
            cloud = posed(self.pose, chunk.cloud)
            least = max([0.42, *(0.7 * self._recall_in(cloud, one) for one in owners)])
            claimants = [
                one
                for one, recall in before.items()
                if self._recall_in(cloud, one) > (recall + 0.1 if recall else 0.8 * least)
            ]
            while claimants:
                self._give(at, owners + claimants)
                after = {one: self._judged(one) for one in claimants if one in self.held}
                kept = [
                    one
                    for one, found in after.items()
                    if found.fit > 0.42 and found.recall > max(least, before[one] + 0.15)
                ]
                if kept == claimants:
                    break
                if not (claimants := kept):
                    self._give(at, owners)
            for one in (*owners, *before):
                self.agreements.pop(one, None)
                if one in self.held:
                    self.agreements[one] = self._judged(one)

    def _recall_in(self, cloud: Floats, target: int) -> float:
        one = self.targets[target]
        near = cloud[one.outline.outside(cloud) < 2 * one.reach]
        return one.agreement(near).recall if len(near) else 0.0
