"""What an instance's source and evidence views saw: a surface, empty space or nothing."""

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import NEAR_PLANE_M
from objecttwin.geometry.transforms import affine, compose
from objecttwin.protocol.instance import FrozenInstance

_PIXELS = 40_000  # about as many as are kept of a view


class Sight:
    def __init__(self, instance: FrozenInstance, world_from_level: Floats) -> None:
        projections, sizes, depths_m = [], [], [np.zeros(1, np.float32)]
        for view in instance.views:
            if view.role != "novel":
                camera, stride = view.camera, int(np.ceil((view.support.size / _PIXELS) ** 0.5))
                depth_m = view.depth.metres(np.s_[::stride, ::stride])
                lens = affine(camera.intrinsics / [[stride], [stride], [1]])
                projections.append(compose(lens, camera.camera_from_world, world_from_level)[:3])
                sizes.append((*depth_m.shape, sum(map(len, depths_m))))
                depths_m.append(depth_m.ravel())
        self._projections = np.reshape(projections, (-1, 3, 4))
        self._sizes = np.reshape(sizes, (-1, 3)).T[..., None]
        self._depths_m = np.concatenate(depths_m)

    def clearance_m(self, cloud: Floats) -> Floats:
        """Gives how far each point lies before the recorded depth, in the view where that is most.

        It is negative for a hidden point, and -inf for one that no view measured.
        """
        seen = np.einsum("vij,nj->ivn", self._projections[..., :3], cloud[:, :3])
        x, y, z = seen + self._projections[..., 3].T[..., None]
        (u, v), (height, width, first) = np.rint([x, y] / z.clip(NEAR_PLANE_M)), self._sizes
        is_inside = (z > NEAR_PLANE_M) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        depth_m = self._depths_m[np.where(is_inside, first + v * width + u, 0).astype(int)]
        return np.where(depth_m > 0, depth_m - z, -np.inf).max(axis=0, initial=-np.inf)
