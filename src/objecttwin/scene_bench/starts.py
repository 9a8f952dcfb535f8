"""Where the alignment's search starts. Each is a (4, 4) `truth_from_prediction`."""

from itertools import combinations, permutations

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.matrices import times
from objecttwin.geometry.rotations import cube_rotations
from objecttwin.scene_bench.boxes import Body, frames_of, landmarks

# Only a scene's largest objects are tried in threes, and only the best of those kept.
_MOST_OBJECTS, _KEPT = 6, 16


def similarities(turns: Floats, scales: Floats, sources: Floats, targets: Floats) -> Floats:
    """(n, 4, 4), each of which takes its source point to its target."""
    matrices = np.tile(np.eye(4), (len(turns), 1, 1))
    matrices[:, :3, :3] = linear = turns * scales[:, None, None]
    matrices[:, :3, 3] = targets - (linear * sources[..., None, :]).sum(axis=-1)
    return matrices


def moved(matrices: Floats, points: Floats) -> Floats:
    """(n, m, 3): (m, 3) points under each of (n, 4, 4) transforms."""
    return np.einsum("nij,mj->nmi", matrices[:, :3, :3], points) + matrices[:, None, :3, 3]


def by_vertex_order(truth: Floats, prediction: Floats, may_scale: bool) -> Floats:
    """Exact for a prediction that is the truth's own vertices, moved."""
    if len(truth) != len(prediction):
        return np.empty((0, 4, 4))
    chosen = landmarks(truth)
    return _by_triples(truth[None, chosen], prediction[None, chosen], may_scale)


def by_objects(truth: Floats, prediction: Floats, may_scale: bool) -> Floats:
    """From objects' centres, largest first: three of one scene laid on three of the other."""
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


def turns_by_boxes(truth: Body, prediction: Body) -> Floats:
    """(24, 3, 3): the ways to lay one scene's least box along the other's."""
    return times(times(truth.oriented.axes.T, cube_rotations()), prediction.oriented.axes)


def distinct(matrices: Floats, tolerance: float) -> Floats:
    """Those that repeat no earlier one's turn and scale."""
    linear = matrices[:, :3, :3].reshape(-1, 9)
    apart = np.abs(linear[:, None] - linear).max(axis=2) / np.abs(linear).max(axis=1)
    return matrices[~np.tril(apart < tolerance, -1).any(axis=1)]


def _by_triples(targets: Floats, sources: Floats, may_scale: bool) -> Floats:
    """Every one of (m, 3, 3) source triples laid on every one of (n, 3, 3) targets."""
    i, j = np.indices((len(targets), len(sources))).reshape(2, -1)
    turns = np.einsum("nki,nkj->nij", frames_of(targets)[i], frames_of(sources)[j])
    target, source = (np.sqrt(one.var(axis=1).sum(axis=1)) for one in (targets, sources))
    usable = (target[i] > 0) & (source[j] > 0)
    i, j = i[usable], j[usable]
    scales = target[i] / source[j] if may_scale else np.ones(len(i))
    return similarities(turns[usable], scales, sources.mean(axis=1)[j], targets.mean(axis=1)[i])
