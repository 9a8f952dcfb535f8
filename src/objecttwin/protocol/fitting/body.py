"""An asset as the fit sees it: its outer surface, in a frame that the surface alone decides."""

from functools import cache
from itertools import product

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, compose, invert, mirrors, unit, upright_from
from objecttwin.protocol.fitting.axes import own_axes
from objecttwin.protocol.fitting.clouds import evenly, lookup_of
from objecttwin.protocol.surface.clouds import cloud_of, thinned
from objecttwin.render.cpu import CpuRenderer

# The body is looked at as if it filled a unit cube, with this many pixels along a side.
_SIDE_PX = 44
_DISTANCE = 20
_MOST_STRETCH = 3
_CELLS = 48  # along its diagonal, for its sample
# Shares of the longest side.
_NEEDLE, _FLAT = 1e-3, 1e-5
_LEAST_POINTS = 20
_MOST_FLOATING = 0.3  # of the area
# Of the points seen, the least share that face as their neighbour does. Real surfaces have more.
_LEAST_JOINED = 0.2
# The area, in its box's, from which each of the fit's renders would take seconds.
_MOST_LAYERS = 500


class Unfit(Exception):
    """The asset has no surface to fit. The message is a row's note."""


@cache
def _cameras() -> list[Camera]:
    """Gives cameras on a cube's 6 axes and 8 diagonals."""
    cameras = []
    for way in [*np.eye(3), *-np.eye(3), *unit(list(product((1, -1), repeat=3)))]:
        side_px = 2 * _SIDE_PX
        middle, focal_px = (side_px - 1) / 2, _SIDE_PX * _DISTANCE
        lens = np.array([[focal_px, 0, middle], [0, focal_px, middle], [0, 0, 1]])
        pose = affine(upright_from(way)[:3, :3], (0, 0, _DISTANCE))
        cameras.append(Camera(lens, pose, side_px, side_px))
    return cameras


class Body:
    """What cameras all round see of an asset, about the centre of a box whose diagonal is 1.

    So tessellation, doubled faces and inner parts change nothing. Raises `Unfit`.
    """

    def __init__(self, asset: Mesh, is_mirrored: bool, renderer: CpuRenderer | None = None) -> None:
        self.from_asset, sides = _frame(asset, is_mirrored)
        self.sides = sides
        cube_from_body = affine(np.diag(1 / np.maximum(sides, sides[0] / _MOST_STRETCH)))
        cube_from_asset = compose(cube_from_body, self.from_asset)
        grid_from_cube = compose(affine(np.eye(3) * _CELLS), invert(cube_from_body))
        clouds, renderer = [], renderer or CpuRenderer(asset)
        for camera in _cameras():
            seen = renderer.faces_seen(camera, cube_from_asset)
            cloud = cloud_of(asset, camera, seen, seen.faces >= 0, grid_from_cube, cube_from_asset)
            eye = camera.position_m * grid_from_cube.diagonal()[:3]
            away = np.einsum("ni,ni->n", cloud[:, 3:6], cloud[:, :3] - eye) > 0
            cloud[:, 3:6] *= np.where(away, -1.0, 1.0)[:, None]
            clouds.append(cloud)
        cloud = np.concatenate(clouds)
        if len(cloud) < _LEAST_POINTS:
            raise Unfit("it is loose specks or threads, with too little surface to fit")
        self.note = "it is flat, with no thickness" if sides[2] < _FLAT * sides[0] else None
        is_joined = np.einsum("ni,ni->n", cloud[1:, 3:6], cloud[:-1, 3:6]) > 0.95
        if is_joined.mean() < _LEAST_JOINED and len(asset.faces) > len(cloud):
            self.note = "it is loose pieces, with hardly any joined surface"
        self.sample = evenly(thinned([cloud]))
        self.sample[:, :3] /= _CELLS
        cloud[:, :3] /= _CELLS
        self.area = len(self.sample) / _CELLS**2
        self.lookup = lookup_of(cloud, by_facing=True)


def _frame(asset: Mesh, is_mirrored: bool) -> tuple[Floats, Floats]:
    """Gives `body_from_asset`, and the box's sides, the longest first."""
    axes, sample = own_axes(asset), sample_surface(asset, 1024)
    along, sampled = (np.einsum("ji,nj->in", axes, one) for one in (asset.vertices, sample.points))
    # A far floater, or a vertex that no face uses, would leave the object only a few pixels.
    sampled = _without_floaters(sampled)
    core = np.quantile(sampled, [0.02, 0.98], axis=1)
    far = np.ptp(core, axis=0).max()
    is_used = np.zeros(len(asset.vertices), bool)
    is_used[asset.faces.astype(np.intp)] = True  # as in `renumber`
    along = np.ascontiguousarray(along)  # einsum lays it out by vertex, which is slow to scan
    is_used &= (along > core[0, :, None] - far).all(0) & (along < core[1, :, None] + far).all(0)
    points = np.hstack([along.compress(is_used, axis=1), sampled.clip(*core[:, :, None])])
    low, high = points.min(axis=1), points.max(axis=1)
    order = np.argsort(low - high, kind="stable")
    sides = (high - low)[order]
    if not sides[1] > _NEEDLE * sides[0]:
        raise Unfit("it is a needle, with no width to fit")
    layers = sample.area_each * len(sample.points) / (2 * (sides * np.roll(sides, 1)).sum())
    if layers > _MOST_LAYERS:
        raise Unfit(f"it is a heap of faces, with {layers:,.0f} times the area of its box")
    middle, diagonal = (low + high) / 2, np.sqrt((sides * sides).sum())
    # Each axis points to the heavier end, but for the one that is least sure, which sets the hand.
    lean = sampled.mean(axis=1) - middle
    signs = np.where(lean < 0, -1.0, 1.0)
    if mirrors((axes * signs).T[order][None])[0] != is_mirrored:
        signs[np.abs(lean).argmin()] *= -1
    return affine(
        (axes * signs).T[order] / diagonal, -(middle * signs)[order] / diagonal
    ), sides / diagonal


def _without_floaters(points: Floats) -> Floats:
    """Leaves out those of (3, n) points that lie beyond a wide, empty shell round most of them."""
    offsets = points - np.median(points, axis=1, keepdims=True)
    distances = np.sqrt((offsets * offsets).sum(axis=0))
    outer = np.sort(distances)[int(len(distances) * (1 - _MOST_FLOATING)) :]
    gaps = np.flatnonzero(outer[1:] > 2 * outer[:-1])
    return points[:, distances <= outer[gaps[0]]] if len(gaps) else points
