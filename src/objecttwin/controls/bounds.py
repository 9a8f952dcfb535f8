"""The search behind both optimistic bounds: the greatest MaskIoU on the scoring views."""

from dataclasses import replace

import numpy as np

from objecttwin.controls.interface import Case, Context, Pose
from objecttwin.controls.poses import STRETCHES, Poses, joined
from objecttwin.controls.registration import register
from objecttwin.controls.searching import Fit, Search, climb, departure, figures, leading
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import cube_rotations, spread_rotations
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import times

# Thinned images misjudge depth L1 a little, so the climb keeps this far within the limit.
_DEPTH_MARGIN = 0.95
# A generation costs one render a view, so with fewer views than this there are more of them.
_USUAL_VIEWS = 5


def best_fit(case: Case, context: Context, start: str, stretch: bool, effort: float) -> Pose:
    """Searches from the endpoint `start`, with one scale or with three."""
    search = Search(case, context, case.views, boxed=stretch)
    at_start = search.in_full(case.placed[start][None])
    start_l1_m = figures(at_start, 0)["depth_l1_m"]
    limit_m = max(case.tolerance_m, start_l1_m or 0)

    def merit_of(fit: Fit) -> Floats:
        excess = np.clip(fit.depth_l1_m / limit_m - _DEPTH_MARGIN, 0, 100)
        return fit.merit(limit_m, 0.01) - np.log1p(excess)

    glance, coarse, fine = search.merits(merit_of)
    freedom = search.freedom(STRETCHES if stretch else np.ones(3))
    # `bounds_anchor` can lie out of reach, as for a top-heavy scan and a bottom-heavy asset.
    starts = freedom.confine(search.poses_at(start, "bounds_anchor", "anchor"))
    few_m, many_m = (sample_surface(case.scan, count).points for count in (100, 500))
    hypotheses = _hypotheses(starts, round((24 if stretch else 72) * effort))
    if not stretch:  # at a wrong rotation, growing only hides the misfit
        hypotheses, _ = register(search.surface, few_m, hypotheses, search.freedom(), 5)
    hypotheses, _ = register(search.surface, few_m, hypotheses, freedom, 8 if stretch else 3)
    hypotheses = leading(hypotheses, glance, round(8 * effort))
    if stretch:  # ICP leaves a leg too long, since no scan point lies near its end
        boxed = _filling(joined([starts, hypotheses]), search.body.vertices, case.scan.vertices)
        hypotheses = joined([hypotheses, freedom.confine(boxed)])
    registered, _ = register(search.surface, many_m, joined([starts, hypotheses]), freedom, 6)

    more = effort * (_USUAL_VIEWS / min(len(case.views), _USUAL_VIEWS)) ** 0.5
    rivals = leading(joined([starts, hypotheses, registered]), coarse, round(3 * more))
    climbed = climb(rivals, coarse, freedom, 0.03, round(8 * more))
    best = climb(leading(climbed, fine, 1), coarse, freedom, 0.03, round(20 * more))
    finalists = leading(joined([starts, registered, climbed, best]), fine, 3, 0)
    polished = climb(finalists[[0]], fine, freedom, 0.008, round(12 * more))
    finalists = joined([polished, finalists, starts[[1]]])

    placements = search.world_from_asset(finalists)
    fit = search.in_full(placements)
    allowed_iou = np.where(fit.depth_l1_m <= limit_m - 1e-7, fit.mask_iou, -1)
    winner = int(allowed_iou.argmax())
    evidence = {"start": figures(at_start, 0), "depth_limit_m": limit_m}
    if allowed_iou[winner] <= at_start.mask_iou[0]:
        return Pose(case.placed[start], evidence | {"kept_start": True})
    moved = departure(starts[[0]], finalists[[winner]])
    return Pose(placements[winner], evidence | moved | {"kept_start": False})


def _hypotheses(starts: Poses, count: int) -> Poses:
    """Lays the first start along its own axes in every way, and turns it all over SO(3)."""
    turns = np.concatenate([cube_rotations(), spread_rotations(count)])
    copies = starts[[0] * len(turns)]
    return joined([replace(copies, rotation=times(starts.rotation[0], turns)), starts])


def _filling(poses: Poses, body: Floats, scan_m: Floats) -> Poses:
    """Stretches and moves the body at each rotation, so that its box is the scan's."""
    along_m = np.einsum("nji,vj->niv", poses.rotation, scan_m[:: len(scan_m) // 5000 + 1])
    low_m, high_m, low, high = along_m.min(axis=2), along_m.max(axis=2), body.min(0), body.max(0)
    scales = ((high_m - low_m) / np.maximum(high - low, 1e-9)).clip(0.5, 2)
    offset_m = (low_m + high_m - scales * (low + high)) / 2
    return Poses(poses.rotation, scales, np.einsum("nij,nj->ni", poses.rotation, offset_m))
