"""Splitting a mesh into the groups of its connected pieces that touch."""

from itertools import compress

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from objecttwin.assets.scenes.background import Surface, find_sheets
from objecttwin.assets.scenes.clouds import draw, radius_of
from objecttwin.geometry.arrays import Floats, Indices, Integers, Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.pieces import label_pieces

MOST_GROUPS = 256
SCENE_POINTS = 60_000
# Pieces touch where two of their points are this many of the points' spacings apart.
_TOUCH = 1.5
# A group with this much of a sheet's area and radius is an object, and the sheet is its side.
_OWN_AREA, _OWN_RADIUS = 0.5, 0.75
_AS_WIDE = 0.6  # of the sheets' radius
_SPECK = 3e-4  # of the area


def pieces_of(mesh: Mesh) -> list[Indices]:
    """Gives the faces of each part of a mesh that holds a whole scene, the largest part first.

    Connected pieces that touch are one part, and a speck goes with the nearest. A floor and walls
    are a part of their own, and join nothing but a group that is about as wide: they may be its
    top or its sides, which only the scans can tell. Each face is in one part.
    """
    if not (len(mesh.faces) and mesh.has_area):
        return [np.arange(len(mesh.faces), dtype=np.int32)]
    surface = surface_of(mesh)
    (is_sheet,) = find_sheets([surface])
    groups, sheets = divided(surface, is_sheet, SCENE_POINTS)
    if len(sheets):
        least = _AS_WIDE * _radius(surface, sheets)
        is_wide = np.array(
            [surface.areas[at].any() and _radius(surface, at) > least for at in groups], bool
        )
        sheets = np.sort(np.concatenate([sheets, *compress(groups, is_wide)]))
        groups = [*compress(groups, ~is_wide), sheets]
    return sorted(groups, key=lambda faces: -surface.areas[faces].sum())


def surface_of(mesh: Mesh) -> Surface:
    return Surface(mesh, face_areas(mesh), label_pieces(mesh))


def divided(surface: Surface, is_sheet: Mask, points: int) -> tuple[list[Indices], Indices]:
    """Gives the faces of each group, and those of the sheets, unless they are a group's sides."""
    groups = _groups(surface, ~is_sheet, points)
    held = np.bincount(surface.pieces, surface.areas * is_sheet)
    is_side = np.zeros(len(held), bool)
    for faces in groups if held.any() else []:
        shares = np.bincount(surface.pieces[faces], surface.areas[faces], len(held))
        is_cut = (shares > 0) & (held > 0)
        if is_cut.any() and shares.sum() > _OWN_AREA * held[is_cut].sum():
            sides = np.flatnonzero(is_sheet & is_cut[surface.pieces]).astype(np.int32)
            is_side |= is_cut & (_radius(surface, faces) > _OWN_RADIUS * _radius(surface, sides))
    if is_side.any():
        # If hardly anything is left, it is specks that lay beyond those sides.
        is_side |= held[~is_side].sum() < 0.1 * held.sum()
        is_sheet = is_sheet & ~is_side[surface.pieces]
        groups = _groups(surface, ~is_sheet, points)
    return groups, np.flatnonzero(is_sheet).astype(np.int32)


def _radius(surface: Surface, faces: Indices) -> float:
    return radius_of(surface.drawn(faces, 256)[0])


def _groups(surface: Surface, is_kept: Mask, points: int) -> list[Indices]:
    """Gives the kept faces in groups that stand apart, as far as so many points can tell."""
    (mesh, areas, pieces), kept = surface, np.flatnonzero(is_kept).astype(np.int32)
    if not is_kept.all() and len(kept):
        mesh, areas = Mesh(mesh.vertices, mesh.faces[kept]), areas[kept]
        pieces = label_pieces(mesh)
    if not (areas.any() and pieces.any() and len(kept)):
        return [kept] if len(kept) else []
    cloud, faces = draw(mesh, areas, points)
    touch = _TOUCH * np.sqrt(areas.sum() / points)
    groups = joined(cloud, pieces[faces], int(pieces.max()) + 1, touch)[pieces]
    sizes = np.bincount(groups, areas)
    is_large = np.zeros(len(sizes), bool)
    is_large[np.argsort(-sizes, kind="stable")[: MOST_GROUPS - 1]] = True
    is_large &= sizes >= min(_SPECK * sizes.sum(), sizes.max())
    if not is_large.all() and (is_host := is_large[groups[faces]]).any():
        a_face = np.empty(len(sizes), np.int64)
        a_face[groups] = np.arange(len(groups))
        specks = mesh.vertices[mesh.faces[a_face[~is_large], 0]]
        hosts = np.arange(len(sizes), dtype=np.int32)
        hosts[~is_large] = groups[faces[is_host]][KDTree(cloud[is_host, :3]).query(specks)[1]]
        groups = hosts[groups]
    order = groups.argsort(kind="stable")
    return np.split(kept[order], np.flatnonzero(np.diff(groups[order])) + 1)


def joined(cloud: Floats, labels: Indices | Integers, count: int, touch: float) -> Indices:
    """Gives a group to each of `count` labels. Those whose points are within `touch` share one."""
    tree = KDTree(cloud[:, :3], balanced_tree=False, compact_nodes=False)
    first, second = labels[tree.query_pairs(touch, output_type="ndarray")].T
    differ = first != second
    links = np.ones(differ.sum(), bool), (first[differ], second[differ])
    return connected_components(coo_array(links, shape=(count, count)), directed=False)[1]
