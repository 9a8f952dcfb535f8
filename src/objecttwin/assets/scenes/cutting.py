"""Sharing out a chunk that merges several objects."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from objecttwin.assets.scenes.background import Surface
from objecttwin.assets.scenes.chunks import Chunk
from objecttwin.assets.scenes.clouds import gaps
from objecttwin.assets.scenes.targets import Target
from objecttwin.geometry.arrays import Floats, Indices, Integers
from objecttwin.geometry.transforms import transform_points

# A connected piece is cut only for an instance that has this share of its scan there.
_LEAST_STAKE = 0.3


def share_points(cloud: Floats, pieces: Indices, targets: Sequence[Target]) -> Integers:
    """Gives each point of a posed cloud the number of one of these targets.

    A connected piece goes whole to the scan that covers most of it, hidden sides and all, unless
    another scan depends on it too. Then, or if no scan covers it, the nearest scan decides.
    """
    pieces = np.unique(pieces, return_inverse=True)[1].astype(np.int32)
    outside = np.array([one.outline.outside(cloud) for one in targets])
    stakes = np.zeros((len(targets), pieces.max() + 1))
    for stake, beyond, one in zip(stakes, outside, targets, strict=True):
        if len(near := np.flatnonzero(beyond < 2 * one.reach)):
            partners, agreed = one.partners_in(cloud[near])
            np.add.at(stake, pieces[near[partners]], agreed * agreed / len(agreed))
    covered = stakes * [[one.area] for one in targets]
    is_open = (covered == covered.max(axis=0)) | (
        stakes > _LEAST_STAKE * stakes.sum(axis=1)[:, None]
    )
    costs = np.where(is_open[:, pieces], 2 * outside, np.inf)
    is_close = costs < costs.min(axis=0) + 2 * min(one.reach for one in targets)
    for cost, disputed, one in zip(
        costs, is_close & (is_close.sum(axis=0) > 1), targets, strict=True
    ):
        cost[disputed] += np.sqrt(gaps(cloud[disputed], one.cloud).whole2)
    labels = np.where(is_close, costs, np.inf).argmin(axis=0)
    votes = np.zeros_like(stakes)
    np.add.at(votes, (labels, pieces), 1)
    return np.where(covered.max(axis=0)[pieces] > 0, labels, votes.argmax(axis=0)[pieces])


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
