"""Running a control on one mesh, outside a study."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from objecttwin.controls.cases import make_case
from objecttwin.controls.interface import Context, Json
from objecttwin.controls.outcomes import judge, origin_of
from objecttwin.controls.table import CONTROLS, with_starts
from objecttwin.formats.tables.terms import ANCHOR, ANCHORS, FITTED
from objecttwin.formats.validation import validated
from objecttwin.measures.score import Score
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.deformation import deformed
from objecttwin.protocol.instance import SourceImages
from objecttwin.protocol.scoring import Scorer


class Found(NamedTuple):
    score: Score
    verdict: str | None = None
    evidence: Json | None = None
    deformation: str | None = None


def settings_of_chain(name: str, typed: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Gives the checked settings of a control and of those it starts from, in the order run."""
    chain = {}
    for one in reversed(with_starts(name)):
        control = CONTROLS[one]
        if control.sees_scene:
            raise ValueError(
                f"{name} places all of a scene's assets together, and `score` has only one. "
                "List it under a study's `controls`, and read its rows with `load_tables`."
            )
        # In a file's place, so that paths start at the current folder.
        chain[one] = validated(control.settings, typed.get(one) or {}, Path(f"controls.{one}"))
        if control.check:
            control.check(chain[one])
    return chain


def run_chain(
    chain: Mapping[str, Any],
    scorer: Scorer,
    surface: Appearance,
    anchored: Mapping[str, Score],
    images: Callable[[], SourceImages],
    backend: str,
) -> Found:
    """Runs each control in turn, from the scores at both anchors, and gives the last's result."""
    scores, deformations = dict(anchored), dict[str, str | None]()
    if origin_of(CONTROLS[next(iter(chain))]) == FITTED:
        scores[FITTED] = scorer.score_fitted(surface.mesh, scores[ANCHOR], backend)
    for name, settings in chain.items():
        control = CONTROLS[name]
        placed = {
            endpoint: placement
            for endpoint in (*ANCHORS, control.starts_from)
            if (placement := scores[endpoint].world_from_asset) is not None
        }
        case, _ = make_case(  # which flips nothing, since an anchor here never mirrors
            scorer.instance,
            deformed(surface, deformations.get(control.starts_from)),
            placed,
            control.is_bound,
            images() if control.uses_colour else None,
        )
        context = Context(backend, fetched=control.fetch(settings) if control.fetch else {})
        (outcome,) = control.run([case], settings, context)
        judged = judge(
            control,
            case,
            outcome,
            scores[control.starts_from].mask_iou,
            lambda mesh, pose: scorer.score_placed(mesh, [pose], backend)[0],
        )
        score = like = scores[judged.like]
        if judged.failure is not None:
            score = replace(like, status="failed", note=judged.failure)
        elif judged.score:
            score = replace(judged.score, yaw_ambiguous=like.yaw_ambiguous)
        scores[name], own = score, judged.deformation
        deformations[name] = own.as_text() if own else deformations.get(judged.like)
    return Found(score, judged.verdict, judged.evidence, deformations[name])
