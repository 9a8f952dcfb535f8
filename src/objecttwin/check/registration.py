"""Fitting the colour camera, so that the depth's outlines fall on the photographs' edges."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.optimize import minimize

from objecttwin.captures.capture import Frame, evenly_spaced
from objecttwin.geometry.arrays import Floats, Floats32
from objecttwin.geometry.camera import NEAR_PLANE_M, project, rays, resize_intrinsics
from objecttwin.geometry.transforms import affine, compose, transform_points

_FRAMES = 16
# Larger photographs are reduced to this longer side. Lengths in pixels below are at that size.
_SIDE_PX = 640
_COARSE_BLUR_PX, _FINE_BLUR_PX, _SURROUND_PX = 4.0, 1.5, 41
# In grey levels a pixel. A fainter edge is noise.
_FAINT = 0.5
# A step in depth of this share is an object's outline.
_STEP_SHARE = 0.04
_POINTS_A_FRAME, _GRID_POINTS, _LEAST_POINTS = 800, 1500, 300
_GRID_ZOOMS = 1.025 ** np.arange(-20, 24)
_GRID_SHIFTS_PX = np.arange(-35, 36, 5)
_GRID_BASELINES_M = (-0.06, -0.03, 0, 0.03, 0.06)
# A guess is the log of a zoom, a shift in x and y, and a baseline in x and y, in these units.
_UNITS = np.array([0.01, 2, 2, 0.01, 0.01])
_LENS_ONLY = 3
# Contrast is 1 by chance. A fit must reach the first, and multiply the stated camera's by the next.
_LEAST_CONTRAST, _LEAST_GAIN, _BASELINE_GAIN = 1.4, 1.3, 1.04
_LEAST_MOVE_PX, _LEAST_MOVE_DEPTH_PX = 5.0, 1.0


class Registration(NamedTuple):
    color_intrinsics: Floats  # (3, 3)
    color_from_depth: Floats | None  # None where no other pose clearly helps
    moved_px: float  # the outlines' median, in the colour image
    contrast: float


def fit_registration(frames: Sequence[Frame]) -> Registration | None:
    """Finds a colour camera that fits clearly better than the frames' own, if there is one."""
    edges = _Edges(evenly_spaced(frames, _FRAMES))
    if len(edges.places) < _LEAST_POINTS:
        return None
    stated = np.zeros(len(_UNITS))
    # Most captures are registered, and need no search.
    is_near = edges.contrast(stated) > _LEAST_CONTRAST
    if is_near and not edges.is_far(edges.refined(stated)):
        return None
    unposed, anyhow = edges.grid_peaks()
    lens = max((edges.refined(one[:_LENS_ONLY]) for one in (stated, unposed)), key=edges.contrast)
    posed = max(map(edges.refined, (lens, anyhow)), key=edges.contrast)
    has_baseline = edges.contrast(posed) > _BASELINE_GAIN * edges.contrast(lens)
    best = posed if has_baseline else lens
    least = max(_LEAST_CONTRAST, _LEAST_GAIN * edges.contrast(stated))
    if edges.contrast(best) < least or not edges.is_far(best):
        return None
    return edges.registration(best, has_baseline)


def edge_contrast(frames: Sequence[Frame]) -> float | None:
    """Measures the photographs' edges on the depth's outlines; None if there are few outlines."""
    edges = _Edges(evenly_spaced(frames, _FRAMES))
    return edges.contrast(np.zeros(len(_UNITS))) if len(edges.places) >= _LEAST_POINTS else None


def fits_as_well(frames: Sequence[Frame], fitted: Registration) -> bool:
    """Whether the frames' own colour camera is not clearly worse than one fitted to them."""
    edges = _Edges(evenly_spaced(frames, _FRAMES))
    return _LEAST_GAIN * edges.contrast(np.zeros(len(_UNITS))) > fitted.contrast


class _Edges:
    """Points on the depth's outlines, and the strength of the photographs' edges round them."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        first = frames[0]
        self._color_shape = first.read_color().shape[:2]
        self._scale = min(_SIDE_PX / max(self._color_shape), 1)
        height, width = (max(round(side * self._scale), 3) for side in self._color_shape)
        self._shape = height, width
        stated = first.intrinsics_of_color(first.read_depth().values.shape, self._color_shape)
        self._intrinsics = resize_intrinsics(stated, self._color_shape, self._shape)
        self._pose = np.eye(4) if first.color_from_depth is None else first.color_from_depth
        self._size = size = max(self._shape) / _SIDE_PX
        self._units = _UNITS * [1, size, size, 1, 1]
        depth_pixel_px = self._intrinsics[0, 0] / first.intrinsics[0, 0]
        self._least_move_px = max(_LEAST_MOVE_PX * size, _LEAST_MOVE_DEPTH_PX * depth_pixel_px)
        fine: list[Floats32] = []
        coarse, found = [], []
        for frame in frames:
            depth_m, pixels = frame.read_depth().metres(), frame.read_color()
            lens = frame.intrinsics_of_color(depth_m.shape, pixels.shape)
            lens = resize_intrinsics(lens, pixels.shape, self._shape)
            resized = Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
            gray = np.asarray(resized.convert("L"), np.float32)
            # One layer for the edges that are crossed along a row, and one for the others.
            for axis in (0, 1):
                points = _outline_points(depth_m, frame.intrinsics, axis)
                points = transform_points(self._pose, points)
                points = points[points[:, 2] > NEAR_PLANE_M]
                layer = np.full(len(points), len(fine))
                found.append(np.column_stack([*project(lens, points), 1 / points[:, 2], layer]))
                coarse.append(_edge_strength(gray, axis, _COARSE_BLUR_PX * size, size))
                fine.append(_edge_strength(gray, axis, _FINE_BLUR_PX * size, size))
        self._coarse, self._fine, table = np.array(coarse), np.array(fine), np.vstack(found)
        self.places, self._layers = table[:, :2], table[:, 3].astype(int)
        # About its mean, or a baseline would do much the same as a shift.
        self._mean_nearness = table[:, 2].mean() if len(table) else 0.0
        self._parallax = np.outer(table[:, 2] - self._mean_nearness, np.diag(self._intrinsics)[:2])

    def moved(self, guess: Floats) -> Floats:
        """Gives the points' (n, 2) places in the photographs under a guess."""
        log_zoom, *rest = guess * self._units
        centre = self._intrinsics[:2, 2]
        offsets = self.places - centre + self._parallax * rest[2:]
        return np.asarray(centre + np.exp(log_zoom) * offsets + rest[:2])

    def _moved_px(self, guess: Floats) -> float:
        return float(np.median(np.hypot(*(self.moved(guess) - self.places).T)))

    def is_far(self, guess: Floats) -> bool:
        """Whether a guess moves the outlines by enough to spoil a crop."""
        return bool(self._moved_px(guess) >= self._least_move_px)

    def contrast(self, guess: Floats, is_coarse: bool = False) -> float:
        """Gives the mean strength of the edges at the points, over that of their surroundings."""
        images = self._coarse if is_coarse else self._fine
        u, v = self.moved(guess).T
        height, width = self._shape
        # The layers as one tall image. Each has a blank border, which takes what falls outside.
        rows = self._layers * height + v.clip(0, height - 1)
        return 1 + float(
            ndimage.map_coordinates(images.reshape(-1, width), [rows, u], order=1).mean()
        )

    def grid_peaks(self) -> tuple[Floats, Floats]:
        """Gives the best guess of a coarse grid with no baseline, and the best of all."""
        some = np.s_[:: -(-len(self.places) // _GRID_POINTS)]
        (height, width), shifts = self._shape, np.rint(_GRID_SHIFTS_PX * self._size).astype(int)
        tops, flat = self._layers[some, None] * height, self._coarse.ravel()
        peaks = []
        for zoom, baseline_m in product(_GRID_ZOOMS, _GRID_BASELINES_M):
            guess = np.array([np.log(zoom), 0, 0, baseline_m, 0]) / _UNITS
            u, v = np.rint(self.moved(guess)[some]).astype(int).T[..., None]
            rows, columns = tops + (v + shifts).clip(0, height - 1), (u + shifts).clip(0, width - 1)
            sums = flat.take(rows[:, None, :] * width + columns[:, :, None]).sum(axis=0)
            guess[1:3] = shifts[[*np.unravel_index(sums.argmax(), sums.shape)]] / self._units[1:3]
            peaks.append((sums.max(), guess))
        ranked = [guess for _, guess in sorted(peaks, key=lambda peak: -peak[0])]
        return next(guess for guess in ranked if not guess[3]), ranked[0]

    def refined(self, start: Floats) -> Floats:
        """Climbs to the nearest peak. Terms that `start` lacks stay at 0."""

        def whole(free: Floats) -> Floats:
            return np.append(free, np.zeros(len(_UNITS) - len(free)))

        def cost(free: Floats, is_coarse: bool) -> float:
            return -self.contrast(whole(free), is_coarse)

        for is_coarse in (True, False):
            simplex = np.vstack([start, start + np.eye(len(start))])
            options: Any = {"initial_simplex": simplex, "xatol": 0.05, "fatol": 1e-3, "maxfev": 200}
            start = minimize(cost, start, (is_coarse,), "Nelder-Mead", options=options).x
        return whole(start)

    def registration(self, guess: Floats, has_baseline: bool) -> Registration:
        log_zoom, *rest = guess * self._units
        intrinsics, baseline_m = self._intrinsics.copy(), np.array(rest[2:])
        intrinsics[:2, :2] *= np.exp(log_zoom)
        intrinsics[:2, 2] += rest[:2] - np.diag(intrinsics)[:2] * baseline_m * self._mean_nearness
        return Registration(
            resize_intrinsics(intrinsics, self._shape, self._color_shape),
            compose(affine(None, (*baseline_m, 0)), self._pose) if has_baseline else None,
            self._moved_px(guess) / self._scale,
            self.contrast(guess),
        )


def _outline_points(depth_m: Floats32, intrinsics: Floats, axis: int) -> Floats:
    """Gives (n, 3) points on the near side of the depth's steps along an axis of the image."""
    lines = depth_m if axis else depth_m.T
    line, at = np.nonzero(lines)
    # Holes are passed over: a sensor leaves them beside an outline, on the far side.
    z_m = lines[line, at]
    steps = np.abs(np.diff(np.log(z_m))) * (np.diff(line) == 0)
    around = np.pad(steps, 1)
    before, after = around[:-2], around[2:]
    # A floor at a grazing angle has large steps too, but even ones.
    is_peak = (steps >= np.maximum(before, after)) & (steps > 2 * np.minimum(before, after))
    is_narrow = np.diff(at) < lines.shape[1] / 16
    first = np.flatnonzero((steps > _STEP_SHARE) & is_peak & is_narrow)
    first = np.random.default_rng(0).permutation(first)[: _POINTS_A_FRAME // 2]
    is_second_nearer = z_m[first + 1] < z_m[first]
    near = first + is_second_nearer
    along, across = at[near] + 0.5 - is_second_nearer, line[near].astype(float)
    u, v = (along, across) if axis else (across, along)
    return rays(intrinsics, u, v) * z_m[near, None]


def _edge_strength(gray: Floats32, axis: int, blur_px: float, size: float) -> Floats32:
    """Gives by what share each slope along an axis exceeds its surroundings'; 0 at the border."""
    blurred = ndimage.gaussian_filter(gray, max(blur_px, 0.7), truncate=2.5)
    slopes = np.abs(np.gradient(blurred, axis=axis))
    usual = ndimage.uniform_filter(slopes, max(round(_SURROUND_PX * size) | 1, 15))
    return np.pad(((slopes - usual) / (usual + _FAINT))[1:-1, 1:-1], 1)
