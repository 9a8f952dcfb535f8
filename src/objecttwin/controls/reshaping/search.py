"""The search: a stretch from several turns, then freer deformations where they are worth it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from objecttwin.controls.interface import Case, Failure, Json, Outcome, Pose
from objecttwin.controls.reshaping.capture import Capture, Seen
from objecttwin.controls.reshaping.ground import ground_of
from objecttwin.controls.reshaping.lattice import with_lattice
from objecttwin.controls.reshaping.shapes import WARP, Shape, Shaper, even
from objecttwin.controls.reshaping.stance import Feet, standing_starts, stray_feet
from objecttwin.controls.reshaping.traits import Symmetry, symmetry_of
from objecttwin.controls.reshaping.warp import Warper
from objecttwin.formats.tables.terms import ANCHOR, FITTED
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import cube_rotations
from objecttwin.geometry.transforms import affine, times, unit
from objecttwin.protocol.fitting.body import Unfit

# The points of the scan that pull, the reaches, and how many of the turns go on.
_TURN_ROUNDS = (96, [0.06], 8), (160, [0.08, 0.06, 0.05, 0.04], 3)
_FAIR, _FINE = 300, 700  # points, after that
_WIDE, _NARROW = 0.08, 0.55  # reaches: in scan extents, and in the fit's own
_WIDER = 0.25, 0.2, 0.15, 0.1, 0.07, 0.05, 0.035, 0.025
_CLOSE = 0.95  # the worth under which the best warp is tried again, with those reaches
_FAR_OFF = 0.5  # the misfit from which a profile starts afresh: the warp will have misled it
_MOST_STRETCH = 3  # of one axis against another, for a turn to be tried
# What takes from a shape's merit, which is its agreement with the views.
_MISFIT, _INTRUSION, _OVERHANG, _DISTORTION = 0.3, 0.2, 0.3, 0.01
_TOPPLING, _REVERSING = 0.02, 0.015
# The merit that each kind of deformation must add to the best of the plainer ones.
_GAINS = {"stretch": 0.005, "warp": 0.005, "profile": 0.01, "lattice": 0.025, "asymmetric": 0.025}
_LEAST_GAIN = 0.015  # over `fitted`, which noise alone would give
# What the views may lose, as a share of what is gained on a scan that shows more than they do.
_MOST_LOSS = 0.15
# How much more may intrude than of `fitted` or the scan itself: a share of the gain, and a little.
_MOST_INTRUSION, _NO_INTRUSION = 0.25, 0.01
# What takes from a standing shape's merit for each scan's worth of its area; and more if it is not
# a stretch, since matching the rails of a chair's back would lift its hidden seat.
_EXCESS, _GUESSING = 0.02, 0.05


class _Found(NamedTuple):
    kind: str
    shape: Shape
    seen: Seen
    merit: float


def reshape(case: Case) -> Outcome:
    try:
        search = _Search(case)
    except Unfit as error:
        return Failure(str(error))
    search.run()
    search.stand()
    if search.best is search.first:
        return Pose(case.placed[FITTED], search.evidence())
    deformation, world_from_asset = search.shaper.stored(search.best.shape)
    return Pose(world_from_asset, search.evidence(), deformation=deformation)


class _Search:
    def __init__(self, case: Case) -> None:
        self.capture = Capture(case)
        self.shaper = shaper = Shaper(case.asset, self.capture)
        self._warper, self._symmetry = Warper(shaper), symmetry_of(shaper.sample)
        _, self._back, self._up = unit(shaper.scan_from_body(case.placed[ANCHOR])[:3, :3])
        self._scan_intrusion = self.capture.seen(case.scan, np.eye(4)).intrusion
        self._ground = "none"
        self._reach = _NARROW * self.capture.reach
        placed = shaper.scan_from_body(case.placed[FITTED])
        scale = np.sqrt((placed[:3, 0] * placed[:3, 0]).sum())
        start = Shape(affine(placed[:3, :3] / scale, placed[:3, 3]), even(shaper.sides * scale))
        self.first = self.best = self._judged("none", self._fitted(start, _FINE, 0, 0))

    def run(self) -> None:
        warper, symmetry = self._warper, self._symmetry
        stretched, turned = self._fitted(self.first.shape, _FAIR, _WIDE, 6), [*self._turns()]
        for count, reaches, kept in _TURN_ROUNDS:
            turned = [warper.fitted(one, symmetry, count, reaches) for one in turned]
            turned = sorted(turned, key=lambda one: one.misfit + 2 * self._oddness(one))[:kept]
        rivals = (self._fitted(one.evened(), _FAIR, _WIDE, 6) for one in (stretched, *turned))
        leader = max((self._judged("warp", one) for one in rivals), key=_merit)
        if _worth(leader.seen) < _CLOSE:  # a part that is far off feels only a wider reach
            again = warper.fitted(leader.shape.evened(), symmetry, _FAIR, [*_WIDER, self._reach])
            leader = max(leader, self._judged("warp", again), key=_merit)
        warped = self._fitted(leader.shape, _FINE, 2 * self._reach, 6, outlined=4)
        self._offer("stretch", self._fitted(stretched, _FINE, 0, 2, outlined=2))
        self._offer("warp", warped)
        reaches = self._reaches(2 * self._reach, 3)
        if self._may_gain(kind := "lattice" if symmetry.round_about is None else "profile"):
            start, wider = warped, []
            if kind == "profile" and warped.misfit > _FAR_OFF:
                start, wider = warped.evened(), [_WIDE] * 3
            self._offer(kind, with_lattice(self.shaper, start, symmetry, _FINE, wider + reaches))
        if symmetry.mirrors and self._may_gain("asymmetric"):
            warped = warper.fitted(warped, Symmetry(), _FAIR, self._reaches(_WIDE, 5))
            self._offer("asymmetric", warper.fitted(warped, Symmetry(), _FINE, reaches, outlined=2))

    def stand(self) -> None:
        """Fits the best shape again with its feet on the ground, if they plainly belong there."""
        if (ground := ground_of(self.capture)) is None:
            return
        best, self._ground = self.best, "seen"
        most = max(best.seen.intrusion, self._scan_intrusion) + _NO_INTRUSION
        for feet in stray_feet(self.shaper, best.shape, ground):
            found = [
                one
                for one in self._standing(feet)
                if one.merit > best.merit - feet.worth
                and one.seen.intrusion <= most + _MOST_INTRUSION * feet.worth
            ]
            if found:
                self.best, self._ground = max(found, key=self._modest_merit), "reached"
                return

    def _standing(self, feet: Feet) -> list[_Found]:
        best, wide, fine = self.best, self._reaches(_WIDE, 6), self._reaches(2 * self._reach, 4)
        symmetry = Symmetry() if best.kind == "asymmetric" else self._symmetry
        found = [
            self._judged("stretch", self._warper.fitted(start, symmetry, _FAIR, wide, 2, feet))
            for start in standing_starts(self.shaper, best.shape, feet.ground)
        ]
        stretched = max(found, key=self._modest_merit).shape
        starts = [stretched.evened()]
        if best.shape.warp.shape[1] == WARP:
            starts.append(replace(best.shape, lattice=None))
        kind = "asymmetric" if best.kind == "asymmetric" else "warp"
        found += [
            self._judged(kind, self._warper.fitted(start, symmetry, _FINE, fine, 4, feet))
            for start in starts
        ]
        kind = "lattice" if symmetry.round_about is None else "profile"
        start = stretched if best.shape.lattice is None else max(found, key=_merit).shape
        latticed = with_lattice(self.shaper, start, symmetry, _FINE, fine, feet)
        return [*found, self._judged(kind, latticed)]

    def _modest_merit(self, found: _Found) -> float:
        charge = _EXCESS + _GUESSING * (found.kind != "stretch")
        return found.merit - charge * (self.shaper.excess(found.shape) - 1)

    def evidence(self) -> Json:
        first, best = self.first, self.best
        return {
            "kind": best.kind,
            "mirrors": len(self._symmetry.mirrors),
            "round": self._symmetry.round_about is not None,
            # The trace of a turn by 45 degrees.
            "turned": bool((best.shape.pose * first.shape.pose)[:3, :3].sum() < 1 + np.sqrt(2)),
            "scales": (best.shape.sides / first.shape.sides).round(3).tolist(),
            "ground": self._ground,
            "agreement": [round(one.seen.agreement, 4) for one in (first, best)],
            "intrusion": [round(one.seen.intrusion, 4) for one in (first, best)],
        }

    def _reaches(self, first: float, steps: int) -> list[float]:
        return np.linspace(max(first, self._reach), self._reach, steps + 1).tolist()

    def _fitted(
        self, shape: Shape, count: int, first_reach: float, steps: int, outlined: int = 0
    ) -> Shape:
        reaches = self._reaches(first_reach, steps)
        return self._warper.fitted(shape, self._symmetry, count, reaches, outlined)

    def _turns(self) -> Iterator[Shape]:
        """Stretches the body to fill the scan's box, at each quarter turn that looks different.

        With one scale, an asset of other proportions often fits best when it is turned wrongly.
        """
        frames, turns = [self.capture.axes], cube_rotations()
        own_axes, (mirrors, round_about) = self.first.shape.pose[:3, :3], self._symmetry
        if np.abs(times(frames[0].T, own_axes)).max(axis=0).min() < 0.98:
            frames.append(own_axes)
        for axes in frames:
            low, high = np.quantile(times(self.capture.sample[:, :3], axes), [0.002, 0.998], axis=0)
            middle, tried = (axes * (low + high) / 2).sum(axis=1), set()
            for turn in sorted(turns, key=lambda turn: self._unlike_anchor(times(axes, turn))):
                look = np.where([axis in mirrors for axis in range(3)], np.abs(turn), turn)
                look = tuple((look if round_about is None else look[:, round_about]).flat)
                sides = (np.abs(turn.T) * (high - low).clip(0.01)).sum(axis=1)
                scales = sides / self.shaper.sides
                if look not in tried and scales.max() <= _MOST_STRETCH * scales.min():
                    tried.add(look)
                    yield Shape(affine(times(axes, turn), middle), even(sides))

    def _oddness(self, shape: Shape) -> float:
        distortion, turn = self.shaper.distortion(shape), shape.pose[:3, :3]
        return _DISTORTION * distortion * (1 + 2 * distortion) + self._unlike_anchor(turn)

    def _unlike_anchor(self, turn: Floats) -> float:
        """Breaks ties: a cabinet fits about as well upside down, or with its doors to the wall."""
        toppling, reversing = 1 - (turn[2] * self._up).sum(), -(turn[1] * self._back).sum()
        return _TOPPLING * min(toppling, 1) + _REVERSING * max(reversing, 0)

    def _judged(self, kind: str, shape: Shape) -> _Found:
        seen = self.capture.seen(*self.shaper.placed(shape))
        overhang = self.capture.overhang(self.shaper.cloud(shape, 512), shape.pose[:3, :3])
        charges = _MISFIT * shape.misfit + _OVERHANG * overhang + self._oddness(shape)
        return _Found(kind, shape, seen, _worth(seen) - charges)

    def _may_gain(self, kind: str) -> bool:
        return _worth(self.best.seen) < 1 - 2 * _GAINS[kind]

    def _offer(self, kind: str, shape: Shape) -> None:
        found = self._judged(kind, shape)
        allowed = (
            _MOST_LOSS * self.capture.all_round * max(self.first.shape.misfit - shape.misfit, 0)
        )
        is_safe = _worth(found.seen) >= _worth(self.first.seen) - allowed
        gain = max(found.seen.agreement - self.first.seen.agreement, 0)
        most = max(self.first.seen.intrusion, self._scan_intrusion) + _MOST_INTRUSION * gain
        is_safe &= found.seen.intrusion <= most + _NO_INTRUSION
        is_worth_it = found.merit > self.first.merit + _LEAST_GAIN * np.sqrt(self.capture.caution)
        if is_safe and is_worth_it and found.merit > self.best.merit + _GAINS[kind]:
            self.best = found


def _merit(found: _Found) -> float:
    return found.merit


def _worth(seen: Seen) -> float:
    return seen.agreement - _INTRUSION * seen.intrusion
