"""Sharing out a chunk that merges several objects."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from objecttwin.assets.scenes.background import Surface
from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.clouds import gaps
from objecttwin.assets.scenes.targets import OFFERED, Target
from objecttwin.geometry.arrays import Floats, Indices, Integers
from objecttwin.geometry.transforms import transform_points

# A connected piece is cut only for an instance that has this share of its points there.
_LEAST_STAKE = 0.4


def share_points(cloud: Floats, pieces: Indices, targets: Sequence[Target]) -> Integers:
    """Gives each point of a posed cloud the number of one of these targets."""
    costs = np.array([2 * one.outline.outside(cloud) for one in targets])
    least = costs.min(axis=0)
    is_close = costs < least + 2 * min(one.reach for one in targets)
    is_disputed = is_close.sum(axis=0) > 1
    for cost, close, one in zip(costs, is_close, targets, strict=True):
        cost[~close] = np.inf
        cost[close & is_disputed] += np.sqrt(
            gaps(cloud[close & is_disputed], one.cloud[:OFFERED]).whole2
        )
    labels, pieces = costs.argmin(axis=0), np.unique(pieces, return_inverse=True)[1]
    votes = np.zeros((pieces.max() + 1, len(targets)))
    np.add.at(votes, (pieces, labels), 1)
    has_stake = (votes > _LEAST_STAKE * votes.sum(axis=0))[pieces, labels]
    return np.where(has_stake, labels, votes.argmax(axis=1)[pieces])


def share_faces(
    chunk: Chunk, labels: Integers, surface: Surface, chunk_from_part: Floats
) -> Integers:
    """Gives each of a chunk's faces its piece's label, or else that of the nearest point."""
    mesh, _, pieces = surface
    least, most = np.full(pieces.max() + 1, labels.max() + 1), np.full(pieces.max() + 1, -1)
    np.minimum.at(least, chunk.pieces, labels)
    np.maximum.at(most, chunk.pieces, labels)
    shares = np.where(least == most, most, -1)[pieces[chunk.faces]]
    middles = mesh.vertices[mesh.faces[chunk.faces[shares < 0]]].mean(axis=1)
    places = transform_points(chunk_from_part, middles)
    shares[shares < 0] = labels[KDTree(chunk.cloud[:, :3]).query(places)[1]]
    return shares
