"""Trying one asset under other up directions. `up_advice` draws the conclusions."""

from dataclasses import replace

import numpy as np

from objecttwin.assets.debris import find_debris
from objecttwin.assets.posing import place_asset
from objecttwin.assets.up_advice import Lean, UpTrial
from objecttwin.formats.fields import AXES, Vector
from objecttwin.generators.keys import Generator
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.simplifying import simplified
from objecttwin.geometry.transforms import unit, upright_from
from objecttwin.meshes.plumb import angle_deg, fit_plumb, plumb_shares
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.scoring import Scorer

_CUBES, _NORMALS = 32, 600
_LEAST_LEAN_DEG, _MOST_LEAN_DEG, _STEP_DEG = 4.5, 40, 5
# How much more of the surface must be level or plumb about the leaning axis.
_PLUMBER = 0.15


def try_ups(
    instance: FrozenInstance, mesh: Mesh, generator: Generator, up: Vector, has_debris: bool
) -> UpTrial:
    """Scores a coarse copy under `up`, under each axis, and stood straight if it leans.

    Debris is left out under each, or the axis that best hid a slab would win.
    """
    first, *others = instance.scoring_views
    scorer = Scorer(replace(instance, views=[first, *others[-1:]]), "recorded")
    whole = simplified(mesh, _CUBES)

    def bare(axis: Floats) -> Mesh:
        if has_debris or generator.remove_debris:
            debris = find_debris(mesh, axis)
            if debris.note:
                return simplified(mesh.select(~debris.faces), _CUBES)
        return whole

    def mask_iou(coarse: Mesh, axis: Floats) -> float:
        # At `bounds_anchor`, where the sides that a scan lacks do not blur the comparison.
        placed = place_asset(instance, coarse, axis, generator.mirrored).world_from_asset
        return round(float(scorer.score_placed(coarse, [placed["bounds_anchor"]])[0].mask_iou), 4)

    given = np.array(up)
    declared = bare(given)
    score = mask_iou(declared, given)
    gains = {
        name: 0.0 if axis == up else mask_iou(bare(np.array(axis)), np.array(axis)) - score
        for name, axis in AXES.items()
    }
    lean = None
    # The score confirms it, since an asset may rightly lean as its object does.
    if (built := _leaning_axis(declared, given)) is not None and (
        gain := mask_iou(bare(built), built) - score
    ) > 0:
        lean_deg = round(float(angle_deg(built, given)), 1)
        lean = Lean(angle_deg=lean_deg, up=built.round(6).tolist(), gain=gain)
    return UpTrial(mask_iou=score, gains=gains, lean=lean)


def _leaning_axis(mesh: Mesh, up: Floats) -> Floats | None:
    """Finds the axis near `up` along which the mesh is built, if that is clearly not `up`."""
    normals = sample_surface(mesh, _NORMALS).normals
    slopes = np.tan(np.radians(np.arange(-_MOST_LEAN_DEG, _MOST_LEAN_DEG + 1, _STEP_DEG)))
    local = np.array([(x, y, 1) for x in slopes for y in slopes])
    axes = unit(np.einsum("ki,ij->kj", local, upright_from(up)[:3, :3]))
    # Nearest first, so that a tie goes to the least lean.
    axes = axes[np.argsort(angle_deg(axes, up).round(6), kind="stable")]
    best = axes[plumb_shares(normals, axes, _STEP_DEG).argmax()]
    best = fit_plumb(normals, best, (8, 5, 3, 2, 1))
    ours, declared = plumb_shares(normals, np.array([best, up]), 3)
    leans = angle_deg(best, up) >= _LEAST_LEAN_DEG and ours >= declared + _PLUMBER
    return best if leans else None
