"""Finding the sheets that may be a scene's floor, walls and ceiling, with its up unknown.

A sheet is a wide plane with nearly all the rest of the scene on one side. A tabletop or a
wardrobe's back can be one too, so the matching, which knows the scans, has the last word.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.assets.scenes.clouds import along, draw, quantile
from objecttwin.geometry.arrays import Floats, Indices, Integers, Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import unit, upright_from

_POINTS, _LEAST_POINTS = 12_000, 16
_PARALLEL = 0.85  # a cosine
_PLATE = 0.85  # the share of a piece that is parallel
_MOST_BEHIND = 0.04  # of the area that is not parallel to a sheet
_THICKNESS = 0.04  # of the scene's depth across it
# Of what the rest spans, seen from the sheet.
_LEAST_AREA, _LEAST_WIDTH = 0.25, 0.65
# A piece that holds less of its part's sheets is an object on them, unless it is a tile.
_LEAST_SHARE, _NEARLY_ALL = 0.1, 0.98


class Surface(NamedTuple):
    """A part's mesh, with each face's area and connected piece."""

    mesh: Mesh
    areas: Floats
    pieces: Indices

    def drawn(self, faces: Indices, count: int) -> tuple[Floats, Indices]:
        """Gives a cloud over these faces, and each point's piece."""
        cloud, at = draw(Mesh(self.mesh.vertices, self.mesh.faces[faces]), self.areas[faces], count)
        return cloud, self.pieces[faces[at]]


class _Sheet(NamedTuple):
    inward: Floats
    top: float  # along `inward`, with its roughness


def main_axes(normals: Floats, weights: Floats, most: int) -> list[Floats]:
    """Gives the directions that most of a surface faces along or against, the commonest first."""
    axes: list[Floats] = []
    stride = -(-len(normals) // 3000)
    normals, left = normals[::stride], weights[::stride] / weights[::stride].sum()
    cumulative = np.cumsum(left)
    tried = normals[np.searchsorted(cumulative, (np.arange(96) + 0.5) / 96 * cumulative[-1])]
    alike = np.abs(np.einsum("ki,ni->kn", tried, normals)) > 0.985
    while len(axes) < most and (votes := np.einsum("kn,n->k", alike, left)).max() > 0.02:
        axis = tried[votes.argmax()]
        for least in (0.9, 0.97, 0.99):
            cosines = along(normals, axis)
            pull = left * cosines * (np.abs(cosines) > least)
            axis = unit((normals * pull[:, None]).sum(axis=0) + 1e-12 * axis)
        left = left * (np.abs(along(normals, axis)) < 0.95) * ~alike[votes.argmax()]
        axes.append(axis)
    return axes


def find_sheets(surfaces: Sequence[Surface]) -> list[Mask]:
    """Tells, for each face of each part, whether it belongs to a sheet."""
    totals = np.array([one.areas.sum() for one in surfaces])
    counts = (_LEAST_POINTS + _POINTS * totals / totals.sum()).astype(int)
    drawn = [draw(one.mesh, one.areas, count) for one, count in zip(surfaces, counts, strict=True)]
    cloud, weights = np.concatenate([one for one, _ in drawn]), np.repeat(totals / counts, counts)
    parts = np.repeat(np.arange(len(surfaces)), counts)
    pieces = np.concatenate([one.pieces[at] for one, (_, at) in zip(surfaces, drawn, strict=True)])
    pieces = np.unique(parts << 32 | pieces, return_inverse=True)[1]
    sheets: list[list[_Sheet]] = [[] for _ in surfaces]
    is_taken = np.zeros(len(cloud), bool)
    for axis in main_axes(cloud[:, 3:], weights, 6):
        is_parallel = _parallel(axis, cloud, pieces)
        for inward in (axis, -axis):
            found = _sheets_facing(inward, cloud, weights, parts, is_parallel, is_taken)
            for part, sheet, points in found:
                sheets[part].append(sheet)
                is_taken |= points
    return [_faces_of(*one) for one in zip(surfaces, sheets, strict=True)]


def _parallel(axis: Floats, cloud: Floats, pieces: Integers) -> Mask:
    """Tells the points that face along an axis, and those on the rim of a plate that does."""
    heights, is_parallel = along(cloud, axis), np.abs(along(cloud[:, 3:], axis)) > _PARALLEL
    counts = np.bincount(pieces, is_parallel) + 1e-9
    offsets = heights - (np.bincount(pieces, heights * is_parallel) / counts)[pieces]
    spreads2 = np.bincount(pieces, offsets * offsets * is_parallel) / counts
    is_plate = counts > _PLATE * np.bincount(pieces)
    return is_parallel | is_plate[pieces] & (offsets * offsets < 1.2 * spreads2[pieces])


def _sheets_facing(
    inward: Floats,
    cloud: Floats,
    weights: Floats,
    parts: Integers,
    is_parallel: Mask,
    is_taken: Mask,
) -> list[tuple[int, _Sheet, Mask]]:
    """Gives each part that has a sheet at the scene's back, with the sheet and its points."""
    heights, is_across = along(cloud, inward), ~is_parallel & ~is_taken
    if is_across.sum() < _LEAST_POINTS:
        return []
    low, high = quantile(heights[is_across], weights[is_across], [_MOST_BEHIND, 0.99])
    is_low = is_parallel & ~is_taken & (heights < low + _THICKNESS * (high - low))
    is_rest = ~is_low & ~is_taken
    rest_width, rest_area = _span(cloud[is_rest], weights[is_rest], inward)
    found = []
    for part in np.flatnonzero(np.bincount(parts, weights * is_low) > _LEAST_AREA * rest_area):
        points = is_low & (parts == part)
        if _span(cloud[points], weights[points], inward)[0] < _LEAST_WIDTH * rest_width:
            continue
        # The upper quantiles find a slab's top, and their distance tells how wavy it is.
        below, level = np.quantile(heights[points], [0.6, 0.75])
        top = level + min(6 * (level - below) + 0.002 * (high - low), _THICKNESS * (high - low))
        found.append((int(part), _Sheet(inward, top), points))
    return found


def _span(cloud: Floats, weights: Floats, way: Floats) -> tuple[float, float]:
    """Gives the diagonal and area of the rectangle that spreads as a cloud does, seen one way."""
    shares = weights / weights.sum()
    x, y = (along(cloud, axis) for axis in upright_from(way)[:2, :3])
    x, y = x - (x * shares).sum(), y - (y * shares).sum()
    xx, xy, yy = ((shares * one).sum() for one in (x * x, x * y, y * y))
    return np.sqrt(12 * (xx + yy)), 12 * np.sqrt(max(xx * yy - xy * xy, (xx + yy) ** 2 / 16))


def _faces_of(surface: Surface, sheets: list[_Sheet]) -> Mask:
    mesh, areas, pieces = surface
    is_sheet = np.zeros(len(areas), bool)
    if not sheets:
        return is_sheet
    for inward, top in sheets:
        is_sheet |= (along(mesh.vertices, inward) <= top)[mesh.faces].all(axis=1)
    whole, held = np.bincount(pieces, areas), np.bincount(pieces, areas * is_sheet)
    return is_sheet & ((held >= _NEARLY_ALL * whole) | (held > _LEAST_SHARE * held.sum()))[pieces]
