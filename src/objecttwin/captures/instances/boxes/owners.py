"""Which box each face of a scan belongs to, by where its surface runs and what it is joined to."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from objecttwin.captures.instances.boxes.patches import Patches, find_patches
from objecttwin.captures.instances.boxes.shapes import (
    BELOW_M,
    LEVEL_COSINE,
    Box,
    above_m,
    face_extents,
    faces_near,
    fit_ground,
    outside_m,
)
from objecttwin.geometry.arrays import Floats, Indices, Integers, Mask
from objecttwin.geometry.mesh import Mesh

NOBODY = -1
# How far from the boxes a surface is followed.
_REACH_M = 1.0
# A box holds a patch if it has this share of it. Boxes that hold nearly as much as the best tie.
_HELD, _TIED = 0.6, 0.9
# A patch that no box holds is divided, as flush cabinets' fronts are, if this share is in boxes.
_DIVIDED = 0.9
# A box is sure of at least this share of what it could have, even if it lies within another.
_LEAST_SURE = 0.2
# A piece under these shares of its instance may be a neighbour's, or the floor's.
_STRAY, _SCRAP = 0.25, 0.05
_FLOOR_SLOPE = 0.03
# How far a loose box may reach into the floor or a wall.
_SUNK_M = 0.15
_WALL_M2 = 0.25
_PLANE_SAMPLES = 500
# Two boxes of like size that share this much of what they hold are round one object.
_TWINS = 0.8


class _Claim(NamedTuple):
    """The faces that a box could have."""

    faces: Indices
    is_inside: Mask  # the others lie just beyond it
    shares: dict[int, float]  # of each of their patches, that lies in or just beyond the box
    ground: set[int]  # the patches that it stands on


def face_owners(scan: Mesh, boxes: Sequence[Box], clearance_m: float, slack_m: float) -> Integers:
    """Gives each face of a y-up scan the position of its box, or `NOBODY`.

    An object may stick out of its box by `slack_m`. The boxes' order decides only where nothing
    else does, for the earlier.
    """
    owners = np.full(len(scan.faces), NOBODY, np.int64)
    extents, is_near = face_extents(scan.vertices, scan.faces), np.zeros(len(owners), bool)
    for box in boxes:
        is_near[faces_near(box, *extents, _REACH_M)] = True
    if not is_near.any():
        return owners
    mesh = scan.select(is_near)
    patches, extents = find_patches(mesh, clearance_m), face_extents(mesh.vertices, mesh.faces)
    claims = [
        _claim(box, mesh, faces_near(box, *extents, _REACH_M), patches, clearance_m, slack_m)
        for box in boxes
    ]
    _drop_twins(claims, boxes, patches.totals_m2)
    options, divided = _options(claims, boxes, patches)
    _assure(options, len(boxes), patches.totals_m2)
    of_patch = _settle(options, boxes, patches)
    _drop_strays(of_patch, patches, divided, np.array([_foot_m(box) for box in boxes]))
    found, best = np.full(len(mesh.faces), NOBODY, np.int64), np.full(len(mesh.faces), -np.inf)
    for number, (box, claim) in enumerate(zip(boxes, claims, strict=True)):
        patch = patches.of_face[claim.faces]
        found[claim.faces[of_patch[patch] == number]] = number
        # A divided patch goes face by face, to the box whose rim it lies on and faces out of.
        faces = claim.faces[divided[patch]]
        behind = patches.centres[faces] - 4 * slack_m * patches.normals[faces]
        merit = np.minimum(outside_m(box.planes, patches.centres[faces]), 0)
        merit += slack_m * patches.shares(faces)[patches.of_face[faces]] / 10  # for a tie
        merit -= outside_m(box.planes, behind)
        wins = merit > best[faces]
        found[faces[wins]], best[faces[wins]] = number, merit[wins]
    owners[is_near] = found
    return owners


def _foot_m(box: Box) -> float:
    """Gives the height under which a box's ground must lie."""
    return box.bottom_m + min(float(np.ptp(box.corners[:, 1])) / 2, _SUNK_M)


