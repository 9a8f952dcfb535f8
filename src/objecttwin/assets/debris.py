"""Floaters and invented floor slabs: what a generator adds that stretches an asset's box.

Every test is on the boxes and areas of welded pieces, so tessellation and order decide nothing.
Boxes are (low, high) rows in the asset's upright frame. docs/mesh-files.md states the rule.
"""

from dataclasses import dataclass

import numpy as np

from objecttwin.geometry.arrays import Floats, Indices, Mask
from objecttwin.geometry.compiled.compiling import inlined, kernel
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.pieces import (
    Pieces,
    label_pieces,
    label_vertices,
    measure_above,
    plan_area_reaching,
)
from objecttwin.geometry.points import bounds, moved
from objecttwin.geometry.transforms import upright_from, yaw

# Shares of the whole area: the most for one floater, and for all of them together.
FLOATER_AREA = 0.02
ALL_FLOATERS_AREA = 0.10
# How far a floater lies from the body's box, as a share of that box's diagonal.
FLOATER_GAP = 0.05

# Shares of the footprint's width.
SLAB_THICKNESS = 0.05
SLAB_ROUGHNESS = 0.0025
SLAB_OVERHANG = 0.05
SLAB_LOAD_HEIGHT = 0.15
# A single square sheet turned by 45 degrees covers half of its box.
SLAB_COVER = 0.45
# The extent with the slab over that without. A lamp's base stays below it.
SLAB_STRETCH = 1.25


@dataclass(frozen=True, eq=False)
class Debris:
    """`faces` marks the debris, and is never all of a mesh. `note` is empty if there is none."""

    faces: Mask
    note: str


def find_debris(mesh: Mesh, up: Floats) -> Debris:
    """Finds floaters and a floor slab. `up` is the asset's up direction in its own coordinates."""
    mesh = moved(mesh, upright_from(up))
    vertex_labels = label_vertices(mesh)
    if not vertex_labels.any() and not _may_have_slab(mesh, bounds(mesh.vertices)):
        return Debris(np.zeros(len(mesh.faces), bool), "")
    piece_of_face = label_pieces(mesh, vertex_labels)
    pieces = measure_above(mesh, piece_of_face, -np.inf)
    floaters = _floaters(pieces, np.ones(len(pieces.areas), bool))
    no_slab = np.zeros(len(mesh.faces), bool), floaters
    slab, floaters = _find_slab(mesh, piece_of_face, pieces, floaters) or no_slab

    found = ["a floor slab"] if slab.any() else []
    if floaters.any():
        count = int(floaters.sum())
        found.append("a floater" if count == 1 else f"{count:,} floaters")
    note = f"Its box is stretched by {' and '.join(found)}." if found else ""
    return Debris(slab | floaters.take(piece_of_face) if floaters.any() else slab, note)


def _floaters(pieces: Pieces, among: Mask) -> Mask:
    """Marks the small pieces that the large ones' box does not reach as it takes in the rest."""
    areas = pieces.areas * among
    body = among & (areas >= min(FLOATER_AREA * areas.sum(), areas.max()))
    # Nearest first, so that a chain of pieces joins in few passes.
    order = np.argsort(np.abs(pieces.boxes[among] - _box(pieces, body).mean(axis=0)).max((1, 2)))
    _grow(body, _box(pieces, body), pieces.boxes, np.flatnonzero(among)[order])
    apart = among & ~body
    return apart & (areas[apart].sum() <= ALL_FLOATERS_AREA * areas.sum())


def _widths_and_cut(box: Floats) -> tuple[Floats, float]:
    """Gives the footprint's two widths, and the height that a slab would lie under."""
    widths = (box[1] - box[0])[:2]
    return widths, box[0, 2] + SLAB_THICKNESS * widths.min()


def _may_have_slab(mesh: Mesh, box: Floats) -> bool:
    """Clears most assets by a quick upper bound on a slab's cover, with room for rounding."""
    widths, cut = _widths_and_cut(box)
    return bool(plan_area_reaching(mesh, cut) >= 0.9 * SLAB_COVER * widths.prod())


