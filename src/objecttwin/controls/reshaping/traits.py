"""What a deformation should keep of a body: its symmetries and its flat parts."""

from typing import NamedTuple

import numpy as np

from objecttwin.controls.reshaping.kernels.pulling import nearest
from objecttwin.geometry.arrays import Floats, Mask

# Lengths are shares of the body's diagonal.
_ASKED = 400
_OFF_SURFACE, _BESIDE = 0.006, 0.04
_MATCHED = 0.96
_SEEDS, _PAIRS = 96, 400
_FLAT_COSINE, _OFF_PLANE = 0.995, 0.004
_LEAST_SHARE, _LEAST_WIDTH = 0.015, 0.015  # of a flat part; its width is a standard deviation


class Symmetry(NamedTuple):
    mirrors: tuple[int, ...] = ()  # the axes along which the body is its own mirror image
    round_about: int | None = None  # the axis about which it is round


def symmetry_of(sample: Floats) -> Symmetry:
    """Tests a cloud that is centred in its own axes."""

    def is_kept(linear: Floats) -> bool:
        moved = np.einsum("ij,npj->npi", linear, sample[:_ASKED].reshape(-1, 2, 3)).reshape(-1, 6)
        near = sample[nearest(moved, sample, _BESIDE)]
        offsets = near[:, :3] - moved[:, :3]
        is_on = np.abs((offsets * near[:, 3:]).sum(axis=1)) < _OFF_SURFACE
        return (is_on & ((offsets * offsets).sum(axis=1) < _BESIDE**2)).mean() >= _MATCHED

    flips = 1 - 2 * np.eye(3)
    mirrors = tuple(axis for axis in range(3) if is_kept(np.diag(flips[axis])))
    half = np.sqrt(0.5)
    for axis in range(3):
        eighth = np.roll([[1, 0, 0], [0, half, -half], [0, half, half]], axis, (0, 1))
        if {0, 1, 2} - {axis} <= set(mirrors) and is_kept(eighth):
            return Symmetry(mirrors, axis)
    return Symmetry(mirrors)


class Flats(NamedTuple):
    """Pairs of points on one flat part. It stays flat if each pair's middle stays in line."""

    ends: Floats  # (2, n, 3)
    normals: Floats  # (n, 3)
    is_exact: Mask  # as in a modelled asset; a generated one's flat parts ripple

    @property
    def triples(self) -> Floats:
        return np.array([*self.ends, self.ends.mean(axis=0)])


def flats_of(sample: Floats) -> Flats:
    points, normals = sample[:, :3].T.copy(), sample[:, 3:].T.copy()
    seeds = normals[:, :_SEEDS]
    heights = np.einsum("is,in->sn", seeds, points)
    is_on = np.abs(heights - heights.diagonal()[:, None]) < _OFF_PLANE
    is_on &= np.einsum("is,in->sn", seeds, normals) > _FLAT_COSINE
    is_free, pairs = np.ones(len(sample), bool), [np.empty((3, 0), int)]
    for seed in np.argsort(-is_on.sum(axis=1), kind="stable"):
        members = np.flatnonzero(is_on[seed] & is_free)
        if len(members) < max(_LEAST_SHARE * len(sample), 8):
            continue
        spread = points[:, members] - points[:, members].mean(axis=1, keepdims=True)
        moment = np.einsum("in,jn->ij", spread, spread) / len(members)
        # The product of the two variances in the plane, over their sum, is about the lesser.
        if moment.trace() ** 2 - (moment * moment).sum() > 2 * _LEAST_WIDTH**2 * moment.trace():
            is_free[members] = False
            count = max(len(members) * _PAIRS // len(sample), 16)
            ends = members[np.random.RandomState(0).randint(len(members), size=(2, count))]
            pairs.append(np.vstack([ends, np.full(count, seed)]))
    chosen = np.hstack(pairs)
    cosines = (sample[chosen[:2], 3:] * sample[chosen[2], 3:]).sum(axis=2)
    return Flats(sample[chosen[:2], :3], sample[chosen[2], 3:], (cosines > 1 - 1e-8).all(axis=0))
