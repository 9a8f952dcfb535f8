"""ICP of many similarities at once, both ways between two surfaces and over a whole clip.

Both ways, so that a prediction gains nothing by shrinking into a corner. A point at distance d
costs d / (d + reach), which lets what is right fit exactly in spite of what is missing or extra.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.rotations import rotations
from objecttwin.geometry.transforms import cross, solve, times
from objecttwin.scene_bench.nearest import Triangles
from objecttwin.scene_bench.starts import moved, similarities

# Lengths here are shares of the truth's radius.
_REACH = 0.1
# A step is not worth taking below this length, plus this share of the cost.
_SETTLED, _SLIGHT = 1e-9, 0.004
_DAMPING = 1e-7


class Side(NamedTuple):
    """One scene's sample points and its surface, moment by moment."""

    points: Sequence[Floats]
    surfaces: Sequence[Triangles]


class Matches(NamedTuple):
    """By transform and point, in the truth's frame. The prediction's points come first."""

    predicted: Floats
    true: Floats
    faces: Integers  # on the other scene


class Icp:
    def __init__(self, truth: Side, prediction: Side, may_scale: bool) -> None:
        self._truth, self._prediction, self._may_scale = truth, prediction, may_scale
        true = np.concatenate(truth.points)
        self._centre = true.mean(axis=0)
        self._radius = float(np.sqrt(true.var(axis=0).sum()))

    def match(self, matrices: Floats) -> Matches:
        turned = matrices[:, :3, :3].transpose(0, 2, 1)
        inverses = similarities(
            turned, 3 / (turned * turned).sum(axis=(1, 2)), matrices[:, :3, 3], np.zeros(3)
        )
        parts = []
        for points, surface in zip(self._prediction.points, self._truth.surfaces, strict=True):
            parts.append((there := moved(matrices, points), *surface.nearest(there)))
        for points, surface in zip(self._truth.points, self._prediction.surfaces, strict=True):
            near, faces = surface.nearest(moved(inverses, points))
            near = moved(matrices, near)
            parts.append((near, np.broadcast_to(points, near.shape), faces))
        return Matches(*(np.concatenate(one, axis=1) for one in zip(*parts, strict=True)))

    def costs(self, matrices: Floats) -> Floats:
        return self._measure(matrices)[0]

    def run(
        self, matrices: Floats, rounds: int, *, is_rough: bool = False
    ) -> tuple[Floats, Floats]:
        """Gives the best that each transform reaches, and its cost. Rough is point to point."""
        best = matrices.copy()
        costs, steps = self._step(best, np.full(len(best), _REACH), is_rough)
        for _ in range(rounds):
            lengths = np.abs(steps).max(axis=1)
            if not (going := np.flatnonzero(lengths > _SETTLED + _SLIGHT * costs)).size:
                break
            tried = self._applied(best[going], steps[going])
            new_costs, new_steps = self._step(tried, lengths[going], is_rough)
            gained = new_costs < costs[going]
            steps[going] = np.where(gained[:, None], new_steps, steps[going] / 3)
            best[going[gained]], costs[going[gained]] = tried[gained], new_costs[gained]
        return best, costs

    def _measure(self, matrices: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Gives costs, (3, n, m) points and their offsets to the truth, and (n, m) distances."""
        found = self.match(matrices)
        points, offsets = (
            np.ascontiguousarray(np.moveaxis(one, -1, 0)) / self._radius
            for one in (found.predicted - self._centre, found.true - found.predicted)
        )
        gaps = np.sqrt((offsets * offsets).sum(axis=0))
        return (gaps / (gaps + _REACH)).mean(axis=1), points, offsets, gaps

    def _step(self, matrices: Floats, last_steps: Floats, is_rough: bool) -> tuple[Floats, Floats]:
        """Gives costs, and reweighted Gauss-Newton steps: a turn, a shift and a scale's log.

        Distances below the last step's length weigh alike, or one lucky point would pin the fit.
        """
        costs, points, offsets, gaps = self._measure(matrices)
        weights = 1 / ((gaps + _REACH) ** 2 * (gaps + last_steps[:, None] / 4))
        weights /= weights.sum(axis=1, keepdims=True)
        if is_rough:
            return costs, _point_to_point(points, offsets, weights, self._may_scale)
        towards = offsets / np.maximum(gaps, 1e-300)
        x, y, z = points * towards
        slopes = np.stack([*cross(points, towards), *towards, (x + y + z) * self._may_scale], 1)
        weighted = slopes * weights[:, None]
        normal = np.einsum("nam,nbm->nab", weighted, slopes) + _DAMPING * np.eye(7)
        return costs, solve(normal, np.einsum("nam,nm->na", weighted, gaps)).clip(-0.5, 0.5)

    def _applied(self, matrices: Floats, steps: Floats) -> Floats:
        scales = np.exp(steps[:, 6])
        targets = self._centre + self._radius * steps[:, 3:6]
        return times(similarities(rotations(steps[:, :3]), scales, self._centre, targets), matrices)


def _point_to_point(points: Floats, offsets: Floats, weights: Floats, may_scale: bool) -> Floats:
    """Gives steps. About the weighted centre, turn, shift and scale are separate problems."""
    centre, shift = ((one * weights).sum(axis=2).T for one in (points, offsets))
    arms = points - centre.T[..., None]
    spread, pull = (np.einsum("inm,jnm->nij", arms * weights, one) for one in (arms, offsets))
    total = np.einsum("nii->n", spread) + _DAMPING
    torque = pull[:, [1, 2, 0], [2, 0, 1]] - pull[:, [2, 0, 1], [1, 2, 0]]
    turn = solve(total[:, None, None] * np.eye(3) - spread, torque)
    grow = (np.einsum("nii->n", pull) / total)[:, None] * may_scale
    # Such steps fall short, since a point's partner moves on with it.
    return 1.5 * np.hstack([turn, shift - np.cross(turn, centre) - grow * centre, grow])
