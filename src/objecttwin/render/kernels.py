"""The compiled loops. They share one file, since numba's disk cache watches only a kernel's own."""

from typing import Any

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy")
MARGIN_PX = 1e-4


@kernel
def project(vertices: Any, m: Any, near: float) -> Any:
    out = np.empty((len(vertices), 5))
    for i in range(len(vertices)):
        x, y, z = vertices[i]
        for r in range(3):
            out[i, r] = m[r, 0] * x + m[r, 1] * y + m[r, 2] * z + m[r, 3]
        w = 1.0 / max(out[i, 2], near)
        out[i, 3] = out[i, 0] * w
        out[i, 4] = out[i, 1] * w
    return out


@njit(inline="always")
def _box(p: Any, f: Any, t: int, near: float, cx: float, cy: float, h: int, w: int) -> Any:
    near *= 1 - 1e-6
    u0 = v0 = np.inf
    u1 = v1 = -np.inf
    for k in range(3):
        a, b = f[t, k], f[t, k - 1]
        if p[a, 2] >= near:
            u0, u1, v0, v1 = min(u0, p[a, 3]), max(u1, p[a, 3]), min(v0, p[a, 4]), max(v1, p[a, 4])
        if (p[a, 2] >= near) != (p[b, 2] >= near):
            s = (near - p[a, 2]) / (p[b, 2] - p[a, 2])
            u = (p[a, 0] + s * (p[b, 0] - p[a, 0])) / near
            v = (p[a, 1] + s * (p[b, 1] - p[a, 1])) / near
            u0, u1, v0, v1 = min(u0, u - 1), max(u1, u + 1), min(v0, v - 1), max(v1, v + 1)
    u0, u1 = max(0.0, np.ceil(u0 + cx - MARGIN_PX)), min(w - 1.0, np.floor(u1 + cx + MARGIN_PX))
    v0, v1 = max(0.0, np.ceil(v0 + cy - MARGIN_PX)), min(h - 1.0, np.floor(v1 + cy + MARGIN_PX))
    if u0 <= u1 and v0 <= v1:
        return int(v0), int(v1) + 1, int(u0), int(u1) + 1
    return 0, 0, 0, 0


@njit(inline="always")
def _sum(a: float, b: float, c: float) -> float:
    return (min(a, b, c) + max(min(a, b), min(max(a, b), c))) + max(a, b, c)


@kernel
def draw(p: Any, f: Any, near: float, cx: float, cy: float, h: int, w: int) -> Any:
    top, bottom, left, right = h, 0, w, 0
    for t in range(len(f)):
        v0, v1, u0, u1 = _box(p, f, t, near, cx, cy, h, w)
        if v1:
            top, bottom, left, right = min(top, v0), max(bottom, v1), min(left, u0), max(right, u1)
    if bottom == 0:
        top = left = 0
    out = np.full((bottom - top, right - left), np.inf, np.float32)
    for t in range(len(f)):
        v0, v1, u0, u1 = _box(p, f, t, near, cx, cy, h, w)
        a, b, c = f[t, 0], f[t, 1], f[t, 2]
        az, bz, cz = p[a, 2], p[b, 2], p[c, 2]
        for v in range(v0, v1):
            y = v - cy
            ay, by, cy_ = p[a, 1] - y * az, p[b, 1] - y * bz, p[c, 1] - y * cz
            for u in range(u0, u1):
                x = u - cx
                ax, bx, cx_ = p[a, 0] - x * az, p[b, 0] - x * bz, p[c, 0] - x * cz
                ea, eb, ec = bx * cy_ - by * cx_, cx_ * ay - cy_ * ax, ax * by - ay * bx
                if min(ea, eb, ec) >= 0 or max(ea, eb, ec) <= 0:
                    ea, eb, ec = abs(ea), abs(eb), abs(ec)
                    z = np.float32(_sum(ea * az, eb * bz, ec * cz) / _sum(ea, eb, ec))
                    if z >= np.float32(near) and z < out[v - top, u - left]:
                        out[v - top, u - left] = z
    return top, left, out


@kernel
def tally(depth: Any, recorded: Any, support: Any, top: int, left: int, t: float, ts: float) -> Any:
    rendered, overlap, error = 0, 0, 0.0
    for v in range(depth.shape[0]):
        for u in range(depth.shape[1]):
            d = recorded[v + top, u + left]
            if depth[v, u] < np.inf and d > 0:
                behind = np.float64(depth[v, u]) - np.float64(d)
                inside = support[v + top, u + left]
                if behind <= (ts if inside else t):
                    rendered += 1
                    if inside:
                        overlap += 1
                        error += abs(behind)
    return rendered, overlap, error
