"""Lifting 2D masks onto a scan: each mask votes on the triangles that its frame sees.

A frame with no mask of an object has no say about it. Objects then compete for each triangle.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import Frame, Shape
from objecttwin.geometry.arrays import Floats, Floats32, Indices, Integers, Mask
from objecttwin.geometry.camera import Camera, pixels_hit
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import transform_points

# As shares of the domain's tolerance: how near the recorded depth a triangle is seen, the gap that
# parts two pieces, and how far votes spread.
_SEEN_SHARE = 0.6
_GAP_SHARE = 1.0
_REACH_SHARE = 4
# Within this share of the image's width from its edge, a mask is less sure.
_UNSURE_SHARE = 0.01
_LEAST_WEIGHT = 0.25
_LEAST_SHARE = 0.35
# Votes spread among so many neighbours, and less across a crease.
_NEIGHBOURS = 10
_SMOOTHINGS = 30
_SMOOTHING = 0.97
_CREASE_POWER = 4
# A piece is a stray if it is small beside the largest, and in few masks.
_LEAST_PIECE_SHARE = 0.1
_LEAST_PIECE_VIEWS = 3
# Of two objects with like claims the smaller wins, as a mug does on a table whose masks cover it.
# This much share is added for each halving of an object's area.
_SMALLER_BONUS = 0.05
NOBODY = -1


@dataclass(frozen=True, eq=False)
class Sight:
    """The triangles that a frame sees, and their pixels in its colour image."""

    frame: int
    camera: Camera  # the colour camera
    faces: Indices  # ascending
    u: Indices
    v: Indices

    @property
    def shape(self) -> tuple[int, int]:
        return self.camera.height, self.camera.width


class Vote(NamedTuple):
    """A mask's say: against all that its frame sees, but for the triangles in or near it."""

    sight: Sight
    faces: Indices
    support: Floats32  # for each of `faces`, from -1 (surely outside) to 1 (surely inside)
    weight: float = 1


class Claim(NamedTuple):
    """The triangles that an object would take were it alone, and its share of their votes."""

    faces: Indices
    shares: Floats