def _claim(
    box: Box, mesh: Mesh, near: Indices, patches: Patches, clearance_m: float, slack_m: float
) -> _Claim:
    """Finds what lies in or just beyond a box, less its ground and the wall behind it."""
    patch, centres = patches.of_face[near], patches.centres[near]
    beyond_m = outside_m(box.planes, centres)
    within = beyond_m <= slack_m
    shares = patches.shares(near[within])

    is_level = abs(patches.normals[near, 1]) > LEVEL_COSINE
    is_low = is_level & (centres[:, 1] > box.bottom_m - BELOW_M) & (centres[:, 1] < _foot_m(box))
    is_ground = is_low & (shares[patch] < _TIED)
    plane = fit_ground(box, mesh.vertices[mesh.faces[near[is_ground]]], clearance_m)
    stands_on = set()
    if plane is not None:
        is_under = within & is_ground & (abs(above_m(plane, centres)) <= clearance_m)
        stands_on = set(patch[is_under].tolist())
        corners = mesh.vertices[mesh.faces[near[within]]]
        within[within] = above_m(plane, corners).max(axis=1) > clearance_m
    else:
        low = within & is_low
        within[low] = ~_continues(patches, near[low], near[is_ground], clearance_m, _FLOOR_SLOPE)

    # At the rim of its box an object faces out, and the wall behind it faces in.
    is_inward = ((box.corners.mean(axis=0) - centres) * patches.facing[patch]).sum(axis=1) > 0
    is_upright = abs(patches.facing[patch, 1]) < 1 - LEVEL_COSINE
    is_wall = (
        is_inward & is_upright & (shares[patch] < _HELD) & (patches.totals_m2[patch] > _WALL_M2)
    )
    rim = near[within & is_inward & is_upright & (beyond_m > -_SUNK_M)]
    walled = patches.shares(rim[_continues(patches, rim, near[is_wall], clearance_m, 0)])
    within &= walled[patch] < _HELD

    held = np.unique(patch[within])
    by_patch = dict(zip(held.tolist(), shares[held].tolist(), strict=True))
    return _Claim(near[within], beyond_m[within] <= clearance_m / 2, by_patch, stands_on)


