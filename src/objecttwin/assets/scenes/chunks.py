"""A scene as the search sees it: clouds of the *chunks* of its parts that stand apart."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from objecttwin.assets.scenes.background import Surface, find_sheets
from objecttwin.assets.scenes.clouds import posed
from objecttwin.assets.scenes.splitting import divided
from objecttwin.geometry.arrays import Floats, Indices

_POINTS = 30_000  # of the whole scene, but for its sheets
_LEAST_POINTS, _MOST_POINTS, _SHEET_POINTS = 512, 16_384, 2048


@dataclass(frozen=True, eq=False)
class Chunk:
    part: int
    faces: Indices  # of the part
    cloud: Floats
    pieces: Indices  # the connected piece of each point
    area: float
    is_sheet: bool
    pins: tuple[int, ...]  # the instances that the user says it is

    def moved(self, pose: Floats, scale: float) -> "Chunk":
        return replace(self, cloud=posed(pose, self.cloud), area=self.area * scale * scale)


def chunks_of(
    surfaces: Sequence[Surface], pins: Sequence[Collection[int]], sheetless: Collection[int] = ()
) -> list[Chunk]:
    """Gives the parts' chunks. A part that is pinned to instances is one."""
    total, chunks = sum(one.areas.sum() for one in surfaces), []
    sheets = [mask & (part not in sheetless) for part, mask in enumerate(find_sheets(surfaces))]
    solid = sum(one.areas[~mask].sum() for one, mask in zip(surfaces, sheets, strict=True)) or total
    for part, (surface, is_sheet) in enumerate(zip(surfaces, sheets, strict=True)):
        areas = surface.areas
        groups, sheet = [np.arange(len(areas), dtype=np.int32)], np.empty(0, np.int32)
        if not pins[part]:
            points = int(_LEAST_POINTS + _POINTS * areas[~is_sheet].sum() / solid)
            groups, sheet = divided(surface, is_sheet, points)
        for faces in (*groups, sheet):
            if area := float(areas[faces].sum()):
                most = _SHEET_POINTS if faces is sheet else _MOST_POINTS
                drawn = surface.drawn(
                    faces, int(np.clip(_POINTS * area / solid, _LEAST_POINTS, most))
                )
                chunks.append(Chunk(part, faces, *drawn, area, faces is sheet, (*pins[part],)))
    return chunks
