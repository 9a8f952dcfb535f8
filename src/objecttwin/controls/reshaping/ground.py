"""The level surface under an object, as the source and evidence views show it.

The stored room would tell more, but it draws on the novel views. Planes are in the scan's frame.
"""

from collections.abc import Iterator

import numpy as np

from objecttwin.controls.reshaping.capture import Capture
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.footprint import outline
from objecttwin.geometry.transforms import cross, transform_points, unit
from objecttwin.protocol.fitting.kernels.images import LIMIT, SCANNED
from objecttwin.protocol.fitting.sighting import Sight
from objecttwin.protocol.room.points import Plane, inside_m

_PIXELS_A_VIEW, _MOST_LEVELS = 5000, 6
_LEAST_PIXELS, _LEAST_FAR_PIXELS = 20, 100  # of a level: round the scan, or else anywhere
_LEVEL_COSINE, _FLOOR_COSINE = 0.85, 0.985  # of a pixel's surface; of the whole, 10 degrees
_AROUND = 0.25  # how far beside the scan a holder is looked for
# For each ray that ends on a level, how many may go on through it: round the scan, and anywhere.
_THROUGH_HOLDER, _THROUGH_FLOOR = 0.25, 0.05
# A patch that is narrower than this share of its distance is too far off to tell the slope.
_NARROW = 0.15


def ground_of(capture: Capture) -> Plane | None:
    """Finds the highest level surface that lies round and under the scan, or else the floor.

    A tabletop lies beside a chair's back too, but there the views also see down past its level.
    """
    if not capture.sights:
        return None
    rays = np.concatenate([_rays(sight, capture.tolerance_m) for sight in capture.sights])
    eyes, points, scan, tolerance = (
        rays[:, :3],
        rays[:, 3:6],
        capture.sample[:, :3],
        capture.tolerance,
    )
    low, high = np.quantile(scan, [0.002, 0.998], axis=0)

    def around(places: Floats) -> Floats:
        beside = np.maximum(low[:2] - places[:, :2], places[:, :2] - high[:2]).max(axis=1)
        return places[beside < _AROUND + tolerance, :2]

    level = points[(rays[:, 6] > _LEVEL_COSINE) & (points[:, 2] < low[2] + 2 * tolerance)]
    for plane in sorted(_levels(level, tolerance), key=lambda one: -one.offset_m):
        if np.quantile(plane.heights_m(scan), 0.01) < -tolerance:
            continue
        on = level[np.abs(plane.heights_m(level)) < tolerance / 2]
        above, heights = plane.heights_m(eyes), plane.heights_m(points)
        past = (heights < -tolerance) & (above > 0)
        near = around(on)
        is_ample = len(near) >= _LEAST_PIXELS or len(on) >= _LEAST_FAR_PIXELS
        if is_ample and np.count_nonzero(past) <= _THROUGH_FLOOR * len(on):
            return plane
        shares = above[past] / (above[past] - heights[past])
        through = around(eyes[past] + (points - eyes)[past] * shares[:, None])
        is_plain = len(near) >= max(_LEAST_PIXELS, len(through) / _THROUGH_HOLDER)
        if is_plain and inside_m(outline(near), (low + high)[None, :2] / 2)[0] > 0:
            return plane
    return None


def _levels(points: Floats, tolerance: float) -> Iterator[Plane]:
    """Finds the level planes that most of the points lie on."""
    for _ in range(_MOST_LEVELS):
        if len(points) < _LEAST_PIXELS:
            return
        heights = np.sort(points[:, 2])
        counts = np.searchsorted(heights, heights + tolerance) - np.arange(len(heights))
        plane = Plane(np.array([0, 0, 1.0]), heights[counts.argmax() + counts.max() // 2])
        for band in (tolerance, tolerance / 2, tolerance / 2):
            if len(near := points[np.abs(plane.heights_m(points)) <= band]):
                x, y, _ = near.mean(axis=0)
                plane = plane.refitted(near, band + _NARROW * np.sqrt(x * x + y * y))
        if plane.normal[2] > _FLOOR_COSINE:
            yield plane
        points = points[np.abs(plane.heights_m(points)) > tolerance]


def _rays(sight: Sight, tolerance_m: float) -> Floats:
    """Gives a row for some pixels off the object: the eye, the point, and its normal's z."""
    image = sight.image.reshape(sight.camera.height, sight.camera.width, -1)
    step = max(1, round(np.sqrt(len(sight.image) / _PIXELS_A_VIEW)))
    image = image[::step, ::step]
    z = np.where(image[..., SCANNED] > 0, 0, image[..., LIMIT].astype(float) - tolerance_m)
    v, u = np.indices(z.shape) * step
    points = transform_points(sight.from_pixel, np.stack([u * z, v * z, z], -1).reshape(-1, 3))
    points = points.reshape(*z.shape, 3)
    around = np.s_[2:, 1:-1], np.s_[:-2, 1:-1], np.s_[1:-1, 2:], np.s_[1:-1, :-2], np.s_[1:-1, 1:-1]
    is_measured = np.all([z[one] > 0 for one in around], axis=0)
    below, above, right, left, middle = (points[one][is_measured] for one in around)
    normals = unit(cross((below - above).T, (right - left).T).T)
    eyes = np.broadcast_to(sight.from_pixel[:3, 3], middle.shape)
    return np.column_stack([eyes, middle, normals[:, 2]])
