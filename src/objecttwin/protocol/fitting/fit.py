"""The search: many poses are registered by points, and the best few by rendering the asset."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.protocol.fitting.body import Body, Unfit
from objecttwin.protocol.fitting.kernels.images import compare
from objecttwin.protocol.fitting.kernels.points import misfit, register
from objecttwin.protocol.fitting.kernels.poses import CENTRE, SCALE, move
from objecttwin.protocol.fitting.sighting import Sighting
from objecttwin.protocol.fitting.starts import starts
from objecttwin.protocol.fitting.stretch import stretched
from objecttwin.render.cpu import CpuRenderer


class _Round(NamedTuple):
    points: int
    steps: int
    first_reach: float  # in scan extents
    last_reach: float
    kept: int


_ROUNDS = _Round(48, 5, 0.15, 0.06, 80), _Round(128, 6, 0.1, 0.04, 22), _Round(384, 7, 0.05, 0, 10)
# How many poses go on, and the renders that each then gets.
_POLISHES = (10, 1), (5, 2), (2, 4), (1, 9)
_POLISH_POINTS = 512
# Of the points' misfit, beside the images'. They judge the sides that no view shows, but are too
# coarse to have as much say in a step.
_POINTS_WEIGHT, _POINTS_PULL = 0.3, 0.12
# Poses whose 13 numbers are all this near are one.
_ALIKE = 0.06
_CLOSE = -0.93  # the cost under which there is no fault to look for; -1 is the least
_MENDED = 0.7  # of the misfit, by a stretch: then no other is tried


class Fit(NamedTuple):
    world_from_asset: Floats | None
    note: str | None  # on an asset that is degenerate
    clues: dict[str, float]  # the columns `stretch` and `stretch_gain`, where the fit is not close


def fit(sighting: Sighting, asset: Mesh, is_mirrored: bool, anchored: Floats | None = None) -> Fit:
    """Finds the turn, shift and scale with which the asset best fits what was seen.

    `anchored` is its `world_from_asset` at the anchor, which serves the clues alone.
    """
    try:
        body = Body(asset, is_mirrored)
    except Unfit as error:
        return Fit(None, str(error), {})
    search = _Search(sighting, body, asset)
    poses = starts(sighting, body)
    for one in _ROUNDS:
        poses = search.registered(poses, one)
    climbers = [_Climber(search, pose) for pose in poses]
    for kept, renders in _POLISHES:
        for climber in (climbers := climbers[:kept]):
            climber.climb(renders)
        climbers.sort(key=lambda climber: climber.cost)
    best = climbers[0]
    clues = search.stretching(best.pose, anchored) if best.cost > _CLOSE else {}
    return Fit(search.world_from_asset(best.pose), body.note, clues)


class _Search:
    def __init__(self, sighting: Sighting, body: Body, asset: Mesh) -> None:
        self._sighting, self._body, self._renderer = sighting, body, CpuRenderer(asset)
        clouds = body.sample, body.lookup, sighting.sample, sighting.lookup
        self._scene = *clouds, sighting.space, body.area / sighting.area

    def world_from_asset(self, pose: Floats) -> Floats:
        scan_from_body = affine(pose[:CENTRE].reshape(3, 3) * pose[SCALE], pose[CENTRE:SCALE])
        return compose(self._sighting.world_from_scan, scan_from_body, self._body.from_asset)

    def registered(self, poses: Floats, one: _Round) -> Floats:
        """Registers the poses, and gives the best that differ, in order."""
        reaches = np.linspace(one.first_reach, one.last_reach, one.steps + 1)[:, None]
        costs = np.empty((len(poses), 1))
        register(*self._scene, poses, one.points, reaches.clip(self._sighting.reach, None), costs)
        poses = poses[costs[:, 0].argsort(kind="stable")[: 4 * one.kept]]
        kept: list[Floats] = []
        while len(poses) and len(kept) < one.kept:
            kept.append(poses[0])
            poses = poses[np.abs(poses - poses[0]).max(axis=1) > _ALIKE]
        return np.array(kept)

    def judged(self, pose: Floats) -> tuple[float, Floats]:
        """Gives a pose's cost, and the system whose step would lower it."""
        reach, system = self._sighting.reach, np.zeros((8, 8))
        cost = _POINTS_WEIGHT * misfit(*self._scene, pose[None], 0, _POLISH_POINTS, reach, system)
        system *= _POINTS_PULL
        return self._with_images(pose, cost, system)

    def stretching(self, pose: Floats, anchored: Floats | None) -> dict[str, float]:
        """Finds how unequal a stretch fits best, and what share of the images' misfit it mends."""
        before = self._with_images(pose, 1, np.zeros((8, 8)))[0]

        def from_start(start: Floats) -> tuple[float, float]:
            other, factors = stretched(self._sighting, self._body, start)
            after = self._with_images(other, 1, np.zeros((8, 8)))[0]
            return 1 - after / before if before > 0 else 0, factors.max() / factors.min()

        gain, stretch = from_start(pose)
        # A fit often turns a mesh of other proportions the wrong way up or round, to suit them.
        if anchored is not None and gain < _MENDED:
            gain, stretch = max((gain, stretch), from_start(self._pose_of(anchored)))
        return {"stretch": round(stretch, 2), "stretch_gain": round(max(gain, 0), 2)}

    def _pose_of(self, world_from_asset: Floats) -> Floats:
        scan_from_world = invert(self._sighting.world_from_scan)
        matrix = compose(scan_from_world, world_from_asset, invert(self._body.from_asset))
        scale = np.sqrt((matrix[:3, :3] ** 2).sum() / 3)
        return np.concatenate([matrix[:3, :3].ravel() / scale, matrix[:3, 3], [scale]])

    def _with_images(self, pose: Floats, cost: float, system: Floats) -> tuple[float, Floats]:
        """Takes the renders' agreement, of at most 1, from a cost, and adds to its system."""
        reach, sights = self._sighting.reach, self._sighting.sights
        world_from_asset = self.world_from_asset(pose)
        for sight in sights:
            rows, columns, depth_m = self._renderer.window(sight.camera, world_from_asset)
            from_pixel, own = sight.from_pixel.copy(), np.zeros((8, 8))
            from_pixel[:3, 3] -= pose[CENTRE:SCALE]
            image = sight.image, sight.camera.width, from_pixel, sight.to_pixel
            agreed, outside_px = compare(depth_m, rows.start, columns.start, *image, reach, own)
            share = 1 / (sight.support_px + outside_px) / len(sights)
            cost, system = cost - agreed * share, system + own * share
        return cost, system


class _Climber:
    """Steps a pose on, and keeps the best that it meets.

    It steps on from a worse pose too: pixels make the cost rough, and stopping there would stall.
    """

    def __init__(self, search: _Search, pose: Floats) -> None:
        self.pose, self.cost = pose, np.inf
        self._search, self._at, self._last_cost = search, pose[None].copy(), np.inf
        self._system, self._gain = np.zeros((8, 8)), 2.0

    def climb(self, renders: int) -> None:
        for _ in range(renders):
            move(self._at, 0, self._system, self._gain)
            cost, self._system = self._search.judged(self._at[0])
            is_better, self._last_cost = cost < self._last_cost, cost
            # Reweighted steps fall short, so they grow for as long as they help.
            self._gain = min(1.4 * self._gain, 5) if is_better else max(self._gain / 2, 0.7)
            if cost < self.cost:
                self.pose, self.cost = self._at[0].copy(), cost
