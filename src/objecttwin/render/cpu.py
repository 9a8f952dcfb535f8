"""The default back end: a numba rasterizer."""

from collections.abc import Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose
from objecttwin.render import kernels
from objecttwin.render.interface import Counts, Target, Window


class CpuRenderer:
    """A `Renderer` that also gives a render as a window."""

    def __init__(self, mesh: Mesh, threads: int = 1) -> None:
        self._mesh = mesh
        self._threads = threads

    def window(self, camera: Camera) -> Window:
        """The render, at the cost of only the pixels that the mesh can touch."""
        return self._window(camera, camera.camera_from_world)

    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        shape = (cameras[0].height, cameras[0].width) if cameras else (0, 0)
        depth_m = np.full((len(cameras), *shape), np.inf, np.float32)
        for image, camera in zip(depth_m, cameras, strict=True):
            window = self.window(camera)
            image[window.rows, window.columns] = window.depth_m
        return depth_m

    def count(
        self,
        targets: Sequence[Target],
        world_from_mesh: Floats,
        tolerance_m: float,
        support_tolerance_m: float,
    ) -> Counts:
        shape = (len(world_from_mesh), len(targets))
        counts = Counts(np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape))
        for at in np.ndindex(shape):
            target = targets[at[1]]
            pose = compose(target.camera.camera_from_world, world_from_mesh[at[0]])
            rows, columns, depth_m = self._window(target.camera, pose)
            counts[0][at], counts[1][at], counts[2][at] = kernels.tally(
                depth_m,
                target.depth_m,
                target.support,
                rows.start,
                columns.start,
                float(tolerance_m),
                float(support_tolerance_m),
            )
        return counts

    def _window(self, camera: Camera, camera_from_mesh: Floats) -> Window:
        lens = np.eye(4)
        lens[:2, :2] = camera.intrinsics[:2, :2]
        cx, cy = map(float, camera.intrinsics[:2, 2])
        points = kernels.project(self._mesh.vertices, compose(lens, camera_from_mesh), NEAR_PLANE_M)
        top, left, depth_m = kernels.draw(
            points, self._mesh.faces, NEAR_PLANE_M, cx, cy, camera.height, camera.width
        )
        height, width = depth_m.shape
        return Window(slice(top, top + height), slice(left, left + width), depth_m)
