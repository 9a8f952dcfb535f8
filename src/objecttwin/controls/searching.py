"""What the searches share: the asset as a light body, and climbing a merit from a pose."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from objecttwin.controls.boxes import box_axes
from objecttwin.controls.evolution import maximize
from objecttwin.controls.interface import Case, Context
from objecttwin.controls.judging import Fit, Judge
from objecttwin.controls.poses import Freedom, Poses, basis_of
from objecttwin.controls.registration import Surface
from objecttwin.controls.simplifying import simplified
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, compose, invert, transform_points
from objecttwin.protocol.instance import FrozenView
from objecttwin.protocol.placement import rounded
from objecttwin.render import open_renderer
from objecttwin.render.interface import Renderer

Merit = Callable[[Poses], Floats]

# The support's size in a thinned image: to rank hypotheses, to climb, and to polish.
GLANCE_PX, COARSE_PX, FINE_PX = 150, 500, 2500
_FACES = 1500
_SURFACE_POINTS = 12_000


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
        """(n, 4, 4), rounded as they would be scored."""
        return np.array([rounded(compose(one, self._body_from_asset)) for one in poses.matrices()])

    def freedom(self, grows: Floats, reach: float = 0.5, most_scale: float = 2) -> Freedom:
        """Any turn and shift, and these growths. `reach` is in extents from the anchor."""
        basis = basis_of(np.eye(3), np.eye(3) * self.extent_m / 2, grows)
        return Freedom(basis, self.centroid_m, reach * self.extent_m, most_scale)

    def merit(self, merit_of: Callable[[Fit], Floats], support_px: int) -> Merit:
        judge = Judge(self._renderer, self._views, self._case.tolerance_m, support_px)
        return lambda poses: merit_of(judge(poses.matrices()))

    def in_full(self, world_from_asset: Floats) -> Fit:
        """The whole asset in whole images."""
        return self._whole(world_from_asset)


def climb(start: Poses, merit: Merit, freedom: Freedom, spread: float, generations: int) -> Poses:
    """A pose near this one whose merit is no less. `spread` is in steps of the basis."""

    def poses_at(points: Floats) -> Poses:
        return freedom.confine(start.moved(np.einsum("nk,ka->na", points, freedom.basis)))

    best, _ = maximize(lambda at: merit(poses_at(at)), len(freedom.basis), spread, generations)
    return poses_at(best[None])


def leading(poses: Poses, merit: Merit, count: int, apart_deg: float = 20) -> Poses:
    """The best few, passing over any that is turned less than this from a better one."""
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
    """One pose's fit, for the evidence."""
    depth_l1_m = float(fit.depth_l1_m[at])
    return {
        "mask_iou": round(float(fit.mask_iou[at]), 7),
        "depth_l1_m": depth_l1_m if np.isfinite(depth_l1_m) else None,
    }


def departure(start: Poses, end: Poses) -> dict[str, object]:
    """How far one pose lies from another, for the evidence."""
    cosine = ((start.rotation[0] * end.rotation[0]).sum() - 1) / 2
    shift_m = end.centre_m[0] - start.centre_m[0]
    return {
        "turn_deg": round(float(np.degrees(np.arccos(np.clip(cosine, -1, 1)))), 2),
        "shift_m": round(float(np.sqrt((shift_m * shift_m).sum())), 5),
        "scales": (end.scales[0] / start.scales[0]).round(4).tolist(),
    }
