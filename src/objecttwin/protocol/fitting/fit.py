"""The search: many poses are registered by points, and the best few by rendering the asset."""

from collections.abc import Iterator, Sequence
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
from objecttwin.render.interface import ExactRenderer, Shot, Window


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


def fit(
    sighting: Sighting,
    asset: Mesh,
    is_mirrored: bool,
    anchored: Floats | None = None,
    renderer: ExactRenderer | None = None,
) -> Fit:
    """Finds the turn, shift and scale with which the asset best fits what was seen.

    `anchored` is its `world_from_asset` at the anchor, which serves the clues alone.
    `renderer` is open on the asset; by default it is the CPU's.
    """
    on_cpu = renderer if isinstance(renderer, CpuRenderer) else CpuRenderer(asset)
    try:
        body = Body(asset, is_mirrored, on_cpu)
    except Unfit as error:
        return Fit(None, str(error), {})
    search = _Search(sighting, body, renderer or on_cpu)
    poses = starts(sighting, body)
    for one in _ROUNDS:
        poses = search.registered(poses, one)
    climbers = [_Climber(pose) for pose in poses]
    for kept, renders in _POLISHES:
        climbers = climbers[:kept]
        for _ in range(renders):  # abreast, so that a GPU gets all their views in one call
            judged = search.judged([climber.step() for climber in climbers])
            for climber, (cost, system) in zip(climbers, judged, strict=True):
                climber.learn(cost, system)
        climbers.sort(key=lambda climber: climber.cost)
    best = climbers[0]
    clues = search.stretching(best.pose, anchored) if best.cost > _CLOSE else {}
    return Fit(search.world_from_asset(best.pose), body.note, clues)


class _Search:
    def __init__(self, sighting: Sighting, body: Body, renderer: ExactRenderer) -> None:
        self._sighting, self._body, self._renderer = sighting, body, renderer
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

    def judged(self, poses: Sequence[Floats]) -> Iterator[tuple[float, Floats]]:
        """Gives each pose's cost, and the system whose step would lower it."""
        reach = self._sighting.reach
        for pose, windows in zip(poses, self._rendered(poses), strict=True):
            system = np.zeros((8, 8))
            cost = misfit(*self._scene, pose[None], 0, _POLISH_POINTS, reach, system)
            yield self._with_images(pose, windows, _POINTS_WEIGHT * cost, _POINTS_PULL * system)

    def stretching(self, pose: Floats, anchored: Floats | None) -> dict[str, float]:
        """Finds how unequal a stretch fits best, and what share of the images' misfit it mends."""
        before = self._images_misfit(pose)

        def from_start(start: Floats) -> tuple[float, float]:
            other, factors = stretched(self._sighting, self._body, start)
            after = self._images_misfit(other)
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

    def _rendered(self, poses: Sequence[Floats]) -> list[list[Window]]:
        """Renders each pose in each sight."""
        cameras = [sight.camera for sight in self._sighting.sights]
        placements = map(self.world_from_asset, poses)
        shots = [Shot(camera, placement) for placement in placements for camera in cameras]
        windows = iter(self._renderer.windows(shots))
        return [[next(windows) for _ in cameras] for _ in poses]

    def _images_misfit(self, pose: Floats) -> float:
        return self._with_images(pose, self._rendered([pose])[0], 1, np.zeros((8, 8)))[0]

    def _with_images(
        self, pose: Floats, windows: Sequence[Window], cost: float, system: Floats
    ) -> tuple[float, Floats]:
        """Takes the renders' agreement, of at most 1, from a cost, and adds to its system."""
        reach, sights = self._sighting.reach, self._sighting.sights
        for sight, (rows, columns, depth_m) in zip(sights, windows, strict=True):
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

    def __init__(self, pose: Floats) -> None:
        self.pose, self.cost = pose, np.inf
        self._at, self._last_cost = pose[None].copy(), np.inf
        self._system, self._gain = np.zeros((8, 8)), 2.0

    def step(self) -> Floats:
        """Moves on, and gives the pose to judge."""
        move(self._at, 0, self._system, self._gain)
        return self._at[0]

    def learn(self, cost: float, system: Floats) -> None:
        is_better, self._last_cost, self._system = cost < self._last_cost, cost, system
        # Reweighted steps fall short, so they grow for as long as they help.
        self._gain = min(1.4 * self._gain, 5) if is_better else max(self._gain / 2, 0.7)
        if cost < self.cost:
            self.pose, self.cost = self._at[0].copy(), cost
