"""Cutting the air out of convex pieces.

V-HACD leaves wedges in a shelf's corners, several centimetres thick, that would push a book out.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import upright_from
from objecttwin.meshes.mass import is_inside
from objecttwin.twin.physics.hulls import HAIR, hull_of, outside_by

MOST_PIECES = 96
# As shares of the mesh's longest side: the air that a piece may hold, and the slack round a piece.
_AIR, _SLACK = 0.007, 0.002
_SURFACE_POINTS, _PROBES, _TRIAL_POINTS = 150_000, 1500, 600


class _Piece(NamedTuple):
    hull: Mesh
    solid: Floats  # points of the mesh that it has to cover
    air: Floats  # points in it that are clear of the mesh, the farthest first
    depths: Floats  # how far those are from the mesh


def carved(corners: list[Floats], mesh: Mesh) -> list[Floats]:
    """Halves the piece with the deepest air, again and again. The mesh's longest side is 1."""
    surface, normals, _ = sample_surface(mesh, _SURFACE_POINTS)
    tree = KDTree(surface)
    hulls = [hull_of(one, HAIR) for one in corners]
    probes = np.array([_probes(hull) for hull in hulls])
    are_solid = is_inside(mesh, probes.reshape(-1, 3)).reshape(len(hulls), -1)
    pieces = []
    for hull, own, is_solid in zip(hulls, probes, are_solid, strict=True):
        depths = np.asarray(tree.query(own[~is_solid])[0])
        order = np.argsort(-depths)[: np.count_nonzero(depths > _AIR)]
        solid = own[is_solid]
        if len(order):
            solid = np.vstack([solid, _within(hull, surface), _within(hull, mesh.vertices)])
        pieces.append(_Piece(hull, solid, own[~is_solid][order], depths[order]))
    for _ in range(MOST_PIECES - len(pieces)):
        at = int(np.argmax([one.depths.max(initial=0) for one in pieces]))
        if not len(pieces[at].air):
            break
        nearest = tree.query(pieces[at].air[0])[1]
        pieces[at : at + 1] = _halves(pieces[at], surface[nearest], normals[nearest])
    return [one.hull.vertices for one in pieces]


def _probes(hull: Mesh) -> Floats:
    """Scatters points through a hull, most of them near its faces."""
    shares = np.random.RandomState(0).random_sample((_PROBES, 1)) ** 0.25
    return shares * sample_surface(hull, _PROBES).points + (1 - shares) * hull.vertices.mean(axis=0)


def _within(hull: Mesh, points: Floats) -> Floats:
    low, high = hull.vertices.min(axis=0) - _SLACK, hull.vertices.max(axis=0) + _SLACK
    points = points[((points > low) & (points < high)).all(axis=1)]
    return points[outside_by(hull, points) < _SLACK]


def _halves(piece: _Piece, point: Floats, normal: Floats) -> list[_Piece]:
    """Cuts at a point of the surface, along it or across it: whichever leaves the least volume."""
    heights = np.einsum("ni,ai->an", piece.solid - point, upright_from(normal)[:3, :3])
    # The surface itself goes with what is behind it, on whichever side that is.
    sides = [*(heights[:2] > 0), heights[2] > HAIR, heights[2] > -HAIR]
    sides = [side for side in sides if 0 < side.sum() < len(side)]
    if not sides:
        return [piece._replace(air=piece.air[:0], depths=piece.depths[:0])]
    few = slice(None, None, 1 + len(piece.solid) // _TRIAL_POINTS)
    trial = piece.solid[few]
    side = min(sides, key=lambda side: _volume(trial[side[few]]) + _volume(trial[~side[few]]))
    halves = []
    for solid in (piece.solid[side], piece.solid[~side]):
        hull = hull_of(solid, HAIR)
        is_left = outside_by(hull, piece.air) < 0
        halves.append(_Piece(hull, solid, piece.air[is_left], piece.depths[is_left]))
    return halves


def _volume(points: Floats) -> float:
    if len(points) < 4:
        return 0
    hull = hull_of(points, HAIR)
    return float((hull.area_normals() * hull.vertices[hull.faces[:, 0]]).sum() / 3)
