"""The optimistic bound on placement and proportions."""

from objecttwin.controls.best_pose import BestPose
from objecttwin.controls.interface import Case, Context, Control, Pose, one_by_one


class BestStretch(BestPose):
    """An optimistic bound: `best_pose`, which it implies, with a scale for each of three axes."""


def fit(case: Case, settings: BestStretch, context: Context) -> Pose:
    from objecttwin.controls.bounds import best_fit

    return best_fit(case, context, "best_pose", stretch=True, effort=settings.effort)


CONTROL = Control(
    BestStretch, one_by_one(fit), is_bound=True, starts_from="best_pose", is_recomputable=True
)
