"""The capture as a deformation is fitted to it, and judged by it."""

from typing import NamedTuple

import numpy as np

from objecttwin.controls.interface import Case
from objecttwin.controls.reshaping.kernels.outlines import list_outline
from objecttwin.controls.reshaping.kernels.pulling import list_exposed, nearest, pull
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import times, transform_points, unit
from objecttwin.protocol.fitting.kernels.images import LIMIT, SCANNED, compare
from objecttwin.protocol.fitting.sighting import Sighting
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.render.cpu import CpuRenderer

_TURNING = 4.0  # what a difference in normals counts for, in reaches
_OUTLINE = 2.0  # the weight of the outlines, beside the points'
_MOST_EDGES = 4096  # in a view
_ONE_SIDED = 0.75  # the length of the mean normal of a scan that shows one side alone
_MARGIN = 0.05
_SLACK = 0.6  # of the spacing of a sample's points


class Seen(NamedTuple):
    """How a placed mesh does in the source and evidence views."""

    agreement: float  # MaskIoU, with each pixel discounted for its depth error
    intrusion: float  # its pixels over a tolerance before the recorded depth, beside the support's


class Capture(Sighting):
    def __init__(self, case: Case) -> None:
        seen = case.scan, case.anchor, [*case.views], case.tolerance_m
        super().__init__(FrozenInstance(case.instance, "", *seen, Protocol()))
        self.tolerance_m = case.tolerance_m
        self.tolerance = case.tolerance_m / case.anchor.scan.extent
        # One view says little of an object's depth, and its errors do not cancel.
        self.caution = 1 + 4 / max(len(self.sights), 1) ** 2
        mean_normal = self.sample[:, 3:].mean(axis=0)
        # From 1 for a scan of every side, to 0 for one of a single side.
        self.all_round = max(1 - np.sqrt((mean_normal * mean_normal).sum()) / _ONE_SIDED, 0)

    def pulls(self, cloud: Floats, area: float, count: int, reach: float) -> tuple[Floats, float]:
        """Gives the pulls on a body's cloud, and their cost.

        The cost is the share of the scan that is missed, plus the area in scans that some view
        shows off the scan. `count` of the scan's points pull.
        """
        exposed = np.empty(len(cloud), np.int64)
        exposed = exposed[: list_exposed(cloud[:count], *self.space, exposed)]
        scan, pulls = self.sample[: 2 * count], np.empty((count + len(exposed), 6))
        covering = nearest(scan[:count], cloud, _TURNING * reach)
        slack = _SLACK * np.sqrt(area / len(cloud))
        cost = pull(cloud, covering, scan, np.arange(count), slack, reach, 1 / count, pulls[:count])
        onto = nearest(cloud[exposed], scan, _TURNING * reach)
        slack = _SLACK * np.sqrt(self.area / len(scan))
        each = area / self.area / min(count, len(cloud))
        return pulls, cost + pull(cloud, exposed, scan, onto, slack, reach, each, pulls[count:])

    def outline_pulls(self, cloud: Floats, mesh: Mesh, world_from_mesh: Floats) -> Floats:
        """Gives the pulls that would move a mesh's outlines to the supports', on its cloud."""
        renderer, found = CpuRenderer(mesh), [np.empty((0, 9))]
        for sight in self.sights:
            rows, columns, depth_m = renderer.window(sight.camera, world_from_mesh)
            image = sight.image.reshape(sight.camera.height, sight.camera.width, -1)
            edges = np.empty((_MOST_EDGES, 6))
            count = list_outline(
                depth_m, rows.start, columns.start, image[..., SCANNED], image[..., LIMIT], edges
            )
            u, v, z, du, dv, shift_px = edges[:count].T
            points = transform_points(sight.from_pixel, np.transpose([u * z, v * z, z]))
            ways = times(np.transpose([du, dv, -du * u - dv * v]), sight.to_pixel[:3, :3])
            ways /= z[:, None]
            weights = _OUTLINE / (np.abs(shift_px).clip(1) * sight.support_px * len(self.sights))
            found.append(np.column_stack([points, ways, shift_px, weights, weights]))
        pulls = np.concatenate(found)
        pulls[:, -1] = nearest(np.hstack([pulls[:, :3], unit(pulls[:, 3:6])]), cloud, self.reach)
        return pulls[:, 3:]

    def overhang(self, cloud: Floats, axes: Floats) -> float:
        """Gives the share of a cloud that lies outside the scan's box along these axes.

        It counts as far as the scan was taken from all round.
        """
        scanned, own = (times(axes.T, one[:1024, :3].T) for one in (self.sample, cloud))
        low, high = scanned.min(axis=1)[:, None] - _MARGIN, scanned.max(axis=1)[:, None] + _MARGIN
        return self.all_round * ((own < low) | (own > high)).any(axis=0).mean()

    def seen(self, mesh: Mesh, world_from_mesh: Floats) -> Seen:
        renderer, total = CpuRenderer(mesh), np.zeros(2)
        for sight in self.sights:
            rows, columns, depth_m = renderer.window(sight.camera, world_from_mesh)
            image = sight.image, sight.camera.width, sight.from_pixel, sight.to_pixel
            agreed, outside_px = compare(
                depth_m, rows.start, columns.start, *image, self.reach, np.zeros((8, 8))
            )
            limits_m = sight.image[:, LIMIT].reshape(-1, sight.camera.width)[rows, columns]
            intruding_px = np.count_nonzero(depth_m < limits_m - 2 * self._tolerance_m)
            total += agreed / (sight.support_px + outside_px), intruding_px / sight.support_px
        return Seen(*(total / max(len(self.sights), 1)).tolist())
