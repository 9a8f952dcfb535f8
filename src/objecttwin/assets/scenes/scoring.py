"""Scoring a method's whole scene in the frozen views, so that what it invents costs something."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import EMPTY_M
from objecttwin.geometry.arrays import Floats, Floats32, Mask
from objecttwin.geometry.camera import Camera, unproject
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose, invert, transform_points
from objecttwin.measures.interface import Matches, Nearest
from objecttwin.protocol.freeze import support_mask
from objecttwin.protocol.instance import FrozenInstance, FrozenView
from objecttwin.protocol.surface.clouds import thinned
from objecttwin.protocol.surface.kernels import COLUMNS, NORMAL, OFF_CENTRE
from objecttwin.protocol.surface.matching import CELLS_A_TOLERANCE
from objecttwin.protocol.surface.tree import Tree
from objecttwin.render.cpu import CpuRenderer


class SceneScore(NamedTuple):
    depth_l1_m: float | None  # None if no pixel counts
    precision: float
    recall: float
    fscore: float


NOTHING_SHOWN = SceneScore(None, 0.0, 0.0, 0.0)


def score_scene(
    instances: Sequence[FrozenInstance], placed: Mesh, wanted: Collection[str]
) -> SceneScore:
    """Compares the parts, placed in the world, with the `wanted` instances' support.

    A pixel of the parts counts inside that support, and wherever it stands in space that the
    camera saw through. One that lies on or behind some other recorded surface neither earns nor
    costs: the room may well hold things that the inventory does not.
    """
    instances = [one for one in instances if one.id in wanted]
    if not (instances and len(placed.faces)):
        return NOTHING_SHOWN
    tolerance_m = instances[0].tolerance_m
    cell_m = tolerance_m / CELLS_A_TOLERANCE
    world_from_grid = compose(instances[0].anchor.world_from_facing, affine(np.eye(3) * cell_m))
    grid_from_world = invert(world_from_grid)
    parts, scans = CpuRenderer(placed), CpuRenderer(join([one.scan for one in instances]))
    ours, theirs, error_sum_m, counted_px = [], [], 0.0, 0
    for view in _distinct_views(instances):
        camera, recorded_m = view.camera, view.depth.metres()
        support = support_mask(scans.window(camera), view.depth, tolerance_m)
        shown_m = parts.depth([camera])[0]
        ahead_m = np.subtract(recorded_m, shown_m, dtype=np.float64)
        counted = np.isfinite(shown_m) & (support | (ahead_m > tolerance_m))
        has_error = counted & (recorded_m != EMPTY_M)
        error_sum_m += float(np.abs(ahead_m[has_error]).sum())
        counted_px += int(has_error.sum())
        ours.append(_cloud(camera, shown_m, counted, grid_from_world))
        theirs.append(_cloud(camera, recorded_m, support, grid_from_world))
    if not (counted_px and any(map(len, theirs))):
        return NOTHING_SHOWN
    shown, recorded = (Tree(thinned(clouds, are_thinned=True)) for clouds in (ours, theirs))
    # Distances stay in cells.
    matches = Matches(Nearest(*shown.nearest_in(recorded)), Nearest(*recorded.nearest_in(shown)))
    shares = (side.share_within(CELLS_A_TOLERANCE) for side in matches)
    figures = error_sum_m / counted_px, *shares, matches.fscore(CELLS_A_TOLERANCE)
    return SceneScore(*(round(one, 9) for one in figures))


def _distinct_views(instances: Sequence[FrozenInstance]) -> list[FrozenView]:
    """Gives each scoring view once. An object that moves has a camera of its own in a frame."""
    views = {
        (view.frame, view.camera.camera_from_world.tobytes()): view
        for one in instances
        for view in one.scoring_views
    }
    return [views[key] for key in sorted(views)]


def _cloud(camera: Camera, depth_m: Floats32, pixels: Mask, grid_from_world: Floats) -> Floats:
    v, u = np.nonzero(pixels)
    points_m = unproject(camera, u.astype(float), v.astype(float), depth_m[pixels].astype(float))
    cloud = np.zeros((len(u), COLUMNS))
    cloud[:, :NORMAL] = points = transform_points(grid_from_world, points_m)
    cloud[:, OFF_CENTRE] = np.square(points - np.rint(points)).sum(axis=1)
    return thinned([cloud])