def _continues(
    patches: Patches, faces: Indices, surface: Indices, clearance_m: float, slope: float
) -> Mask:
    """Marks the faces that lie in the plane of the nearest part of a surface.

    Floor or wall that shows between legs is often cut off from the rest of it.
    """
    from scipy.spatial import KDTree

    if not (len(faces) and len(surface)):
        return np.zeros(len(faces), bool)
    surface = surface[:: 1 + len(surface) // _PLANE_SAMPLES]
    here, there = (
        np.hstack([patches.centres[one], patches.facing[patches.of_face[one]]])
        for one in (faces, surface)
    )
    nearest = there[KDTree(there, compact_nodes=False).query(here)[1]]
    step = here[:, :3] - nearest[:, :3]
    # A slope is measured against the level, since a scrap of floor has no reliable normal.
    rise_m = step[:, 1] if slope else (step * nearest[:, 3:]).sum(axis=1)
    return abs(rise_m) <= clearance_m + slope * np.sqrt((step**2).sum(axis=1))


def _drop_twins(claims: list[_Claim], boxes: Sequence[Box], totals_m2: Floats) -> None:
    """Empties the later of two boxes round one object, which would otherwise be torn in two."""
    held = [{patch for patch, share in one.shares.items() if share >= _HELD} for one in claims]
    for first, second in combinations(range(len(claims)), 2):
        a, b = held[first], held[second]
        small, large = sorted(boxes[one].volume_m3 for one in (first, second))
        if a.isdisjoint(b) or large > 3 * small:
            continue
        if totals_m2[[*a & b]].sum() > _TWINS * totals_m2[[*a | b]].sum():
            held[second] = set()
            claims[second] = _Claim(np.zeros(0, np.int32), np.zeros(0, bool), {}, set())


def _options(
    claims: Sequence[_Claim], boxes: Sequence[Box], patches: Patches
) -> tuple[list[frozenset[int]], Mask]:
    """Gives the owners that each patch could have, and marks the patches to be divided."""
    shares: dict[int, dict[int, float]] = defaultdict(dict)
    cores: dict[int, set[int]] = defaultdict(set)
    is_boxed = np.zeros(len(patches.of_face), bool)
    for number, claim in enumerate(claims):
        is_boxed[claim.faces] = True
        for patch, share in claim.shares.items():
            shares[patch][number] = share
        for patch in np.flatnonzero(
            patches.shares(claim.faces[claim.is_inside]) > _HELD / 2
        ).tolist():
            cores[patch].add(number)
    boxed = patches.shares(is_boxed)
    options, divided = [frozenset([NOBODY])] * len(boxed), np.zeros(len(boxed), bool)
    supports = [
        {
            other
            for patch in claim.ground
            for other, share in shares.get(patch, {}).items()
            if share >= _HELD and boxes[other].bottom_m < box.bottom_m - BELOW_M
        }
        for box, claim in zip(boxes, claims, strict=True)
    ]
    for patch, by_box in shares.items():
        best = max(by_box.values())
        if boxed[patch] >= _DIVIDED and best < _TIED * boxed[patch]:
            divided[patch] = True
        elif best >= _HELD:
            tied = {number for number, share in by_box.items() if share >= _TIED * best}
            # A mug's sides are the mug's, however high the table's box reaches.
            tied = tied.difference(*(supports[number] for number in tied & cores[patch])) or tied
            # What lies only beside a box is its object's if it is joined to it.
            options[patch] = frozenset(tied if tied & cores[patch] else {*tied, NOBODY})
    for pair in patches.joins[divided[patches.joins].any(axis=1) & ~patches.is_hollow].tolist():
        for patch in pair:
            options[patch] = options[patch] - {NOBODY} or options[patch]
    return options, divided


def _assure(options: list[frozenset[int]], count: int, totals_m2: Floats) -> None:
    """Gives a box with little of its own, such as a mug's within a table's, its largest patches."""
    could: list[list[int]] = [[] for _ in range(count)]
    for patch in np.argsort(-totals_m2, kind="stable").tolist():
        if NOBODY not in options[patch]:
            for number in options[patch]:
                could[number].append(patch)
    for number, listed in enumerate(could):
        listed = [patch for patch in listed if number in options[patch]]
        shared = [patch for patch in listed if len(options[patch]) > 1]
        lacking_m2 = totals_m2[shared].sum() - (1 - _LEAST_SURE) * totals_m2[listed].sum()
        for patch in shared:
            if lacking_m2 <= 0:
                break
            options[patch] = frozenset([number])
            lacking_m2 -= totals_m2[patch]


def _settle(options: list[frozenset[int]], boxes: Sequence[Box], patches: Patches) -> Integers:
    """Unites patches along their joins, the firmest first, while some owner suits them all."""
    from scipy.cluster.hierarchy import DisjointSet
    from scipy.spatial import KDTree

    groups = DisjointSet(range(len(options)))
    for first, second in patches.joins.tolist():
        a, b = groups[first], groups[second]
        if a != b and (common := options[a] & options[b]):
            groups.merge(a, b)
            options[groups[a]] = common
    roots = np.array([groups[patch] for patch in range(len(options))])
    owners = np.array([min(one) for one in options])
    is_open = np.array([len(one) > 1 and NOBODY not in one for one in options])
    # A piece that the scan left loose goes to the nearest possible owner. Smaller boxes count as
    # nearer, since more of what lies in them is their own.
    root_of_face, gaps_m = roots[patches.of_face], np.full(len(options), np.inf)
    sure = np.where(is_open[root_of_face], NOBODY, owners[root_of_face])
    loose = np.flatnonzero(is_open[root_of_face])
    for number in sorted({number for root in set(root_of_face[loose]) for number in options[root]}):
        asking = loose[[number in options[root] for root in root_of_face[loose].tolist()]]
        own_m = np.full(len(options), np.inf)
        apart_m, _ = KDTree(patches.centres[sure == number]).query(patches.centres[asking])
        np.minimum.at(own_m, root_of_face[asking], apart_m * boxes[number].volume_m3 ** 0.5)
        owners[own_m < gaps_m] = number
        gaps_m = np.minimum(gaps_m, own_m)
    return owners[roots]


def _drop_strays(owners: Integers, patches: Patches, divided: Mask, feet_m: Floats) -> None:
    """Disowns small, separate pieces that are scraps of floor, or ends of something unboxed."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    a, b = patches.joins.T
    same = owners[a] == owners[b]
    graph = coo_array((np.ones(same.sum()), (a[same], b[same])), (len(owners),) * 2)
    pieces = connected_components(graph, directed=False)[1]
    sizes_m2 = np.bincount(pieces, patches.totals_m2)[pieces]
    wholes_m2 = np.bincount(owners + 1, patches.totals_m2)[owners + 1]
    for ours, theirs in (a, b), (b, a):
        runs_on = (owners[theirs] == NOBODY) & ~divided[theirs] & ~patches.is_hollow
        runs_on &= ~same & (sizes_m2[ours] < np.minimum(_STRAY * wholes_m2[ours], sizes_m2[theirs]))
        owners[np.isin(pieces, pieces[ours[runs_on]])] = NOBODY
    tops_m = np.full(len(owners), -np.inf)
    np.maximum.at(tops_m, pieces[patches.of_face], patches.centres[:, 1])
    owners[(tops_m[pieces] < feet_m[owners]) & (sizes_m2 < _SCRAP * wholes_m2)] = NOBODY
