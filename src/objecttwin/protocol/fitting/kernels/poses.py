"""Moving points by a pose, and a pose by a Gauss-Newton step."""

from numba import float64, int64

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.compiled.compiling import inlined, kernel, written
from objecttwin.geometry.compiled.lanes import lane, load, pack, store
from objecttwin.geometry.compiled.threes import Three, dot, plus, scaled, three

CENTRE, SCALE = 9, 12
# Of the body's diagonal, in scan extents. A scan may hold strays, or only a part of its object.
LEAST_SCALE, MOST_SCALE = 0.2, 3.0
_DAMPING = 1e-4
_LONGEST_STEP = 0.4


@inlined
def turned(poses: Floats, at: int, a: Three) -> Three:
    return dot(three(poses, at, 0), a), dot(three(poses, at, 3), a), dot(three(poses, at, 6), a)


@inlined
def turned_back(poses: Floats, at: int, a: Three) -> Three:
    first = scaled(three(poses, at, 0), a[0])
    return plus(plus(first, three(poses, at, 3), a[1]), three(poses, at, 6), a[2])


@inlined
def ask(system: Floats, arm: Three, way: Three, amount: float, weight: float) -> None:
    """Asks that the body's point at `arm` from its centre move so that `way . move = amount`."""
    (x, y, z), (u, v, w) = arm, way
    row = pack((y * w - z * v, z * u - x * w, x * v - y * u, u, v, w, dot(arm, way), amount))
    weighted = row * weight
    for at in range(7):
        store(system, at, 0, load(system, at, 0, 8) + weighted * lane(row, at))


@kernel(written(float64), int64, written(float64), float64)
def move(poses: Floats, at: int, system: Floats, gain: float) -> None:
    """Solves the system, which it spoils, and moves a pose by `gain` times that step."""
    trace = 1e-12
    for one in range(7):
        trace += system[one, one]
    for one in range(7):
        system[one, one] += _DAMPING * trace
    for pivot in range(7):
        row = load(system, pivot, 0, 8) / system[pivot, pivot]
        for one in range(7):
            store(system, one, 0, load(system, one, 0, 8) - row * system[one, pivot])
        store(system, pivot, 0, row)
    longest = _LONGEST_STEP
    for one in range(7):
        longest = max(longest, abs(gain * system[one, 7]))
    gain *= _LONGEST_STEP / longest
    x, y, z = scaled((system[0, 7], system[1, 7], system[2, 7]), gain / 2)
    factor = 2 / (1 + x * x + y * y + z * z)  # the turn is the quaternion (1, x, y, z)
    for column in range(3):
        a, b, c = poses[at, column], poses[at, 3 + column], poses[at, 6 + column]
        p, q, r = y * c - z * b, z * a - x * c, x * b - y * a
        poses[at, column] = a + factor * (p + y * r - z * q)
        poses[at, 3 + column] = b + factor * (q + z * p - x * r)
        poses[at, 6 + column] = c + factor * (r + x * q - y * p)
        poses[at, CENTRE + column] += gain * system[3 + column, 7]
    scale = poses[at, SCALE] * (1 + gain * system[6, 7])
    poses[at, SCALE] = min(max(scale, LEAST_SCALE), MOST_SCALE)
