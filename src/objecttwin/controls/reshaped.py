"""A smooth deformation of the asset toward the capture."""

import numpy as np

from objecttwin.controls.interface import Case, Context, Control, ControlSettings, Pose, one_by_one
from objecttwin.formats.tables.terms import FITTED


class Reshaped(ControlSettings):
    """Deforms the asset smoothly toward the capture, from `fitted`. It never sees a novel view."""


def fit(case: Case, settings: Reshaped, context: Context) -> Pose:
    from objecttwin.geometry.transforms import affine, compose, invert, transform_points
    from objecttwin.meshes.deformation import Deformation
    from objecttwin.protocol.fitting.axes import own_axes

    start, axes = case.placed[FITTED], affine(own_axes(case.asset).T)
    along = transform_points(axes, case.asset.vertices[np.unique(case.asset.faces)])
    sides = np.ptp(along, axis=0).clip(np.ptp(along) / 100)
    box_from_asset = compose(affine(np.diag(1 / sides), -along.min(axis=0) / sides), axes)
    scan = transform_points(compose(box_from_asset, invert(start)), case.scan.vertices)
    low, high = scan.min(axis=0)[:, None], scan.max(axis=0)[:, None]
    warp = low + (high - low).clip(0.25) * np.array([-0.5, 0.5, 1.5])
    return Pose(start, deformation=Deformation(box_from_asset, warp.round(5)))


CONTROL = Control(Reshaped, one_by_one(fit), starts_from=FITTED, is_recomputable=True)
