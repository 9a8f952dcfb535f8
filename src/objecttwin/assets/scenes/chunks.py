"""A scene as the search sees it: clouds of the *chunks* of its parts that stand apart."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from objecttwin.assets.scenes.background import Surface, find_sheets
from objecttwin.assets.scenes.clouds import draw, posed
from objecttwin.assets.scenes.splitting import SCENE_POINTS, groups_of
from objecttwin.geometry.arrays import Floats, Indices
from objecttwin.geometry.mesh import Mesh

_LEAST_POINTS, _MOST_POINTS = 512, 16_384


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


def chunks_of(surfaces: Sequence[Surface], pins: Sequence[Collection[int]]) -> list[Chunk]:
    """Gives the parts' chunks. A part that is pinned to instances is one."""
    total, chunks = sum(one.areas.sum() for one in surfaces), []
    sheets = find_sheets(surfaces)
    solid = sum(one.areas[~mask].sum() for one, mask in zip(surfaces, sheets, strict=True)) or total
    for part, (surface, is_sheet) in enumerate(zip(surfaces, sheets, strict=True)):
        mesh, areas, pieces = surface
        if pins[part]:
            groups = [(np.arange(len(areas), dtype=np.int32), False)]
        else:
            points = int(_LEAST_POINTS + SCENE_POINTS / 2 * areas[~is_sheet].sum() / solid)
            groups = [(faces, False) for faces in groups_of(surface, ~is_sheet, points)]
            groups.append((np.flatnonzero(is_sheet).astype(np.int32), True))
        for faces, is_a_sheet in groups:
            if area := float(areas[faces].sum()):
                count = np.clip(SCENE_POINTS / 2 * area / solid, _LEAST_POINTS, _MOST_POINTS)
                count = min(count, 4 * _LEAST_POINTS) if is_a_sheet else count
                cloud, at = draw(Mesh(mesh.vertices, mesh.faces[faces]), areas[faces], int(count))
                chunks.append(
                    Chunk(part, faces, cloud, pieces[faces[at]], area, is_a_sheet, (*pins[part],))
                )
    return chunks
