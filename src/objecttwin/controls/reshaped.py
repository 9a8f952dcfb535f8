"""A smooth deformation of the asset toward the capture."""

from objecttwin.controls.interface import (
    Case,
    Context,
    Control,
    ControlSettings,
    Outcome,
    one_by_one,
)
from objecttwin.formats.tables.terms import FITTED


class Reshaped(ControlSettings):
    """Deforms the asset smoothly toward the capture, from `fitted`. It never sees a novel view."""


def fit(case: Case, settings: Reshaped, context: Context) -> Outcome:
    from objecttwin.controls.reshaping.search import reshape

    return reshape(case)


CONTROL = Control(
    Reshaped, one_by_one(fit), starts_from=FITTED, is_recomputable=True, gains_from_gpu=False
)
