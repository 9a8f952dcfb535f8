"""A deformed and placed body, and what it comes to: points, a mesh, a stored deformation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from objecttwin.controls.reshaping.capture import Capture
from objecttwin.controls.reshaping.kernels.pulling import MOST_POINTS
from objecttwin.controls.reshaping.kernels.warping import warp_cloud
from objecttwin.controls.reshaping.traits import flats_of
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.simplifying import simplified
from objecttwin.geometry.transforms import affine, compose, invert, transform_points
from objecttwin.meshes.deformation import Deformation, spline
from objecttwin.protocol.fitting.body import Body

STRETCH, WARP = 3, 26  # control points an axis
_THINNEST = 0.02  # of the box's sides, in diagonals
_CUBES = 64  # along the side of the light copy that is rendered


@dataclass(frozen=True, eq=False)
class Shape:
    """The body's box is warped, offset by the lattice, and carried through the rigid `pose`."""

    pose: Floats  # (4, 4), to the scan's frame
    warp: Floats  # (3, n)
    lattice: Floats | None = None
    misfit: float = np.inf

    @cached_property
    def sides(self) -> Floats:
        return (self.warp[:, -1] + self.warp[:, -2] - self.warp[:, 0] - self.warp[:, 1]) / 2

    def evened(self, count: int = WARP) -> "Shape":
        """Gives the stretch that fills the same box, with this many control points an axis."""
        middle = self.warp[:, :2].mean(axis=1) + self.sides / 2
        return Shape(compose(self.pose, affine(None, middle)), even(self.sides, count))


def even(sides: Floats, count: int = STRETCH) -> Floats:
    """Gives the warp that fills a centred box evenly."""
    return sides[:, None] * ((np.arange(count) - 0.5) / (count - 2) - 0.5)


class Shaper:
    """One asset, to be shaped toward one capture. Raises `Unfit`."""

    def __init__(self, asset: Mesh, capture: Capture) -> None:
        self.body, self.capture = Body(asset, is_mirrored=False), capture
        self.sample, self.sides = self.body.sample[:MOST_POINTS], self.body.sides.clip(_THINNEST)
        self.flats = flats_of(self.sample)
        self.stencils = {count: self.stencil(self.sample, count) for count in (STRETCH, WARP)}
        self._facing = (self.sample[:, 3:] * self.sample[:, 3:]).mean(axis=0)
        box_from_body = affine(np.diag(1 / self.sides), [0.5] * 3)
        self._box_from_asset = compose(box_from_body, self.body.from_asset)
        # A far floater would leave the object only a few of the light copy's cubes.
        is_near = np.abs(transform_points(self.body.from_asset, asset.vertices)) < 1
        if not is_near.all():
            kept = np.asarray(is_near[asset.faces].all(axis=(1, 2)))
            asset = asset.select(kept) if kept.any() else asset
        self._light = simplified(asset, _CUBES)
        self.corners = transform_points(self.body.from_asset, self._light.vertices)

    def in_box(self, points: Floats) -> Floats:
        return (points / self.sides + 0.5).clip(0, 1)

    def stencil(self, points: Floats, count: int) -> Floats:
        first, weights = spline(self.in_box(points[:, :3]), count)
        return np.stack([first, *weights], axis=2).reshape(-1, 12)

    def scan_from_body(self, world_from_asset: Floats) -> Floats:
        scan_from_world = invert(self.capture.world_from_scan)
        return compose(scan_from_world, world_from_asset, invert(self.body.from_asset))

    def cloud(self, shape: Shape, count: int) -> Floats:
        """Gives up to `count` of the body's points in the scan's frame, before any lattice."""
        cloud, warp = np.empty((min(count, len(self.sample)), 6)), shape.warp
        slopes = (warp[:, 1:] - warp[:, :-1]) / self.sides[:, None]
        warp_cloud(self.sample, self.stencils[warp.shape[1]], warp, slopes, shape.pose, cloud)
        return cloud

    def area(self, shape: Shape) -> float:
        (x, y, z), (across_x, across_y, across_z) = shape.sides / self.sides, self._facing
        return self.body.area * (across_x * y * z + across_y * x * z + across_z * x * y)

    def excess(self, shape: Shape) -> float:
        """Gives a shape's area beside the scan's, at least 1. The more, the more is a guess."""
        return max(self.area(shape) / self.capture.area, 1)

    def distortion(self, shape: Shape) -> float:
        """Tells how far a shape's proportions are from the body's: about a sum of squared logs."""
        x, y, z = (shape.sides / self.sides).tolist()
        return x / y + y / x + y / z + z / y + x / z + z / x - 6

    def stored(self, shape: Shape) -> tuple[Deformation, Floats]:
        """Gives a shape as it is stored, and its `world_from_asset`, which has one scale."""
        scale, middle = (shape.sides / self.sides).mean(), shape.warp.mean(axis=1)
        sides = scale * self.sides[:, None]
        warp = ((shape.warp - middle[:, None]) / sides + 0.5).round(5) + 0.0
        deformation = Deformation(self._box_from_asset, warp)
        if shape.lattice is not None:
            lattice = (shape.lattice / sides[..., None, None]).round(4) + 0.0
            deformation = replace(deformation, lattice=lattice)
        scan_from_body = compose(shape.pose, affine(np.eye(3) * scale, middle))
        return deformation, compose(
            self.capture.world_from_scan, scan_from_body, self.body.from_asset
        )

    def carried(self, shape: Shape, points: Floats) -> Floats:
        """Takes points of the body to the scan's frame."""
        deformation, world_from_asset = self.stored(shape)
        moved = deformation.moved(transform_points(invert(self.body.from_asset), points))
        scan_from_world = invert(self.capture.world_from_scan)
        return transform_points(compose(scan_from_world, world_from_asset), moved)

    def placed(self, shape: Shape) -> tuple[Mesh, Floats]:
        """Gives a light copy of the deformed asset, and its `world_from_asset`."""
        deformation, world_from_asset = self.stored(shape)
        return Mesh(deformation.moved(self._light.vertices), self._light.faces), world_from_asset
