"""Whether a scan stops short of its object."""

import numpy as np

from objecttwin.geometry.arrays import Mask
from objecttwin.protocol.instance import FrozenInstance, FrozenView

_SUPPORT_PX = 1500  # about how much of a view's is looked at
_STEP = 0.1  # of the root of the support's area
_FLAT = 0.3  # how far a surface may leave its plane, as a share of the step


def scan_clues(instance: FrozenInstance) -> dict[str, float]:
    """Gives `cut_edge_share`: the outline past which the recorded surface runs straight on.

    An object ends at a jump in depth or at a crease, so a whole scan has next to none.
    """
    views = (view.thinned(_SUPPORT_PX) for view in instance.scoring_views)
    found = [edge for view in views if view.support.any() for edge in _edges(view)]
    n_edge = sum(map(len, found))
    n_cut = int(sum(map(np.count_nonzero, found)))
    return {"cut_edge_share": round(n_cut / n_edge, 3)} if n_edge else {}


def _edges(view: FrozenView) -> list[Mask]:
    """For each of four ways out of the support, marks the pixels near its edge that are cut."""
    half_px = max(round(_STEP * np.count_nonzero(view.support) ** 0.5 / 2), 1)
    padded = np.pad(view.support, 4 * half_px)
    support, depth_m = padded.ravel(), np.pad(view.depth.metres(), 4 * half_px).ravel()
    inside, across, down = np.flatnonzero(support), half_px, half_px * padded.shape[1]
    edges = []
    for half, aside in ((across, down), (-across, down), (down, across), (-down, across)):
        at = inside[support[inside - 2 * half] & ~support[inside + 2 * half]]
        # Well clear of the support, or a floor would still lie in the plane of what stands on it.
        for near in (half, half - aside, half + aside, 3 * half - aside, 3 * half + aside):
            at = at[~support[at + near]]
        at = at[depth_m[at + 2 * half] > 0]
        line_m = np.array([depth_m[at + n * half] for n in (-2, 0, 2, 4)], np.float64).clip(1e-3)
        # On a plane, the inverse of depth is linear in the image.
        bend_m = np.abs(np.diff(1 / line_m, 2, axis=0)).max(axis=0) * line_m[1] ** 2
        edges.append(bend_m < _FLAT * 2 * half_px * line_m[1] / view.camera.intrinsics[0, 0])
    return edges