class Surface:
    def __init__(self, mesh: Mesh, tolerance_m: float) -> None:
        self.mesh, self.tolerance_m = mesh, tolerance_m
        self.centres: Floats = mesh.vertices[mesh.faces].mean(axis=1)
        normals = mesh.area_normals()
        self.areas_m2 = np.linalg.norm(normals, axis=1)
        self._normals = normals / np.maximum(self.areas_m2, 1e-30)[:, None]

    def sight(self, frame: Frame, color_shape: Shape) -> Sight:
        depth_m = frame.read_depth().metres()
        points = transform_points(frame.camera_from_world, self.centres)
        faces, u, v = pixels_hit(frame.intrinsics, points, depth_m.shape)
        off_m = np.abs(depth_m[v, u] - points[faces, 2])
        faces = faces[(depth_m[v, u] > 0) & (off_m <= _SEEN_SHARE * self.tolerance_m)]
        intrinsics = frame.intrinsics_of_color(depth_m.shape, color_shape)
        camera = Camera(intrinsics, frame.color_from_world, color_shape[0], color_shape[1])
        points = transform_points(camera.camera_from_world, self.centres[faces])
        inside, u, v = pixels_hit(intrinsics, points, color_shape)
        return Sight(frame.id, camera, *(one.astype(np.int32) for one in (faces[inside], u, v)))

    def tally(self, votes: Iterable[Vote]) -> tuple[Floats32, Floats32]:
        """Sums the weights for and against, for every triangle."""
        ayes, noes = np.zeros((2, len(self.centres)), np.float32)
        for vote in votes:
            ayes[vote.faces] += vote.weight * vote.support.clip(0, None)
            noes[vote.sight.faces] += vote.weight
            noes[vote.faces] -= vote.weight * (1 + vote.support.clip(None, 0))
        return ayes, noes.clip(0, None)

    def claim(self, votes: Sequence[Vote], anchors: Sequence[Floats] = ()) -> Claim:
        """Gives what the votes choose, less strays. A piece at one of `anchors` is no stray."""
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        ayes, noes = self.tally(votes)
        if not ayes.any():
            return Claim(np.zeros(0, np.int32), np.zeros(0))
        faces = self._near(np.flatnonzero(ayes))
        centres, normals, count = self.centres[faces], self._normals[faces], len(faces)
        # By distance, not by shared edges, so that an unwelded mesh does as well.
        ranks = list(range(1, min(_NEIGHBOURS, count) + 1))
        _, others = KDTree(centres).query(centres, ranks)
        likeness = np.abs(np.einsum("ni,nki->nk", normals, normals[others])) ** _CREASE_POWER + 1e-3
        likeness /= likeness.sum(axis=1, keepdims=True)
        starts = np.arange(count + 1) * len(ranks)
        spread = csr_array((likeness.ravel(), others.ravel(), starts), (count, count))
        own = pooled = np.stack([ayes[faces], noes[faces]], axis=1).astype(np.float64)
        for _ in range(_SMOOTHINGS):
            pooled = (1 - _SMOOTHING) * own + _SMOOTHING * (spread @ pooled)
        shares = pooled[:, 0] / np.maximum(pooled.sum(axis=1), 1e-300)
        chosen = shares >= _LEAST_SHARE
        claim = Claim(faces[chosen].astype(np.int32), shares[chosen])
        return self._without_strays(claim, votes, anchors) if chosen.any() else claim

    def _near(self, faces: Integers) -> Integers:
        """Adds the triangles round these, some of which no frame sees."""
        from scipy.spatial import KDTree

        centres, reach_m = self.centres[faces], _REACH_SHARE * self.tolerance_m
        low, high = centres.min(axis=0) - reach_m, centres.max(axis=0) + reach_m
        boxed = np.flatnonzero(((self.centres >= low) & (self.centres <= high)).all(axis=1))
        gaps_m, _ = KDTree(centres, balanced_tree=False).query(
            self.centres[boxed], eps=0.5, distance_upper_bound=reach_m
        )
        return boxed[np.isfinite(gaps_m)]

    def _without_strays(
        self, claim: Claim, votes: Sequence[Vote], anchors: Sequence[Floats]
    ) -> Claim:
        pieces, areas_m2 = self._pieces(claim.faces), self.areas_m2[claim.faces]
        sizes_m2 = np.bincount(pieces, areas_m2)
        views = np.zeros(len(self.centres))
        for vote in votes:
            views[vote.faces[vote.support > 0]] += 1
        is_kept = sizes_m2 >= _LEAST_PIECE_SHARE * sizes_m2.max()
        is_kept |= np.bincount(pieces, areas_m2 * views[claim.faces]) > (
            _LEAST_PIECE_VIEWS * sizes_m2
        )
        for anchor in anchors:
            gaps_m = np.linalg.norm(self.centres[claim.faces] - anchor, axis=1)
            is_kept[pieces[gaps_m.argmin()]] |= gaps_m.min() < self.tolerance_m
        return Claim(claim.faces[is_kept[pieces]], claim.shares[is_kept[pieces]])

    def _pieces(self, faces: Indices) -> Integers:
        """Numbers the groups of triangles whose corners lie within a gap of each other."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components
        from scipy.spatial import KDTree

        part = self.mesh.select(faces)
        steps = np.rint(part.vertices / (_GAP_SHARE * self.tolerance_m / 2))
        cells, of_vertex = np.unique(steps, axis=0, return_inverse=True)
        corners = of_vertex.reshape(-1)[part.faces]
        near = KDTree(cells).query_pairs(2, output_type="ndarray")
        a, b = np.concatenate([near, corners[:, :2], corners[:, 1:]]).T
        links = coo_array((np.ones(len(a), bool), (a, b)), (len(cells),) * 2)
        return connected_components(links, directed=False)[1][corners[:, 0]].astype(np.int64)

    def settle(self, claims: Sequence[Claim]) -> Integers:
        """Gives each triangle's owner, as its place in `claims`, or `NOBODY`."""
        owners, best = np.full(len(self.centres), NOBODY), np.full(len(self.centres), -np.inf)
        for at, (faces, shares) in enumerate(claims):
            merits = shares - _SMALLER_BONUS * np.log2(self.areas_m2[faces].sum() + 1e-12)
            wins = merits > best[faces]
            owners[faces[wins]], best[faces[wins]] = at, merits[wins]
        return owners


def vote_of(sight: Sight, mask: Mask, weight: float = 1) -> Vote:
    """Takes a mask that is not empty, of the colour image's field of view at any size."""
    from scipy.ndimage import distance_transform_edt

    unsure_px = max(_UNSURE_SHARE * max(mask.shape), 1)
    rows, columns = (
        slice(max(filled[0] - int(unsure_px) - 1, 0), filled[-1] + int(unsure_px) + 2)
        for filled in (np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0)))
    )
    window = mask[rows, columns]
    v = (2 * sight.v + 1) * mask.shape[0] // (2 * sight.shape[0]) - rows.start
    u = (2 * sight.u + 1) * mask.shape[1] // (2 * sight.shape[1]) - columns.start
    near = (v >= 0) & (v < window.shape[0]) & (u >= 0) & (u < window.shape[1])
    at = v[near], u[near]
    from_edge_px = np.full(window.shape, unsure_px)
    if not window.all():
        from_edge_px = distance_transform_edt(window) + distance_transform_edt(~window)
    sureness = ((from_edge_px[at] - 0.5) / unsure_px).clip(_LEAST_WEIGHT, 1)
    support = np.where(window[at], sureness, -sureness).astype(np.float32)
    return Vote(sight, sight.faces[near][support > -1], support[support > -1], weight)
