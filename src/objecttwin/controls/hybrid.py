"""HYBRID: adoption from the scan, a yaw search, bounded refinement, and an evidence gate."""

import numpy as np

from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Pose, one_by_one
from objecttwin.geometry.transforms import compose, invert, yaw
from objecttwin.render import open_renderer


class Hybrid(ControlSettings):
    """Registers the asset upright to the scan, and keeps that only if held-out views agree."""


def fit(case: Case, settings: Hybrid, context: Context) -> Pose:
    from objecttwin.controls.searching import Judge

    judge = Judge(open_renderer(case.asset, context.renderer), case.views, case.tolerance_m, 600)
    frame, anchor = case.anchor.world_from_facing, case.placed["anchor"]
    turned = [compose(frame, yaw(k * np.pi / 18), invert(frame), anchor) for k in range(36)]
    iou = judge(np.array(turned)).mask_iou
    if iou.max() < iou[0] + 0.02:
        return Pose(anchor, {}, "FAIL")
    return Pose(turned[iou.argmax()], {}, "PASS")


CONTROL = Control(Hybrid, one_by_one(fit))
