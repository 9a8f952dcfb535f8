"""Registering poses by points: the scan must lie on the body, and the body leave free space."""

import numpy as np
from numba import float32, float64, int32, int64, types

from objecttwin.geometry.arrays import Floats, Floats32, Indices
from objecttwin.geometry.compiled.compiling import inlined, kernel, read, written
from objecttwin.geometry.compiled.threes import Three, dot, plus, scaled, three
from objecttwin.protocol.fitting.kernels.poses import CENTRE, SCALE, ask, move, turned, turned_back

# A *lookup* is a cloud; for each of 1 or 6 facings, the point near each cell of a grid, or -1;
# and the grid: its first cell's centre and the cell's side, then its shape.
Lookup = tuple[Floats, Indices, Floats]
_LOOKUP = types.Tuple((read(float64), read(int32), read(float64)))
# A row a view: 12 numbers from a point to (u z, v z, z), the camera's position, and the image's
# width, height and first pixel. Then a row a pixel: the depth up to which a surface would intrude.
Space = tuple[Floats, Floats32]
_SPACE = types.Tuple((read(float64), read(float32)))
# A point faces each way along which its normal has at least this part.
_FACING = 0.45


@kernel(read(float64), read(float64), written(int32))
def fill_lookup(cloud: Floats, grid: Floats, owners: Indices) -> None:
    """Gives each cell a near point, by passing points along each axis in turn."""
    shape = int(grid[1, 0]), int(grid[1, 1]), int(grid[1, 2])
    strides = shape[1] * shape[2], shape[2], 1
    # For each cell: the squared distance to its point, and the point from its centre, in cells.
    near = np.empty((owners.shape[1], 4), np.float32)
    for facing in range(len(owners)):
        for cell in range(len(near)):
            near[cell, 0], near[cell, 1], near[cell, 2], near[cell, 3] = 1e30, 1e15, 0, 0
        for at in range(len(cloud)):
            if len(owners) > 1 and cloud[at, 3 + facing // 2] * (1 - facing % 2 * 2) < _FACING:
                continue
            x, y, z = scaled(plus(three(cloud, at, 0), three(grid, 0, 0), -1.0), 1 / grid[0, 3])
            i, j, k = np.rint(x), np.rint(y), np.rint(z)
            cell, offset = int(i * strides[0] + j * strides[1] + k), (x - i, y - j, z - k)
            if dot(offset, offset) < near[cell, 0]:
                owners[facing, cell], near[cell, 0] = at, dot(offset, offset)
                near[cell, 1], near[cell, 2], near[cell, 3] = offset
        for sweep in range(6):
            axis, way = sweep // 2, 1 - sweep % 2 * 2
            stride, length = strides[axis], shape[axis]
            for block in range(0, len(near), stride * length):
                for step in range(1, length):
                    first = block + stride * (step if way > 0 else length - 1 - step)
                    for index in range(first, first + stride):
                        here, before = np.uint64(index), np.uint64(index - way * stride)
                        squared = near[before, 0] + 1 - 2 * way * near[before, 1 + axis]
                        if squared < near[here, 0]:
                            owners[facing, here], near[here, 0] = owners[facing, before], squared
                            for part in range(1, 4):
                                near[here, part] = near[before, part]
                            near[here, 1 + axis] -= way


@inlined
def _near(owners: Indices, grid: Floats, point: Three, facing: int) -> int:
    cell = 0.0
    for axis in range(3):
        along = np.rint((point[axis] - grid[0, axis]) / grid[0, 3])
        cell = cell * grid[1, axis] + min(max(along, 0.0), grid[1, axis] - 1)
    return owners[np.uint64(facing), np.uint64(cell)]


@inlined
def _facing(normal: Three) -> int:
    x, y, z = normal
    if abs(x) >= max(abs(y), abs(z)):
        return 0 + (x < 0)
    return 2 + (y < 0) if abs(y) >= abs(z) else 4 + (z < 0)


@inlined
def _pull(
    system: Floats,
    arm: Three,
    offset: Three,
    normal: Three,
    slack: float,
    reach: float,
    area: float,
) -> float:
    """Pulls a body's point by `offset`, and gives its Geman-McClure cost, of at most `area`.

    A looked-up point lies up to `slack` to one side of the nearest, which is no distance.
    """
    across = dot(offset, normal)
    beside = plus(offset, normal, -across)
    squared, aside = across * across, dot(beside, beside)
    way, amount = normal, across
    if aside > slack * slack:
        beyond = 1 - slack / np.sqrt(aside)
        squared += beyond * beyond * aside
        amount = np.sqrt(squared) + 1e-12
        way = scaled(plus(scaled(normal, across), beside, beyond), 1 / amount)
    share = 1 / (squared + reach * reach)
    ask(system, arm, way, amount, 2 * area * reach * reach * share * share)
    return area * squared * share


@inlined
def _intrudes(views: Floats, limits: Floats32, point: Three, normal: Three) -> bool:
    """Whether some view would show this point of the body where the object is not."""
    for view in range(len(views)):
        z = dot(three(views, view, 8), point) + views[view, 11]
        if z <= 0 or dot(plus(three(views, view, 12), point, -1.0), normal) < 0:
            continue
        u = np.rint((dot(three(views, view, 0), point) + views[view, 3]) / z)
        v = np.rint((dot(three(views, view, 4), point) + views[view, 7]) / z)
        in_image = 0 <= u < views[view, 15] and 0 <= v < views[view, 16]
        if in_image and z < limits[np.uint64(views[view, 17] + v * views[view, 15] + u), 0]:
            return True
    return False


@kernel(
    *(read(float64), _LOOKUP, read(float64), _LOOKUP, _SPACE, float64),
    *(read(float64), int64, int64, float64, written(float64)),
)
def misfit(
    body: Floats,
    near_body: Lookup,
    scan: Floats,
    near_scan: Lookup,
    space: Space,
    area_ratio: float,
    poses: Floats,
    at: int,
    count: int,
    reach: float,
    system: Floats,
) -> float:
    """Gives the share of the scan that a pose misses, plus the body's intruding area in scans.

    It uses the first `count` points of both clouds, and adds to the system.
    """
    (body_points, body_owners, body_grid), (views, limits) = near_body, space
    scan_points, scan_owners, scan_grid = near_scan
    centre, scale, cost = three(poses, at, CENTRE), poses[at, SCALE], 0.0
    used = min(count, len(scan))
    for one in range(used):
        arm = plus(three(scan, one, 0), centre, -1.0)
        own = scaled(turned_back(poses, at, arm), 1 / scale)
        near = _near(
            body_owners, body_grid, own, _facing(turned_back(poses, at, three(scan, one, 3)))
        )
        if near < 0:
            cost += 1 / used
            continue
        ours = scaled(turned(poses, at, three(body_points, near, 0)), scale)
        normal = turned(poses, at, three(body_points, near, 3))
        slack = 0.8 * scale * body_grid[0, 3]
        cost += _pull(system, ours, plus(arm, ours, -1.0), normal, slack, reach, 1 / used)
    used = min(count, len(body))
    area = area_ratio * scale * scale / used
    for one in range(used):
        arm = scaled(turned(poses, at, three(body, one, 0)), scale)
        point = plus(centre, arm, 1.0)
        if _intrudes(views, limits, point, turned(poses, at, three(body, one, 3))):
            near = _near(scan_owners, scan_grid, point, 0)
            offset = plus(three(scan_points, near, 0), point, -1.0)
            normal = three(scan_points, near, 3)
            cost += _pull(system, arm, offset, normal, 0.5 * scan_grid[0, 3], reach, area)
    return cost


@kernel(
    *(read(float64), _LOOKUP, read(float64), _LOOKUP, _SPACE, float64),
    *(written(float64), int64, read(float64), written(float64)),
)
def register(
    body: Floats,
    near_body: Lookup,
    scan: Floats,
    near_scan: Lookup,
    space: Space,
    area_ratio: float,
    poses: Floats,
    count: int,
    reaches: Floats,
    costs: Floats,
) -> None:
    """Steps each pose once for each of (n, 1) `reaches` but the last, which gives its cost."""
    system = np.empty((8, 8))
    for at in range(len(poses)):
        for turn in range(len(reaches)):
            if turn:
                move(poses, at, system, 1.3)
            system.fill(0)
            costs[at, 0] = misfit(
                body,
                near_body,
                scan,
                near_scan,
                space,
                area_ratio,
                poses,
                at,
                count,
                reaches[turn, 0],
                system,
            )
