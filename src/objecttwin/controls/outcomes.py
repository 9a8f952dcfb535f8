"""What a control's outcome comes to. The pipeline and the Python API both come here."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from objecttwin.controls.interface import Case, Control, Failure, Json, Outcome
from objecttwin.geometry.arrays import Floats
from objecttwin.measures.score import Score


class Judged(NamedTuple):
    """A control's result: that of the endpoint `like`, but for its own `score` or `failure`."""

    like: str
    evidence: Json
    verdict: str | None = None
    score: Score | None = None
    failure: str | None = None


def judge(
    control: Control[Any],
    case: Case,
    outcome: Outcome,
    start_mask_iou: float,
    score_at: Callable[[Floats], Score],
) -> Judged:
    """Scores an outcome's pose, unless it failed or is no change from where the control starts."""
    if isinstance(outcome, Failure):
        return Judged("anchor", outcome.evidence, failure=outcome.reason)
    if not is_placement(outcome.world_from_asset):
        return Judged("anchor", outcome.evidence, failure="the pose is not a finite, affine 4x4")
    start = control.starts_from
    if np.array_equal(outcome.world_from_asset, case.placed[start]):
        return Judged(start, outcome.evidence, outcome.verdict)
    score = score_at(outcome.world_from_asset)
    # Only under `occlusion: others`, which no search optimizes.
    if control.is_bound and score.mask_iou < start_mask_iou:
        return Judged(start, {**outcome.evidence, "kept_start": True}, outcome.verdict)
    return Judged("anchor", outcome.evidence, outcome.verdict, score)


def is_placement(matrix: Floats) -> bool:
    return bool(
        np.shape(matrix) == (4, 4)
        and np.isfinite(matrix).all()
        and np.allclose(matrix[3], (0, 0, 0, 1))
        and matrix[:3, :3].any()
    )
