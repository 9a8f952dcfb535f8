"""What the fit is shown of an instance: its scan, and its source and evidence views."""

from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.protocol.fitting.axes import own_axes
from objecttwin.protocol.fitting.clouds import evenly, lookup_of
from objecttwin.protocol.fitting.kernels.images import LIMIT, NORMAL, SCANNED
from objecttwin.protocol.instance import FrozenInstance, FrozenView
from objecttwin.protocol.surface.clouds import cloud_of
from objecttwin.render.cpu import CpuRenderer

_SCAN_POINTS = 4096
# About how many pixels of support all the views keep together.
_SUPPORT_PX = 12_000
# Of the pixels seen, the share that must agree before the scan's winding tells its outside.
_WOUND_ALIKE = 0.8


class Sight(NamedTuple):
    """One thinned view."""

    camera: Camera
    image: Floats32  # as `kernels/images.py` lays it out
    support_px: int
    to_pixel: Floats  # (4, 4), from the scan's frame to (u z, v z, z), with z in metres
    from_pixel: Floats


class Sighting:
    """All in the *scan's frame*: the anchor's facing frame, with the scan's extent as its unit."""

    def __init__(self, instance: FrozenInstance) -> None:
        extent_m = instance.anchor.scan.extent
        self.world_from_scan = compose(
            instance.anchor.world_from_facing, affine(np.eye(3) * extent_m)
        )
        self._scan, self._tolerance_m = instance.scan, instance.tolerance_m
        # The distance at which a surface counts as half missed.
        self.reach = float(np.clip(instance.tolerance_m / 2 / extent_m, 0.015, 0.05))
        views = [view for view in instance.views if view.role != "novel"]
        self._votes = np.zeros(len(instance.scan.faces))
        scan = CpuRenderer(instance.scan)
        sights = (self._sight(view.thinned(_SUPPORT_PX // len(views)), scan) for view in views)
        self.sights = [sight for sight in sights if sight.support_px]
        self.eyes = np.reshape([sight.from_pixel[:3, 3] for sight in self.sights], (-1, 3))
        self.space = self._space()
        outward = self._outward().transformed(invert(self.world_from_scan))
        points, normals, area_each = sample_surface(outward, _SCAN_POINTS)
        self.sample, self.area = evenly(np.hstack([points, normals])), area_each * _SCAN_POINTS
        self.lookup, self.axes = lookup_of(self.sample, by_facing=False), own_axes(outward)

    def _sight(self, view: FrozenView, scan: CpuRenderer) -> Sight:
        """Lays out a view, and counts its pixels' votes on which way each face is wound."""
        camera, recorded_m = view.camera, view.depth.metres()
        to_pixel = compose(
            affine(camera.intrinsics), camera.camera_from_world, self.world_from_scan
        )
        from_pixel, seen = invert(to_pixel), scan.faces_seen(camera, np.eye(4))
        inside = view.support[seen.rows, seen.columns] & (seen.faces >= 0)
        cloud = cloud_of(self._scan, camera, seen, inside, invert(self.world_from_scan), np.eye(4))
        facing = np.sign(np.einsum("ni,ni->n", cloud[:, 3:6], from_pixel[:3, 3] - cloud[:, :3]))
        self._votes += np.bincount(seen.faces[inside], facing, len(self._votes))
        image = np.zeros((camera.height, camera.width, NORMAL + 3), np.float32)
        image[..., LIMIT] = np.where(recorded_m > 0, recorded_m + self._tolerance_m, 0)
        window = image[seen.rows, seen.columns]
        window[inside, SCANNED], window[inside, NORMAL:] = seen.depth_m[inside], cloud[:, 3:6]
        return Sight(camera, image.reshape(-1, NORMAL + 3), len(cloud), to_pixel, from_pixel)

    def _space(self) -> tuple[Floats, Floats32]:
        rows, limits, first = [], [np.empty(0, np.float32)], 0
        for sight, eye in zip(self.sights, self.eyes, strict=True):
            rows.append(
                [*sight.to_pixel[:3].flat, *eye, sight.camera.width, sight.camera.height, first]
            )
            scanned = sight.image[:, SCANNED]
            limits.append(np.where(scanned > 0, scanned, sight.image[:, LIMIT]))
            first += len(scanned)
        return np.reshape(rows, (-1, 18)), np.concatenate(limits)[:, None]

    def _outward(self) -> Mesh:
        """Winds the scan's faces outward, and leaves out those whose outside cannot be told."""
        votes, faces = self._votes, self._scan.faces
        if abs(votes.sum()) >= (2 * _WOUND_ALIKE - 1) * np.abs(votes).sum():
            votes = np.where(votes, votes, votes.sum() or 1)
        return Mesh(
            self._scan.vertices, np.where(votes[:, None] < 0, faces[:, ::-1], faces)[votes != 0]
        )
