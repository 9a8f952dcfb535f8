"""The optimistic bound on placement."""

from pydantic import Field

from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Pose, one_by_one


class BestPose(ControlSettings):
    """An optimistic bound: the rotation, translation and scale that fit the scoring views best."""

    effort: float = Field(default=1, ge=0.5, le=100)
    """Multiplies the search's hypotheses and steps."""


def fit(case: Case, settings: BestPose, context: Context) -> Pose:
    from objecttwin.controls.bounds import best_fit

    return best_fit(case, context, "anchor", stretch=False, effort=settings.effort)


CONTROL = Control(BestPose, one_by_one(fit), is_bound=True, is_recomputable=True)
