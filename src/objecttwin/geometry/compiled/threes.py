"""Points and directions in a kernel, as tuples of three numbers."""

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.compiled.compiling import inlined

Three = tuple[float, float, float]


@inlined
def three(rows: Floats, row: int, column: int) -> Three:
    return rows[row, column], rows[row, column + 1], rows[row, column + 2]


@inlined
def dot(a: Three, b: Three) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def scaled(a: Three, factor: float) -> Three:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def plus(a: Three, b: Three, factor: float) -> Three:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor
