"""What the searches share: the asset as a light body, judging poses, and climbing a merit."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from objecttwin.controls.evolution import maximize
from objecttwin.controls.interface import Case, Context
from objecttwin.controls.poses import Freedom, Poses, basis_of, joined
from objecttwin.controls.registration import Surface
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import rotations, spread_rotations
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, compose, invert, times, transform_points
from objecttwin.meshes.simplifying import simplified
from objecttwin.protocol.instance import FrozenView
from objecttwin.protocol.placement import rounded
from objecttwin.render import open_renderer
from objecttwin.render.interface import Renderer, Target

Merit = Callable[[Poses], Floats]

# The support's size in a thinned image: to rank hypotheses, to climb, and to polish.
_THINNED_PX = 150, 500, 2500
_FACES = 1500
_SURFACE_POINTS = 12_000
_MOST_BOXED_POINTS = 400
# The points' own axes are kept unless others give a box that is this much smaller.
_WORTH_TURNING = 0.93


class Fit(NamedTuple):
    """Each is (poses,)."""

    mask_iou: Floats
    depth_l1_m: Floats  # inf without overlap

    def merit(self, scale_m: float, depth_weight: float) -> Floats:
        """Discounts MaskIoU for depth error, since an outline alone leaves the distance open."""
        return self.mask_iou * (1 - depth_weight * (1 - 1 / (1 + self.depth_l1_m / scale_m)))


class Judge:
    """Scores placements of one mesh in some views, always under `occlusion: recorded`."""

    def __init__(
        self,
        renderer: Renderer,
        views: Sequence[FrozenView],
        tolerance_m: float,
        support_px: int | None = None,
    ) -> None:
        """Thins each image until its support has about `support_px`, if that is given."""
        self._renderer, self._tolerance_m = renderer, tolerance_m
        thinned = [view.thinned(support_px) for view in views] if support_px else views
        self._targets = [Target(one.camera, one.depth.metres(), one.support) for one in thinned]
        self._support_px = np.array([np.count_nonzero(one.support) for one in self._targets])

    def __call__(self, world_from_mesh: Floats) -> Fit:
        render_px, overlap_px, error_m = self._renderer.count(
            self._targets, world_from_mesh, self._tolerance_m, self._tolerance_m
        )
        union_px = np.maximum(self._support_px + render_px - overlap_px, 1)
        pooled_px = overlap_px.sum(axis=1)
        # Rounded, since the order of a view's sum depends on the number of threads.
        depth_l1_m = (error_m.sum(axis=1) / np.maximum(pooled_px, 1)).round(7)
        return Fit((overlap_px / union_px).mean(axis=1), np.where(pooled_px, depth_l1_m, np.inf))


class Search:
    """A case, with its asset as a *body*: at the anchor's size, about its centroid, and simplified.

    With `boxed`, the body's axes are those of the asset's smallest box, for stretching along.
    """

    def __init__(
        self, case: Case, context: Context, views: Sequence[FrozenView], boxed: bool = False
    ) -> None:
        self._case, self._context, self._views = case, context, views
        self.extent_m = case.anchor.scan.extent
        self.centroid_m = case.anchor.world_from_facing[:3, 3]
        anchor = case.placed["anchor"]
        scale = np.sqrt((anchor[:3, 0] ** 2).sum())
        centroid = transform_points(invert(anchor), self.centroid_m[None])[0]
        self._body_from_asset = affine(np.eye(3) * scale, -scale * centroid)
        self.body = simplified(case.asset, _FACES).transformed(self._body_from_asset)
        if boxed:
            self.reframe(box_axes(sample_surface(self.body, 400).points).T)

    def reframe(self, new_from_body: Floats) -> None:
        """Turns or resizes the body by a (3, 3) map. Call it before anything is searched."""
        self._body_from_asset = compose(affine(new_from_body), self._body_from_asset)
        self.body = self.body.transformed(affine(new_from_body))

    @cached_property
    def _renderer(self) -> Renderer:
        return open_renderer(self.body, self._context.renderer)

    @cached_property
    def _whole(self) -> Judge:
        renderer = open_renderer(self._case.asset, self._context.renderer, self._context.threads)
        return Judge(renderer, self._views, self._case.tolerance_m)

    @cached_property
    def surface(self) -> Surface:
        return Surface(sample_surface(self.body, _SURFACE_POINTS))

    def poses_at(self, *endpoints: str) -> Poses:
        asset_from_body = invert(self._body_from_asset)
        placed = [compose(self._case.placed[name], asset_from_body) for name in endpoints]
        return Poses.of(np.array(placed))

    def world_from_asset(self, poses: Poses) -> Floats:
        """Gives the poses as (n, 4, 4) placements, rounded as they would be scored."""
        return np.array([rounded(compose(one, self._body_from_asset)) for one in poses.matrices()])

    def freedom(self, grows: ArrayLike = ()) -> Freedom:
        """Allows any turn, a shift of half an extent, and these growths up to a factor of 2."""
        basis = basis_of(np.eye(3), np.eye(3) * self.extent_m / 2, grows)
        return Freedom(basis, self.centroid_m, self.extent_m / 2, 2)

    def merits(self, merit_of: Callable[[Fit], Floats]) -> list[Merit]:
        """Gives the merit of poses on ever finer images: at a glance, coarse and fine."""

        def on_thinned(support_px: int) -> Merit:
            judge = Judge(self._renderer, self._views, self._case.tolerance_m, support_px)
            return lambda poses: merit_of(judge(poses.matrices()))

        return [on_thinned(support_px) for support_px in _THINNED_PX]

    def in_full(self, world_from_asset: Floats) -> Fit:
        """Judges the whole asset in whole images."""
        return self._whole(world_from_asset)


def climb(starts: Poses, merit: Merit, freedom: Freedom, spread: float, generations: int) -> Poses:
    """Finds near each pose one whose merit is no less. `spread` is in steps of the basis."""

    def poses_at(points: Sequence[Floats]) -> Poses:
        steps = (np.einsum("nk,ka->na", own, freedom.basis) for own in points)
        return freedom.confine(joined([starts[[at]].moved(own) for at, own in enumerate(steps)]))

    dimensions, count = len(freedom.basis), len(starts)
    best = maximize(lambda points: merit(poses_at(points)), dimensions, spread, generations, count)
    return poses_at([point[None] for point in best])


def leading(poses: Poses, merit: Merit, count: int, apart_deg: float = 20) -> Poses:
    """Keeps the best few, passing over any that is turned less than this from a better one."""
    least_trace = 1 + 2 * np.cos(np.radians(apart_deg))
    chosen: list[int] = []
    for at in np.argsort(-merit(poses), kind="stable"):
        traces = (poses.rotation[chosen] * poses.rotation[at]).sum(axis=(1, 2))
        if not apart_deg or (traces < least_trace).all():
            chosen.append(int(at))
        if len(chosen) == count:
            break
    return poses[chosen]


def figures(fit: Fit, at: int) -> dict[str, float | None]:
    """Gives one pose's fit, for the evidence."""
    depth_l1_m = float(fit.depth_l1_m[at])
    return {
        "mask_iou": round(float(fit.mask_iou[at]), 7),
        "depth_l1_m": depth_l1_m if np.isfinite(depth_l1_m) else None,
    }


def departure(start: Poses, end: Poses) -> dict[str, object]:
    """Tells how far one pose lies from another, for the evidence."""
    cosine = ((start.rotation[0] * end.rotation[0]).sum() - 1) / 2
    shift_m = end.centre_m[0] - start.centre_m[0]
    return {
        "turn_deg": round(float(np.degrees(np.arccos(np.clip(cosine, -1, 1)))), 2),
        "shift_m": round(float(np.sqrt((shift_m * shift_m).sum())), 5),
        "scales": (end.scales[0] / start.scales[0]).round(4).tolist(),
    }


def box_sides(points: Floats, axes: Floats) -> Floats:
    """Gives the box's (n, 3) sides along the columns of each of (n, 3, 3) rotations."""
    return np.ptp(np.einsum("nji,jm->nim", axes, np.ascontiguousarray(points.T)), axis=2)


def box_axes(points: Floats) -> Floats:
    """Finds a (3, 3) rotation whose columns lie along a box of nearly the least area."""
    points = points[:: max(len(points) // _MOST_BOXED_POINTS, 1)]

    def areas(axes: Floats) -> Floats:
        x, y, z = box_sides(points, axes).T
        return x * y + y * z + z * x

    tried = spread_rotations(150)
    nudges = np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    for step_rad in 0.2 * 0.8 ** np.arange(18):
        best = tried[areas(tried).argmin()]
        tried = times(best, rotations(nudges * step_rad))
    is_smaller = areas(tried).min() < _WORTH_TURNING * areas(np.eye(3)[None])[0]
    return tried[areas(tried).argmin()] if is_smaller else np.eye(3)
