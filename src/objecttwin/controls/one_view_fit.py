"""Size and pose from the source view's depth alone, by render and compare."""

import numpy as np
from pydantic import Field

from objecttwin.controls.interface import (
    Case,
    Context,
    Control,
    ControlSettings,
    Failure,
    Outcome,
    Pose,
    one_by_one,
)
from objecttwin.controls.poses import STRETCHES, Freedom, Poses, joined
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import unproject
from objecttwin.geometry.rotations import cube_rotations, spread_rotations
from objecttwin.geometry.transforms import times, unit

_LEAST_PX = 30
# Each axis stays within this factor of the size that the boxes gave.
_MOST_SCALE = 2


class OneViewFit(ControlSettings):
    """Fits size, proportions and any rotation to the source view's depth. It needs no weights."""

    hypotheses: int = Field(default=252, ge=1, le=20_000)
    """Rotations to start from, spread over all orientations."""


def fit(case: Case, settings: OneViewFit, context: Context) -> Outcome:
    from objecttwin.controls.registration import register
    from objecttwin.controls.searching import Search, box_axes, box_sides, climb, figures, leading

    view = case.source_view
    rows, columns = np.nonzero(view.support)
    if len(rows) < _LEAST_PX:
        return Failure(
            f"the source view has {len(rows)} pixels of depth, and {_LEAST_PX} are needed"
        )
    depth_m = view.depth.metres()[rows, columns].astype(float)
    cloud_m = unproject(view.camera, columns.astype(float), rows.astype(float), depth_m)
    shuffled_m = cloud_m[np.random.RandomState(0).permutation(len(cloud_m))]
    few_m, many_m = shuffled_m[:100], shuffled_m[:600]

    search = Search(case, context, [view], boxed=True)
    axes = box_axes(many_m)
    cloud_sides_m = box_sides(many_m, axes[None])[0]
    size = _two_longest(cloud_sides_m) / _two_longest(np.ptp(search.body.vertices, axis=0))
    search.reframe(np.eye(3) * size)
    glance, coarse, fine = search.merits(lambda fit: fit.merit(case.tolerance_m, 0.5))
    turns = np.concatenate([times(axes, cube_rotations()), spread_rotations(settings.hypotheses)])
    poses = _behind(turns, search.body.vertices, many_m, view.camera.position_m)
    rigid, stretching = (
        Freedom(search.freedom(grows).basis, many_m.mean(axis=0), cloud_sides_m.max(), _MOST_SCALE)
        for grows in ((), STRETCHES)
    )
    poses, _ = register(search.surface, few_m, poses, rigid, 6)
    poses = leading(poses, glance, 24)
    rescaled, _ = register(search.surface, many_m, poses, stretching, 8)
    rivals = leading(joined([poses, rescaled]), coarse, 6)
    climbed = climb(rivals, coarse, stretching, 0.04, 20)
    best = climb(leading(climbed, fine, 1), fine, stretching, 0.015, 40)
    placement = search.world_from_asset(best)
    evidence = {
        "frame": view.frame,
        "cloud_sides_m": np.sort(cloud_sides_m).round(5).tolist(),
        "scales": best.scales[0].round(4).tolist(),
        **figures(search.in_full(placement), 0),
    }
    return Pose(placement[0], evidence)


def _two_longest(sides: Floats) -> float:
    """Gives the diagonal of a box's two longest sides. One view shows little of the third."""
    return float(np.hypot(*np.sort(sides)[1:]))


def _behind(turns: Floats, vertices: Floats, cloud_m: Floats, eye_m: Floats) -> Poses:
    """Sets the body at each rotation on the ray through the cloud, their nearest points level."""
    middle_m = cloud_m.mean(axis=0)
    ray = unit(middle_m - eye_m)
    nearest_m = ((cloud_m - middle_m) * ray).sum(axis=1).min()
    fronts_m = np.einsum("ni,vi->nv", np.einsum("j,nji->ni", ray, turns), vertices).min(axis=1)
    return Poses(turns, np.ones((len(turns), 3)), middle_m + np.outer(nearest_m - fronts_m, ray))


CONTROL = Control(OneViewFit, one_by_one(fit), is_recomputable=True)
