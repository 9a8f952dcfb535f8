"""HYBRID: adoption from the scan, a yaw search, bounded refinement, and an evidence gate."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from objecttwin.controls.evolution import maximize
from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Pose, one_by_one
from objecttwin.controls.poses import Freedom, Poses, basis_of, joined
from objecttwin.formats.fields import Share
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import transform_points, upright_from

if TYPE_CHECKING:
    from objecttwin.controls.searching import Merit, Search

_ADOPTION_YAWS, _SEARCH_YAWS = 12, 72


class Hybrid(ControlSettings):
    """Registers the asset upright to the scan, and keeps that only if the gate passes it."""

    adoption_scale: float = Field(default=1.25, ge=1, le=2)
    """Adoption may change the anchor's scale by this factor at most."""
    refine_yaw_deg: float = Field(default=15, ge=0, le=180)
    """Refinement turns the asset by this at most."""
    refine_shift_share: Share = 0.1
    """Refinement slides it by at most this share of the width of the scan's footprint."""
    gate_iou_rise: Share = 0.02
    """PASS needs mean MaskIoU on the source and evidence views to rise by this."""
    gate_depth_share: float = Field(default=0.1, ge=0)
    """PASS needs depth L1 on those views to grow by at most this share."""


def fit(case: Case, settings: Hybrid, context: Context) -> Pose:
    from objecttwin.controls.searching import Search, departure, figures, leading

    search = Search(case, context, case.views)
    glance, coarse, fine = search.merits(lambda fit: fit.merit(case.tolerance_m, 0.1))
    adopted, distance_m = _adopt(case, search, settings)
    turns = _yawed(adopted, case.anchor.up, _SEARCH_YAWS)
    turned = leading(joined([adopted, leading(turns, glance, 6, 0)]), coarse, 1)
    refined = _refine(case, turned, fine, settings)
    anchor, proposed = case.placed["anchor"], search.world_from_asset(refined)[0]
    gated = search.in_full(np.array([anchor, proposed]))
    checks = {
        "iou_rose": bool(gated.mask_iou[1] - gated.mask_iou[0] >= settings.gate_iou_rise),
        "depth_held": bool(
            gated.depth_l1_m[1] <= gated.depth_l1_m[0] * (1 + settings.gate_depth_share)
        ),
    }
    evidence = {
        "frames": [view.frame for view in case.views],
        "adoption": departure(search.poses_at("anchor"), adopted)
        | {"mean_distance_m": round(distance_m, 5)},
        "yaw_search": departure(adopted, turned),
        "refinement": departure(turned, refined),
        "anchor": figures(gated, 0),
        "proposed": figures(gated, 1),
        **checks,
    }
    if all(checks.values()):
        return Pose(proposed, evidence, "PASS")
    return Pose(anchor, evidence, "FAIL")


def _yawed(pose: Poses, up: Floats, count: int) -> Poses:
    """Turns a pose all round the circle, about the body's centroid."""
    angles_rad = np.arange(count) * 2 * np.pi / count
    return pose.moved(basis_of(np.outer(angles_rad, up), ()))


def _adopt(case: Case, search: "Search", settings: Hybrid) -> tuple[Poses, float]:
    """Finds the upright pose that lies nearest the scan's points, and their mean distance."""
    from objecttwin.controls.registration import register
    from objecttwin.geometry.sampling import sample_surface

    up, reach_m = case.anchor.up, search.extent_m / 2
    rigid, growing = (
        Freedom(basis, search.centroid_m, reach_m, settings.adoption_scale)
        for basis in (basis_of(up, np.eye(3) * reach_m, grows) for grows in ((), np.ones(3)))
    )
    poses = joined(
        [_yawed(search.poses_at(name), up, _ADOPTION_YAWS) for name in ("bounds_anchor", "anchor")]
    )
    few_m, many_m = (sample_surface(case.scan, count).points for count in (150, 600))
    poses, distances_m = register(search.surface, few_m, poses, rigid, 8)
    poses = poses[np.argsort(distances_m, kind="stable")[:6]]
    poses, distances_m = register(search.surface, many_m, poses, growing, 8)
    return poses[[int(distances_m.argmin())]], float(distances_m.min())


def _refine(case: Case, start: Poses, merit: "Merit", settings: Hybrid) -> Poses:
    """Turns the pose and slides it in the ground plane, each within its limit."""
    from objecttwin.geometry.footprint import longest_chord, outline

    upright_from_world = upright_from(case.anchor.up)
    footprint_m = transform_points(upright_from_world, case.scan.vertices)[:, :2]
    width_m = np.hypot(*np.subtract(*longest_chord(outline(footprint_m))))
    limits = basis_of(
        case.anchor.up * np.radians(settings.refine_yaw_deg),
        upright_from_world[:2, :3] * width_m * settings.refine_shift_share,
    )

    def poses_at(points: Floats) -> Poses:
        yaw, slide = points[:, :1], points[:, 1:]
        slide = slide / np.maximum(np.hypot(*slide.T), 1)[:, None]
        return start.moved(np.einsum("nk,ka->na", np.hstack([yaw.clip(-1, 1), slide]), limits))

    (best,) = maximize(lambda points: merit(poses_at(points[0])), 3, 0.15, 12)
    return poses_at(best[None])


CONTROL = Control(Hybrid, one_by_one(fit), is_recomputable=True)
