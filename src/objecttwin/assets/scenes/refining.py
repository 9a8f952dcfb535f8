"""Refining a pose on the matches that it gave."""

import numpy as np

from objecttwin.assets.scenes.clouds import Gaps, gaps, posed
from objecttwin.assets.scenes.kernels.registering import ALONG, step
from objecttwin.assets.scenes.matching import Matching
from objecttwin.geometry.arrays import Floats

_LEAST_REACH = 0.02  # of a scan's own
# Where the scans lie this near the scene, in their own reaches, it has the true shapes.
_TRUE = 0.15


def refined(matching: Matching, pivot: Floats, steps: int, points: int) -> Floats:
    """Gives the pose that lays each instance's share on its scan, with about equal say for each.

    The reach narrows to the misfit that is left. So does the pull from the scene to the scans,
    which keeps lookalikes from growing, but would draw a true mesh's hidden sides to its seen ones.
    """
    pose = matching.pose.copy()
    sides = [(matching.targets[at], matching.cloud_of(at, 8 * points)) for at in matching.held]
    typical = float(np.mean([target.reach for target, _ in sides] or [0]))
    narrowing = 1.0
    for _ in range(steps if sides else 0):
        pairs, misfits = [], []
        looseness = min(narrowing / (3 * _TRUE), 1) ** 2
        for target, cloud in sides:
            ours, theirs = posed(pose, cloud), target.cloud[:points]
            reach = narrowing * (target.reach * typical) ** 0.5
            found = gaps(theirs, ours, target.reach)
            partners = ours[found.partners]
            weights = _weights(found, reach, looseness)
            pairs.append(np.hstack([partners[:, :3], theirs[:, :3], partners[:, 3:], weights]))
            misfits.append(np.quantile(found.across2, 0.7) ** 0.5 * narrowing / reach)
            if looseness > 0.2:
                found = gaps(ours[:points], target.cloud[: 4 * points], target.reach)
                weights = looseness * _weights(found, reach, looseness)
                pairs.append(np.hstack([ours[:points, :3], target.cloud[found.partners], weights]))
        step(pose, np.concatenate(pairs), ALONG * looseness**2, pivot)
        narrowing = float(np.clip(3 * np.median(misfits), _LEAST_REACH, 1.5))
    return pose


def _weights(found: Gaps, reach: float, looseness: float) -> Floats:
    squared = found.across2 + ALONG * looseness**2 * found.whole2
    return (found.cosine2 / (1 + squared / reach**2) ** 2 / len(squared))[:, None]
