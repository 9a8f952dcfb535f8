"""What the recorded depth says of a photograph that was taken from beside the depth camera."""

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Integers, Pixels
from objecttwin.geometry.camera import NEAR_PLANE_M, DepthImage, pixels_hit, project, rays
from objecttwin.geometry.transforms import affine, invert, transform_points

# A pixel this much further than both its neighbours shows through a crack between them.
_CRACK_SHARE = 0.02


class DepthFromColor:
    """A depth image, moved to the colour camera's position but not turned."""

    def __init__(self, depth: DepthImage, intrinsics: Floats, color_from_depth: Floats) -> None:
        depth_m, depth_from_color = depth.metres(), invert(color_from_depth)
        self._turn = affine(depth_from_color[:3, :3])
        # Room for what the move carries past the border.
        margin = max(depth_m.shape) // 8
        self._intrinsics = intrinsics + np.outer([margin, margin, 0], [0, 0, 1])
        shape = depth_m.shape[0] + 2 * margin, depth_m.shape[1] + 2 * margin
        v, u = np.nonzero(depth_m)
        points = rays(intrinsics, u, v) * depth_m[v, u, None] - depth_from_color[:3, 3]
        inside, columns, rows = pixels_hit(self._intrinsics, points, shape)
        self._z_m, self._pixels = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32)
        places, z_m = rows * shape[1] + columns, points[inside, 2].astype(np.float32)
        np.minimum.at(self._z_m.ravel(), places, z_m)
        is_nearest = self._z_m.ravel()[places] == z_m
        pixels = (v * depth_m.shape[1] + u)[inside].astype(np.int32)
        np.maximum.at(self._pixels.ravel(), places[is_nearest], pixels[is_nearest])
        _close_cracks(self._z_m, self._pixels)
        _close_cracks(self._z_m.T, self._pixels.T)

    def along(self, color_rays: Floats) -> tuple[Integers, Floats]:
        """Finds the first recorded surface on each of the colour camera's (n, 3) rays, at z = 1.

        Gives its flat index in the depth image and its z in the colour camera, or -1 and 0.
        """
        turned = transform_points(self._turn, color_rays)
        inside, u, v = pixels_hit(self._intrinsics, turned, self._z_m.shape)
        pixels, z_m = np.full(len(turned), -1), np.zeros(len(turned))
        pixels[inside], z_m[inside] = self._pixels[v, u], self._z_m[v, u] / turned[inside, 2]
        return pixels, np.where(pixels < 0, 0, z_m)


def _close_cracks(z_m: Floats32, pixels: NDArray[np.int32]) -> None:
    """Fills, in place, the gaps of one row that open where the move stretches a surface."""
    farther_m = np.maximum(z_m[:-2], z_m[2:])
    is_crack = z_m[1:-1] > farther_m * (1 + _CRACK_SHARE)
    pixels[1:-1][is_crack] = np.where(z_m[:-2] > z_m[2:], pixels[:-2], pixels[2:])[is_crack]
    z_m[1:-1][is_crack] = farther_m[is_crack]


def color_at_depth_pixels(
    photograph: Pixels,
    color_intrinsics: Floats,
    color_from_depth: Floats,
    depth: DepthImage,
    intrinsics: Floats,
) -> Pixels:
    """Gives each depth pixel the colour that its point falls on; black outside the photograph.

    A hole is taken to be as deep as the nearest measured pixel.
    """
    from scipy import ndimage  # which takes 0.2 s to load

    depth_m = depth.metres()
    nearest = ndimage.distance_transform_edt(
        depth_m == 0, return_distances=False, return_indices=True
    )
    v, u = np.indices(depth_m.shape).reshape(2, -1)
    points = rays(intrinsics, u, v) * depth_m[tuple(nearest)].reshape(-1, 1)
    points = transform_points(color_from_depth, points)
    points[:, 2] = points[:, 2].clip(NEAR_PLANE_M)
    columns, rows = project(color_intrinsics, points)
    # Averaged first, over an odd width that shifts nothing, since a photograph may be much finer.
    width = int(color_intrinsics[0, 0] / intrinsics[0, 0]) | 1
    channels = [
        ndimage.map_coordinates(ndimage.uniform_filter(channel, width), [rows, columns], order=1)
        for channel in np.moveaxis(photograph, 2, 0)
    ]
    return np.stack(channels, axis=1).reshape(*depth_m.shape, 3)
