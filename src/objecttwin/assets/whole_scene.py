"""Telling a mesh of a whole scene from a stand-in that several instances rightly share."""

from collections.abc import Sequence

import numpy as np

from objecttwin.assets.debris import find_debris
from objecttwin.assets.listing import Assignment
from objecttwin.assets.up_advice import GLTF_UP, declared_up
from objecttwin.base.errors import InputError
from objecttwin.generators.keys import Generator
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.pieces import label_pieces, measure_above
from objecttwin.geometry.transforms import compose, invert, upright_from
from objecttwin.meshes import load_mesh
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.scoring import Scorer

_MOST_PIECES = 500
# Shares of the whole area, and of the footprint's longer side.
_LEAST_OBJECT_AREA, _LEAST_GAP = 0.02, 0.02
_LEAST_COVERAGE = 0.6


def why_a_scene(
    asset: Assignment, generator: Generator, instances: Sequence[FrozenInstance]
) -> str | None:
    """Says what shows the file to hold several of a scene's objects, if anything does."""
    try:
        mesh = load_mesh(asset.path)
    except InputError:  # it is missing or invalid, and is told as that
        return None
    world_up = instances[0].anchor.up
    count = _count_apart(mesh, np.array(declared_up(generator, asset.up) or world_up))
    if count >= min(max(len(instances), 2), 3):  # one object may have a loose part
        return f"it holds {count} objects that stand apart"
    # As stored, or turned upright for glTF as `export` writes it.
    placements = [np.eye(4), compose(invert(upright_from(world_up)), upright_from(GLTF_UP))]
    in_place = np.array([_lies_on(instance, mesh, placements) for instance in instances])
    if (count := in_place.sum(axis=0).max()) > max(len(instances) / 2, 1):
        return f"it holds {count} of them where they stand in the world"
    return None


def _count_apart(mesh: Mesh, up: Floats) -> int:
    """Counts the large groups of pieces with clear ground between them, leaving out a floor."""
    upright = mesh.select(~find_debris(mesh, up).faces).transformed(upright_from(up))
    pieces = measure_above(upright, label_pieces(upright), -np.inf)
    largest = np.argsort(-pieces.areas, kind="stable")[:_MOST_PIECES]
    if pieces.areas[largest].sum() < 0.9 * pieces.areas.sum():  # a soup, whose gaps mean nothing
        return 1
    low, high = pieces.boxes[largest, :, :2].transpose(1, 0, 2)
    gap = _LEAST_GAP * (high.max(axis=0) - low.min(axis=0)).max()
    touching = ((low[:, None] - high <= gap) & (low - high[:, None] <= gap)).all(axis=2)
    groups = np.arange(len(largest))
    while ((lowest := np.where(touching, groups, len(groups)).min(axis=1)) != groups).any():
        groups = lowest
    areas = np.bincount(groups, pieces.areas[largest])
    return int((areas >= _LEAST_OBJECT_AREA * areas.sum()).sum())


def _lies_on(instance: FrozenInstance, mesh: Mesh, placements: list[Floats]) -> list[bool]:
    return [
        score.coverage >= _LEAST_COVERAGE and score.depth_l1_m <= instance.tolerance_m
        for score in Scorer(instance, "recorded").score_placed(mesh, placements)
    ]
