"""What a control's outcome comes to. The pipeline and the Python API both come here."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from objecttwin.controls.interface import Case, Control, Failure, Json, Outcome, control_named
from objecttwin.formats.tables.terms import ANCHOR, FITTED, STARTS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.measures.score import Score
from objecttwin.meshes.appearance import Appearance

if TYPE_CHECKING:
    from objecttwin.meshes.deformation import Deformation


class Judged(NamedTuple):
    """A control's result: that of the endpoint `like`, but for its own `score` or `failure`."""

    like: str
    evidence: Json
    verdict: str | None = None
    score: Score | None = None
    failure: str | None = None
    deformation: "Deformation | None" = None


def judge(
    control: Control[Any],
    case: Case,
    outcome: Outcome,
    start_mask_iou: float,
    score_at: Callable[[Mesh, Floats], Score],
) -> Judged:
    """Scores an outcome's pose, unless it failed or is no change from where the control starts."""
    start = control.starts_from
    like = start if origin_of(control) == FITTED else ANCHOR
    if isinstance(outcome, Failure):
        return Judged(like, outcome.evidence, failure=outcome.reason)
    if not is_placement(outcome.world_from_asset):
        return Judged(like, outcome.evidence, failure="the pose is not a finite, affine 4x4")
    deformation = outcome.deformation
    if not deformation and np.array_equal(outcome.world_from_asset, case.placed[start]):
        return Judged(start, outcome.evidence, outcome.verdict)
    asset = deformation.applied(Appearance(case.asset)).mesh if deformation else case.asset
    score = score_at(asset, outcome.world_from_asset)
    # Only under `occlusion: others`, which no search optimizes.
    if control.is_bound and score.mask_iou < start_mask_iou:
        return Judged(start, {**outcome.evidence, "kept_start": True}, outcome.verdict)
    return Judged(like, outcome.evidence, outcome.verdict, score, deformation=deformation)


def origin_of(control: Control[Any]) -> str:
    """Follows a control's starts back to the one of `STARTS` at which its chain begins."""
    start = control.starts_from
    return start if start in STARTS else origin_of(control_named(start))


def is_placement(matrix: Floats) -> bool:
    return bool(
        np.shape(matrix) == (4, 4)
        and np.isfinite(matrix).all()
        and np.allclose(matrix[3], (0, 0, 0, 1))
        and matrix[:3, :3].any()
    )
