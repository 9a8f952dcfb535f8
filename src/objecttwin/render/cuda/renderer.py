"""A mesh on the GPU. It turns each call into records, one for each placement and camera."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render.arguments import check_indices, common_shape
from objecttwin.render.cuda.kernels import RENDER, Renders
from objecttwin.render.cuda.shared_gpu import shared_gpu
from objecttwin.render.interface import Counts, Shot, Target, Window
from objecttwin.render.projections import projections_of


class CudaRenderer:
    """An `ExactRenderer` that any thread may call. How renders are batched changes no result."""

    def __init__(self, mesh: Mesh) -> None:
        vertices, faces = mesh.vertices.reshape(-1, 3), mesh.faces.reshape(-1, 3)
        check_indices(faces, len(vertices))
        self.is_finite = bool(np.isfinite(vertices).all())
        self._gpu, self._counts = shared_gpu(), (len(vertices), len(faces))
        self._vertices, self._faces = self._gpu.uploaded(vertices), self._gpu.uploaded(faces)

    def windows(self, shots: Sequence[Shot]) -> list[Window]:
        if not shots:
            return []
        projections = []
        for _, run in groupby(shots, lambda shot: id(shot.world_from_mesh)):
            cameras, placements = zip(*run, strict=True)
            # Row by row in memory, as the CPU has it: the layout decides the order of the sums.
            projections.append(projections_of(cameras, np.array(placements[:1])))
        renders = self._renders([shot.camera for shot in shots], np.concatenate(projections))
        return self._gpu.run(renders[0], is_counting=False, held=self).windows

    def depth(self, cameras: Sequence[Camera]) -> Floats32:
        depth_m = np.full((len(cameras), *common_shape(cameras)), np.inf, np.float32)
        unmoved = np.eye(4)
        windows = self.windows([Shot(camera, unmoved) for camera in cameras])
        for image_m, (rows, columns, window_m) in zip(depth_m, windows, strict=True):
            image_m[rows, columns] = window_m
        return depth_m

    def count(
        self,
        targets: Sequence[Target],
        world_from_mesh: Floats,
        tolerance_m: float,
        support_tolerance_m: float,
    ) -> Counts:
        shape, cameras = (len(world_from_mesh), len(targets)), [one.camera for one in targets]
        images = [self._gpu.images_of(target) for target in targets]
        if 0 in shape:
            return Counts(np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape))
        renders = self._renders(cameras, projections_of(cameras, world_from_mesh))
        renders["recorded_m"] = [one.recorded_m.ptr for one in images]
        renders["support"] = [one.support.ptr for one in images]
        renders["tolerance_m"], renders["support_tolerance_m"] = tolerance_m, support_tolerance_m
        done = self._gpu.run(renders.reshape(-1), is_counting=True, held=(self, images))
        sums = done.renders.reshape(shape)
        render_px, overlap_px = sums["render_px"], sums["overlap_px"]
        return Counts(
            render_px.astype(np.int64), overlap_px.astype(np.int64), sums["error_m"].copy()
        )

    def _renders(self, cameras: Sequence[Camera], projections: Floats) -> Renders:
        """Gives (placements, cameras) renders."""
        renders = np.zeros(len(projections), RENDER)
        renders["projection"] = projections
        renders["vertices"], renders["faces"] = self._vertices.ptr, self._faces.ptr
        renders["vertex_count"], renders["face_count"] = self._counts
        by_camera = renders.reshape(-1, len(cameras))
        by_camera["height"] = [camera.height for camera in cameras]
        by_camera["width"] = [camera.width for camera in cameras]
        return by_camera
