"""Whether stretching a fitted asset along its own axes would mend it."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.protocol.fitting.body import Body
from objecttwin.protocol.fitting.kernels.poses import CENTRE, SCALE
from objecttwin.protocol.fitting.sighting import Sighting

_POINTS = 600
_REACHES = np.geomspace(0.15, 0.03, 10)  # a step each, in scan extents
# Holds a side that the scan says nothing of, such as the depth of a wardrobe seen from its front.
_DAMPING = 2e-3
_MOST_FACTOR = 2.5


def stretched(sighting: Sighting, body: Body, pose: Floats) -> tuple[Floats, Floats]:
    """Pulls the body onto the scan, with a scale an axis. Gives the pose, and the three factors."""
    points, normals = np.hsplit(sighting.sample[:_POINTS], 2)
    cloud, owners, grid = body.lookup
    turn, centre = pose[:CENTRE].reshape(3, 3), pose[CENTRE:SCALE]
    factors = np.ones(3)
    for reach in _REACHES:
        # All in the turned frame of the body, and about its centre.
        scales = pose[SCALE] * factors
        own, facing = (np.einsum("ni,ij->nj", one, turn) for one in (points - centre, normals))
        cells = np.rint((own / scales - grid[0, :3]) / grid[0, 3]).clip(0, grid[1, :3] - 1)
        cell = np.ravel_multi_index(tuple(cells.astype(int).T), tuple(grid[1, :3].astype(int)))
        axis = np.abs(facing).argmax(axis=1)
        near = owners[2 * axis + (facing[np.arange(len(axis)), axis] < 0), cell]
        ours, way = cloud[near, :3] * scales, cloud[near, 3:6] / factors
        way /= np.sqrt((way * way).sum(axis=1, keepdims=True))
        offset = own - ours
        # Beyond a cell to one side of its point, a scan's point has run off the surface.
        across = (offset * way).sum(axis=1, keepdims=True)
        beside = offset - across * way
        aside = np.sqrt((beside * beside).sum(axis=1, keepdims=True)) + 1e-12
        offset = across * way + beside * (1 - pose[SCALE] * grid[0, 3] / aside).clip(0)
        amount = np.sqrt((offset * offset).sum(axis=1))
        way = np.where(amount[:, None] > 1e-9, offset / (amount[:, None] + 1e-12), way)
        weights = (near >= 0) * (reach**2 / (amount**2 + reach**2)) ** 2 / len(points)
        slopes = np.hstack([np.cross(ours, way), way, ours * way])
        system = np.einsum("ni,nj->ij", slopes * weights[:, None], slopes)
        system += np.eye(9) * (_DAMPING * system.trace() / 9 + 1e-12)
        step = np.linalg.solve(system, np.einsum("ni,n->i", slopes, weights * amount))
        step = 1.3 * step.clip(-0.25, 0.25)
        centre = centre + np.einsum("ij,j->i", turn, step[3:6])
        turn = np.einsum("ij,jk->ik", turn, _turned(step[:3]))
        factors = (factors * np.exp(step[6:])).clip(1 / _MOST_FACTOR, _MOST_FACTOR)
    return np.concatenate([(turn * factors).ravel(), centre, pose[SCALE:]]), factors


def _turned(step_rad: Floats) -> Floats:
    """Gives the turn of the quaternion (1, step / 2), which for a small step is by that step."""
    half = np.cross(np.eye(3), step_rad / 2)
    twice = np.einsum("ij,jk->ik", half, half)
    turn: Floats = np.eye(3) + 2 * (half + twice) / (1 + (step_rad * step_rad).sum() / 4)
    return turn
