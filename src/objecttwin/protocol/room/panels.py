"""Finding the floor and the walls. Here z is up."""

from collections.abc import Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats, Mask
from objecttwin.geometry.footprint import outline, smallest_rectangle_angle_rad
from objecttwin.geometry.transforms import unit
from objecttwin.protocol.room.model import Panel
from objecttwin.protocol.room.points import Cloud, Plane

UP = np.array([0.0, 0.0, 1.0])
_FACING_COSINE = 0.8
_LEVEL_COSINE = np.cos(np.radians(10))
_TRIALS = 12
# A level with less than this share of the largest one's area is no floor.
_LEAST_FLOOR_SHARE = 0.1
# Of a panel's own area: reflections, and what shows through a window.
_MOST_BEHIND_SHARE = 0.1
_LEAST_WALL_M2, _LEAST_WALL_M = 0.5, 0.6
_WALL_BREAK_M = 1.0
_WALL_TRIALS, _WALL_DIRECTIONS = 24, 90


def plane_of(panel: Panel) -> Plane:
    return Plane(panel.normal, float((panel.corners_m[0] * panel.normal).sum()))


def find_floor(
    cloud: Cloud, seen: Cloud, scans_m: Sequence[Floats], tolerance_m: float
) -> Panel | None:
    """Finds the lowest large level surface, unless a scan or much else lies under it.

    Only the part of the cloud that is `seen` decides, since a modelled floor has an underside.
    """
    level_m = seen.points_m[np.abs(seen.normals[:, 2]) > _FACING_COSINE]
    found: list[tuple[Plane, Floats]] = []
    while len(level_m) >= 3 and len(found) < _TRIALS:
        start = Plane(UP, _densest(level_m[:, 2], tolerance_m)[0])
        plane, on = _settled(start, level_m, tolerance_m)
        found.append((plane, level_m[on]))
        level_m = level_m[~on & (np.abs(plane.heights_m(level_m)) > tolerance_m)]
    least = _LEAST_FLOOR_SHARE * max((len(on_m) for _, on_m in found), default=0)
    for plane, on_m in sorted(found, key=lambda one: one[1][:, 2].mean()):
        # A strip beside a mat, or a warp in the depth, lies a little under a larger level.
        is_outdone = any(
            len(other_m) > len(on_m) and abs(other.heights_m(on_m).mean()) < 4 * tolerance_m
            for other, other_m in found
        )
        if len(on_m) < least or plane.normal[2] < _LEVEL_COSINE or is_outdone:
            continue
        under = np.count_nonzero(plane.heights_m(seen.points_m) < -4 * tolerance_m)
        bottoms_m = [np.quantile(plane.heights_m(scan_m), 0.02) for scan_m in scans_m]
        if under <= _MOST_BEHIND_SHARE * len(on_m) and min(bottoms_m) > -2 * tolerance_m:
            whole_m = cloud.points_m[np.abs(plane.heights_m(cloud.points_m)) < tolerance_m / 2]
            plan_m = np.concatenate([whole_m, *scans_m])[:, :2]
            return Panel(plane.lifted(_rectangle(plan_m)), plane.normal)
    return None


def find_walls(
    cloud: Cloud,
    seen: Cloud,
    scans_m: Sequence[Floats],
    floor: Panel | None,
    eyes_m: Floats,
    tolerance_m: float,
) -> list[Panel]:
    """Finds the large upright planes with nothing behind them, which a cabinet's front has."""
    left = cloud.where(np.abs(cloud.normals[:, 2]) < 0.5)
    walls = []
    for _ in range(_WALL_TRIALS):
        if len(left.points_m) * cloud.area_each_m2 < _LEAST_WALL_M2:
            break
        start = _likeliest_wall(left, tolerance_m)
        facing = np.abs((left.normals * start.normal).sum(axis=1)) > _FACING_COSINE
        plane, on = _settled(start, left.points_m[facing], tolerance_m)
        on_m = left.points_m[facing][on]
        if len(on_m) * cloud.area_each_m2 < _LEAST_WALL_M2:
            break
        left = left.where(np.abs(plane.heights_m(left.points_m)) > tolerance_m)
        if abs(plane.normal[2]) ** 2 > 1 - _LEVEL_COSINE**2:
            continue
        if np.median(plane.heights_m(eyes_m)) < 0:
            plane = Plane(-plane.normal, -plane.offset_m)
        along_m = (on_m * unit(np.cross(UP, plane.normal))).sum(axis=1)
        order = np.argsort(along_m, kind="stable")
        breaks = np.flatnonzero(np.diff(along_m[order]) > _WALL_BREAK_M) + 1
        for run_m in np.split(on_m[order], breaks):
            wall = _wall(plane, run_m, floor)
            is_large = len(run_m) * cloud.area_each_m2 >= _LEAST_WALL_M2
            if is_large and _is_wall(wall, seen, scans_m, tolerance_m):
                walls.append(wall)
    return walls


