"""What stands still: the floor, the walls, the rest, and the scans that no asset replaces."""

from collections.abc import Collection

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import affine, compose, transform_points, unit, upright_from
from objecttwin.meshes.appearance import Appearance, join_surfaces
from objecttwin.protocol.room.model import Panel, Room
from objecttwin.protocol.room.points import cloud_of, is_near
from objecttwin.twin.physics.model import Slab, Statics
from objecttwin.twin.physics.slabs import slabs_of

# In tolerances. The floor runs on past what was seen, to catch whatever falls.
_FLOOR_MARGIN, _FLOOR_THICKNESS, _WALL_THICKNESS = 40, 10, 2
_MOST_POINTS, _SCANNED_SHARE = 200_000, 0.2


def statics_of(
    room: Room, replaced: Collection[str], tolerance_m: float, scan: Appearance | None = None
) -> Statics:
    """`scan`, in the scene's frame, is shown in place of the room's own plain surfaces."""
    upright = upright_from(room.up)
    lows_m = [one.transformed(upright).vertices.min(axis=0) for one in room.scans.values()]
    origin_m = np.min(lows_m, axis=0)
    shift = affine(translation=-origin_m)
    own_from_world = compose(shift, upright)
    rest = room.rest.transformed(own_from_world)
    scans = {
        at: one.transformed(own_from_world) for at, one in room.scans.items() if at not in replaced
    }
    free = {name for name in replaced if not room.holders[name].is_hanging}

    def moved(panel: Panel) -> Panel:
        corners_m = transform_points(own_from_world, panel.corners_m)
        return Panel(corners_m, transform_points(upright, panel.normal))

    walls, floor = [moved(wall) for wall in room.walls], room.floor and moved(room.floor)
    slabs = [_behind(wall, _WALL_THICKNESS * tolerance_m, 0) for wall in walls]
    for mesh in (rest, *(scans[name] for name in room.solid_scans(replaced, free))):
        slabs += slabs_of(mesh, tolerance_m)
    sheets = [_sheet(panel) for panel in (floor, *walls) if panel]
    plain = Appearance(join([rest, *scans.values(), *sheets]))
    return Statics(
        origin_m,
        floor and _behind(floor, _FLOOR_THICKNESS * tolerance_m, _FLOOR_MARGIN * tolerance_m),
        slabs,
        _completed(scan.transformed(shift), rest, sheets, tolerance_m) if scan else plain,
    )


def _completed(scan: Appearance, rest: Mesh, sheets: list[Mesh], reach_m: float) -> Appearance:
    """Adds what only the depth showed, such as the table under a data set's object scans."""
    known_m = [scan.mesh.vertices, cloud_of(scan.mesh, reach_m / 2, _MOST_POINTS).points_m]
    is_new = ~is_near(rest.vertices, known_m, reach_m)
    more = [rest.select(np.asarray(is_new[rest.faces].all(axis=1)))]
    for sheet in sheets:
        if is_near(sample_surface(sheet, 200).points, known_m, reach_m).mean() < _SCANNED_SHARE:
            more.append(sheet)
    grey = np.full((sum(len(one.vertices) for one in more), 4), (0.5, 0.5, 0.5, 1), np.float32)
    return join_surfaces([scan, Appearance(join(more), grey)])


def _behind(panel: Panel, thickness_m: float, margin_m: float) -> Slab:
    corners_m, normal = panel
    along = unit(corners_m[1] - corners_m[0])
    axes = np.column_stack([along, np.cross(normal, along), normal])
    half_m: Floats = np.ptp(np.einsum("ni,ij->nj", corners_m, axes), axis=0) / 2 + margin_m
    half_m[2] = thickness_m / 2
    return Slab(corners_m.mean(axis=0) - normal * half_m[2], axes, half_m)


def _sheet(panel: Panel) -> Mesh:
    """Faces into the room, so that a viewer who stands outside sees through it."""
    sheet = Mesh(panel.corners_m, np.array([[0, 1, 2], [0, 2, 3]]))
    is_inward = (sheet.area_normals() * panel.normal).sum() > 0
    return sheet if is_inward else Mesh(sheet.vertices, sheet.faces[:, ::-1])
