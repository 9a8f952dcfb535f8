"""Where the alignment's search starts. Each is a (4, 4) `truth_from_prediction`."""

import math
from collections.abc import Sequence
from itertools import combinations, permutations, product

import numpy as np
from numba import njit

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import cube_rotations
from objecttwin.geometry.transforms import times
from objecttwin.scene_bench.boxes import Body, Box, frames_of, landmarks

# Only a scene's largest objects are tried in threes, and only the best of those kept.
_MOST_OBJECTS, _KEPT = 6, 16
_CUBE_TURNS = cube_rotations()


def similarities(turns: Floats, scales: Floats, sources: Floats, targets: Floats) -> Floats:
    """Makes (n, 4, 4) similarities, each of which takes its source point to its target."""
    matrices = np.tile(np.eye(4), (len(turns), 1, 1))
    matrices[:, :3, :3] = linear = turns * scales[:, None, None]
    matrices[:, :3, 3] = targets - (linear * sources[..., None, :]).sum(axis=-1)
    return matrices


def moved(matrices: Floats, points: Floats) -> Floats:
    """Moves (m, 3) or (n, m, 3) points by each of (n, 4, 4) transforms, to (n, m, 3)."""
    found = np.empty((len(matrices), *points.shape[-2:]))
    found[:] = points
    _move(np.ascontiguousarray(matrices), found)
    return found


@njit(cache=True)
def _move(matrices: Floats, points: Floats) -> None:
    for n in range(len(matrices)):
        one = matrices[n]
        for m in range(points.shape[1]):
            x, y, z = points[n, m, 0], points[n, m, 1], points[n, m, 2]
            for i in range(3):
                points[n, m, i] = one[i, 0] * x + one[i, 1] * y + one[i, 2] * z + one[i, 3]


def by_vertex_order(truth: Floats, prediction: Floats, may_scale: bool) -> Floats:
    """Gives the start that is exact for a prediction that is the truth's own vertices, moved."""
    if len(truth) != len(prediction):
        return np.empty((0, 4, 4))
    chosen = landmarks(truth)
    return _by_triples(truth[None, chosen], prediction[None, chosen], may_scale)


def by_objects(truth: Floats, prediction: Floats, may_scale: bool) -> Floats:
    """Lays three objects' centres of one scene on three of the other. They come largest first."""
    truth, prediction = truth[:_MOST_OBJECTS], prediction[:_MOST_OBJECTS]
    if min(len(truth), len(prediction)) < 3:
        return np.empty((0, 4, 4))
    targets = truth[list(combinations(range(len(truth)), 3))]
    sources = prediction[list(permutations(range(len(prediction)), 3))]
    found = _by_triples(targets, sources, may_scale)
    offsets = moved(found, prediction)[:, :, None] - truth
    gaps = np.sqrt(np.einsum("nptk,nptk->npt", offsets, offsets))
    # The root favours laying some objects exactly over laying all of them roughly.
    costs = np.sqrt(gaps.min(axis=1)).mean(axis=1) + np.sqrt(gaps.min(axis=2)).mean(axis=1)
    return distinct(found[np.argsort(costs, kind="stable")[: 8 * _KEPT]], 1e-3)[:_KEPT]


def turns_by_boxes(truth: Box, prediction: Box) -> Floats:
    """Gives the (24, 3, 3) ways to lay one box along the other."""
    return times(times(truth.axes.T, _CUBE_TURNS), prediction.axes)


def by_single_objects(truth: Sequence[Body], prediction: Sequence[Body], may_scale: bool) -> Floats:
    """Lays each object's least box on each other's, where a scene has too few for triples."""
    found = [np.empty((0, 4, 4))]
    if min(len(truth), len(prediction)) < 3:
        for target, source in product(_largest_boxes(truth), _largest_boxes(prediction)):
            scale = math.hypot(*target.half) / math.hypot(*source.half) if may_scale else 1.0
            turns, ends = turns_by_boxes(target, source), (source.corners, target.corners)
            centres = (one.mean(axis=0) for one in ends)
            found.append(similarities(turns, np.full(len(turns), scale), *centres))
    return np.concatenate(found)


def _largest_boxes(bodies: Sequence[Body]) -> list[Box]:
    boxes = sorted((body.oriented for body in bodies), key=lambda box: -math.hypot(*box.half))
    return boxes[:_MOST_OBJECTS]


def distinct(matrices: Floats, tolerance: float) -> Floats:
    """Keeps the transforms that repeat no earlier one's turn and scale."""
    linear = matrices[:, :3, :3].reshape(-1, 9)
    offsets = linear[:, None] - linear
    # By sums of squares, which no choice of axes changes.
    apart = np.sqrt(np.einsum("mnk,mnk->mn", offsets, offsets) / (linear * linear).sum(axis=1))
    return matrices[~np.tril(apart < tolerance, -1).any(axis=1)]


def _by_triples(targets: Floats, sources: Floats, may_scale: bool) -> Floats:
    """Lays every one of (m, 3, 3) source triples on every one of (n, 3, 3) targets."""
    i, j = np.indices((len(targets), len(sources))).reshape(2, -1)
    turns = np.einsum("nki,nkj->nij", frames_of(targets)[i], frames_of(sources)[j])
    target, source = (np.sqrt(one.var(axis=1).sum(axis=1)) for one in (targets, sources))
    usable = (target[i] > 0) & (source[j] > 0)
    i, j = i[usable], j[usable]
    scales = target[i] / source[j] if may_scale else np.ones(len(i))
    return similarities(turns[usable], scales, sources.mean(axis=1)[j], targets.mean(axis=1)[i])