def is_over(panel: Panel, points_m: Floats, margin_m: float = 0) -> Mask:
    """Marks the points that lie straight before or behind a panel, grown by the margin."""
    first_m = panel.corners_m[0]
    over = np.ones(len(points_m), bool)
    for side_m in panel.corners_m[[1, 3]] - first_m:
        length_m = np.sqrt((side_m**2).sum())
        along_m = ((points_m - first_m) * side_m).sum(axis=1) / max(length_m, 1e-12)
        over &= (along_m >= -margin_m) & (along_m <= length_m + margin_m)
    return over


def _densest(values: Floats, width: float) -> tuple[float, int]:
    """Gives the median and the count of the fullest interval of this width."""
    ordered = np.sort(values)
    counts = np.searchsorted(ordered, ordered + width, "right") - np.arange(len(ordered))
    first = counts.argmax()
    return float(ordered[first + counts[first] // 2]), int(counts[first])


def _settled(plane: Plane, points_m: Floats, tolerance_m: float) -> tuple[Plane, Mask]:
    """Fits a plane to the points near it, again and again, and marks the last of them."""
    on = np.abs(plane.heights_m(points_m)) <= tolerance_m
    for reach in (1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25):
        near = np.abs(plane.heights_m(points_m)) <= reach * tolerance_m
        if np.count_nonzero(near) < 3:
            break
        plane = plane.refitted(points_m[near], tolerance_m / 5)
        on = np.abs(plane.heights_m(points_m)) <= tolerance_m / 2
    return plane, on


def _likeliest_wall(cloud: Cloud, tolerance_m: float) -> Plane:
    few = cloud.where(np.arange(0, len(cloud.points_m), 1 + len(cloud.points_m) // 5000))
    best, most = Plane(np.array([1.0, 0, 0]), 0.0), 0
    for angle_rad in np.arange(_WALL_DIRECTIONS) * np.pi / _WALL_DIRECTIONS:
        normal = np.array([np.cos(angle_rad), np.sin(angle_rad), 0])
        facing_m = few.points_m[np.abs((few.normals * normal).sum(axis=1)) > _FACING_COSINE]
        if len(facing_m) > most:
            offset_m, count = _densest((facing_m * normal).sum(axis=1), tolerance_m)
            if count > most:
                best, most = Plane(normal, offset_m), count
    return best


def _wall(plane: Plane, points_m: Floats, floor: Panel | None) -> Panel:
    """Spans the points, and reaches down to the floor behind whatever hides the wall's foot."""
    along = unit(np.cross(UP, plane.normal))
    rise = np.cross(plane.normal, along)
    (left, right), (low, high) = (
        np.quantile((points_m * axis).sum(axis=1), (0.001, 0.999)) for axis in (along, rise)
    )
    if floor:
        low = min(low, (plane_of(floor).lifted(points_m[:, :2]) * rise).sum(axis=1).min())
    places = [(left, low), (right, low), (right, high), (left, high)]
    corners_m = [plane.offset_m * plane.normal + u * along + v * rise for u, v in places]
    return Panel(np.array(corners_m), plane.normal)


def _is_wall(wall: Panel, seen: Cloud, scans_m: Sequence[Floats], tolerance_m: float) -> bool:
    def behind(points_m: Floats) -> int:
        is_behind = plane_of(wall).heights_m(points_m) < -2 * tolerance_m
        return int(np.count_nonzero(is_behind & is_over(wall, points_m, tolerance_m)))

    is_on = np.abs(plane_of(wall).heights_m(seen.points_m)) < tolerance_m / 2
    count = np.count_nonzero(is_on & is_over(wall, seen.points_m))
    sides_m = np.sqrt(((wall.corners_m[[1, 3]] - wall.corners_m[0]) ** 2).sum(axis=1))
    return bool(
        sides_m.min() >= _LEAST_WALL_M
        and count * seen.area_each_m2 >= _LEAST_WALL_M2 / 2
        and behind(seen.points_m) <= _MOST_BEHIND_SHARE * count
        and all(behind(scan_m) <= _MOST_BEHIND_SHARE * len(scan_m) for scan_m in scans_m)
    )


def _rectangle(plan_m: Floats) -> Floats:
    """Gives the (4, 2) corners of the smallest rectangle round these points, counter-clockwise."""
    corners_m = outline(plan_m)
    angle_rad = smallest_rectangle_angle_rad(corners_m)
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    axes = np.array([[cos, sin], [-sin, cos]])
    turned_m = np.einsum("ij,nj->ni", axes, corners_m)
    (left, low), (right, high) = turned_m.min(axis=0), turned_m.max(axis=0)
    return np.einsum("ni,ij->nj", [(left, low), (right, low), (right, high), (left, high)], axes)