def _find_slab(
    mesh: Mesh, piece_of_face: Indices, pieces: Pieces, floaters: Mask
) -> tuple[Mask, Mask] | None:
    """Marks the slab's faces, and the floaters, with any that only the slab's box had reached."""
    if not _may_have_slab(mesh, box := _box(pieces, ~floaters)):
        return None
    widths, cut = _widths_and_cut(box)
    above = measure_above(mesh, piece_of_face, cut)
    standing = ~floaters & (above.areas > 0)
    cover = (pieces.plan_areas - above.plan_areas)[~floaters].sum()
    if not standing.any() or cover < SLAB_COVER * widths.prod():
        return None
    floaters = floaters | _floaters(above, standing)
    whole, load = _box(pieces, ~floaters), _box(above, standing & ~floaters)
    load[0, 2] = whole[0, 2]
    overhangs = (np.abs(whole - load)[:, :2] > SLAB_OVERHANG * widths).all()
    if not overhangs or load[1, 2] - load[0, 2] < SLAB_LOAD_HEIGHT * widths.max():
        return None
    # A second view, turned by 45 degrees, rounds off the boxes' corners.
    turned = moved(mesh, yaw(np.pi / 4))
    turned_whole, turned_load = (
        _box(measure_above(turned, piece_of_face, z), ~floaters) for z in (-np.inf, cut)
    )
    if _extent(whole, turned_whole) < SLAB_STRETCH * _extent(load, turned_load):
        return None

    # The rim, the outer half of the overhang, is clear of any fillet and of the object's own foot.
    on_rim = _overhanging(mesh, whole, load, 0.5) & ~floaters[piece_of_face, None]
    has_rim = np.zeros(len(floaters), bool)
    has_rim[piece_of_face[on_rim.any(axis=1)]] = True
    heights = mesh.vertices[:, 2][mesh.faces]
    flat = (heights <= heights[on_rim].max() + SLAB_ROUGHNESS * widths.min()).all(axis=1)
    flat |= _overhanging(mesh, whole, load, 0.25).any(axis=1)
    flat |= _overhanging(turned, turned_whole, turned_load, 0.25).any(axis=1)
    slab = has_rim[piece_of_face] & (flat | ~standing[piece_of_face])
    # A peak whose few faces all reach into the overhang would leave nothing.
    return None if (slab | floaters[piece_of_face]).all() else (slab, floaters)


def _overhanging(mesh: Mesh, whole: Floats, load: Floats, share: float) -> Mask:
    """Marks the (m, 3) corners over this share of the way from the load's sides to the whole's."""
    (left, near), (right, far) = (load + share * (whole - load))[:, :2]
    x, y, _ = mesh.vertices.T
    return ((x < left) | (x > right) | (y < near) | (y > far))[mesh.faces]


def _extent(box: Floats, turned_box: Floats) -> float:
    """Estimates the anchor's extent, to within 8%."""
    sides, turned_sides = box[1] - box[0], turned_box[1] - turned_box[0]
    return float(np.hypot(sides[2], max(*sides[:2], *turned_sides[:2])))


def _box(pieces: Pieces, chosen: Mask) -> Floats:
    return np.array([pieces.boxes[chosen, 0].min(axis=0), pieces.boxes[chosen, 1].max(axis=0)])


@inlined
def _diagonal(box: Floats) -> float:
    x, y, z = box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[1, 2] - box[0, 2]
    return np.sqrt(x * x + y * y + z * z)


@kernel()
def _grow(body: Mask, box: Floats, boxes: Floats, candidates: Indices) -> None:
    """Adds to `body` every candidate near its box, until none is. Their order changes nothing."""
    grew = True
    while grew:
        grew = False
        for piece in candidates:
            gap = 0.0
            for axis in range(3):
                below = box[0, axis] - boxes[piece, 1, axis]
                gap = max(gap, below, boxes[piece, 0, axis] - box[1, axis])
            if not body[piece] and gap <= FLOATER_GAP * _diagonal(box):
                body[piece] = grew = True
                for axis in range(3):
                    box[0, axis] = min(box[0, axis], boxes[piece, 0, axis])
                    box[1, axis] = max(box[1, axis], boxes[piece, 1, axis])
