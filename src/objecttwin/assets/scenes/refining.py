"""Refining a pose on the matches that it gave."""

import numpy as np

from objecttwin.assets.scenes.clouds import Gaps, gaps, posed
from objecttwin.assets.scenes.kernels.registering import ALONG, step
from objecttwin.assets.scenes.matching import Matching
from objecttwin.assets.scenes.targets import ASKED, OFFERED, Target
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import cross

# In the scans' own reaches: the bounds of a step's, and that from which the shapes are lookalikes.
_NARROWEST, _WIDEST, _LOOSE = 0.02, 2.5, 0.45
_NARROWING = 0.6  # the most in one step
_LEAST_LEAN_RAD, _LEVER_M = 0.015, 1e4
_WOUND_BACKWARD = -0.5  # a mean cosine


def refined(matching: Matching, pivot: Floats, steps: int, points: int) -> Floats:
    """Gives the pose that lays each instance's share on its scan, with about equal say for each.

    The reach narrows to the misfit that is left. So does the pull from the scene to the scans,
    which keeps lookalikes from growing, but would draw a true mesh's hidden sides to its seen ones.
    """
    pose, targets = matching.pose.copy(), [matching.targets[at] for at in matching.held]
    if not targets:
        return pose
    clouds = _wound_alike(
        [matching.cloud_of(at, 8 * points) for at in matching.held], targets, pose
    )
    typical, width = np.mean([target.reach for target in targets]), 1.0
    for _ in range(steps):
        pairs, misfits, tilts, looseness = [], [], [], min(width / _LOOSE, 1) ** 2
        for target, cloud in zip(targets, clouds, strict=True):
            ours, theirs = posed(pose, cloud), target.cloud[:points]
            reach = (target.reach * typical) ** 0.5
            found = gaps(theirs, ours, target.reach, is_signed=True)
            partners, weights = ours[found.partners], _weights(found, width * reach, looseness)
            pairs.append(np.hstack([partners[:, :3], theirs[:, :3], partners[:, 3:], weights]))
            misfits.append(np.quantile(found.across2, 0.7) ** 0.5 / reach)
            tilts.append(_tilt_rad(partners[:, 3:], theirs[:, 3:]))
            if looseness > 0.2:
                found = gaps(
                    ours[:points], target.cloud[: 4 * points], target.reach, is_signed=True
                )
                weights = looseness * _weights(found, width * reach, looseness)
                pairs.append(np.hstack([ours[:points, :3], target.cloud[found.partners], weights]))
        if looseness > 0.2:
            weight = sum(one[:, -1].sum() for one in pairs) * (np.median(misfits) * typical) ** 2
            pairs.append(_levelling(np.array(tilts), looseness * weight))
        step(pose, np.concatenate(pairs), ALONG * looseness**2, pivot)
        width = float(np.clip(3 * np.median(misfits), max(_NARROWING * width, _NARROWEST), _WIDEST))
    return pose


def _wound_alike(clouds: list[Floats], targets: list[Target], pose: Floats) -> list[Floats]:
    """Turns the clouds' normals to their scans' side, or a tabletop may hold its underside."""
    votes = []
    for cloud, target in zip(clouds, targets, strict=True):
        ours, theirs = posed(pose, cloud[:OFFERED]), target.cloud[:ASKED]
        partners = ours[gaps(theirs, ours, target.reach).partners]
        votes.append((partners[:, 3:] * theirs[:, 3:]).sum(axis=1).mean())
    usual = -1 if np.mean(votes) < _WOUND_BACKWARD / 2 else 1
    signs = [-usual if vote * usual < _WOUND_BACKWARD else usual for vote in votes]
    return [cloud * (1, 1, 1, one, one, one) for cloud, one in zip(clouds, signs, strict=True)]


def _tilt_rad(ours: Floats, theirs: Floats) -> Floats:
    """Gives the small turns about x and y that lay one object's normals on their partners'."""
    weights = (ours * theirs).sum(axis=1).clip(0) ** 24
    slopes = (weights * (1 - ours[:, :2].T ** 2)).sum(axis=1)
    return (weights * cross(ours.T, theirs.T)[:2]).sum(axis=1) / (slopes + 1e-9)


def _levelling(tilts_rad: Floats, weight: float) -> Floats:
    """Gives pairs, on a long lever, that ask for the objects' usual tilt.

    Objects of the wrong heights would tip the scene. The pull grows as the tilts agree.
    """
    about_x, about_y = usual = np.median(tilts_rad, axis=0)
    spread2 = np.median(((tilts_rad - usual) ** 2).sum(axis=1)) + _LEAST_LEAN_RAD**2
    ends = _LEVER_M * np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    ups, rises = np.tile((0, 0, 1), (4, 1)), about_x * ends[:, 1:2] - about_y * ends[:, :1]
    weights = np.full((4, 1), weight / spread2 / _LEVER_M**2 / 2)
    return np.hstack([ends, ends + rises * ups, ups, weights])


def _weights(found: Gaps, reach: float, looseness: float) -> Floats:
    squared = found.across2 + ALONG * looseness**2 * found.whole2
    return (found.cosine2 / (1 + squared / reach**2) ** 2 / len(squared))[:, None]
