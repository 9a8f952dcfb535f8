"""Finding a scene's room: its floor, its walls, the rest, and what holds each instance."""

from collections.abc import Iterable, Sequence

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.footprint import outline
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.pieces import label_pieces
from objecttwin.geometry.transforms import invert, transform_points, upright_from
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.room.depth import Views
from objecttwin.protocol.room.holding import Ledge, Surroundings
from objecttwin.protocol.room.model import Panel, Room
from objecttwin.protocol.room.panels import UP, find_floor, find_walls, is_over, plane_of
from objecttwin.protocol.room.points import NO_MESH, cloud_of, inside_m, is_near, points_of, without

_MOST_SCAN_POINTS, _MOST_ROOM_POINTS = 8000, 60_000
# In tolerances squared. A smaller piece of the rest is noise.
_LEAST_PIECE = 6
# Of a piece that lies on an instance, this share is over that instance's footprint.
_CARRIED_SHARE = 0.9


def find_room(instances: Sequence[FrozenInstance], surface: Mesh | None = None) -> Room:
    """Finds the room of a scene's included instances, in the depth of their frozen views.

    `surface` is the capture's own mesh of the room or of parts of it, with or without the
    instances. The depth then adds only what that lacks. The floor is as the capture has it, so
    its normal may be a few degrees from `up`.
    """
    if not instances:
        return Room(UP, None, [], NO_MESH, {}, {})
    up, tolerance_m = instances[0].anchor.up, instances[0].tolerance_m
    upright_from_world = upright_from(up)
    views = Views.of(instances, upright_from_world)
    scans = {one.id: one.scan.transformed(upright_from_world) for one in instances}
    clouds = {
        name: cloud_of(scan, tolerance_m / 3, _MOST_SCAN_POINTS) for name, scan in scans.items()
    }
    scans_m = [cloud.points_m for cloud in clouds.values()]
    marks_m = [*scans_m, *(scan.vertices for scan in scans.values())]
    given = (surface or NO_MESH).transformed(upright_from_world)
    given = without(given, is_near(given.vertices, marks_m, tolerance_m / 2), 3)
    known_m = points_of(given, tolerance_m / 2, 2 * _MOST_ROOM_POINTS).points_m
    sensed = views.surface()
    is_known = is_near(sensed.vertices, [*marks_m, known_m], tolerance_m)
    whole = join([given, without(sensed, is_known, 1)])

    cloud = cloud_of(whole, tolerance_m / 2, _MOST_ROOM_POINTS)
    seen = cloud.where(views.sightings(cloud.points_m)[0] > 0)
    floor = find_floor(cloud, seen, scans_m, tolerance_m)
    eyes_m = np.array([camera.position_m for camera in views.cameras])
    walls = find_walls(cloud, seen, scans_m, floor, eyes_m, tolerance_m)
    rest = _off_panels(whole, [*filter(None, [floor]), *walls], tolerance_m)
    rest = _without_crumbs(rest, tolerance_m)

    rest_cloud = cloud_of(rest, tolerance_m / 2, _MOST_ROOM_POINTS)
    surroundings = Surroundings(clouds, rest_cloud, floor, walls, views)
    holdings = {name: surroundings.holding(name) for name in scans}
    for name, (holder, ledge) in holdings.items():
        if holder.kind == "floor" or ledge:
            rest = _without_legs(rest, clouds[name].points_m, ledge, tolerance_m)
    held_m = [clouds[name].points_m for name, one in holdings.items() if one.holder.kind == "rest"]
    rest = _without_clutter(rest, scans_m, held_m, tolerance_m)
    for holder, ledge in holdings.values():
        if ledge and holder.instance is not None:
            scans[holder.instance] = _mended(scans[holder.instance], ledge, tolerance_m)
        elif ledge:
            rest = _mended(rest, ledge, tolerance_m)

    world_from_upright = invert(upright_from_world)

    def in_world(panel: Panel) -> Panel:
        return Panel(*(transform_points(world_from_upright, one) for one in panel))

    return Room(
        up,
        floor and in_world(floor),
        [in_world(wall) for wall in walls],
        rest.transformed(world_from_upright),
        {name: scan.transformed(world_from_upright) for name, scan in scans.items()},
        {name: holding.holder for name, holding in holdings.items()},
    )


def _off_panels(mesh: Mesh, panels: Iterable[Panel], tolerance_m: float) -> Mesh:
    """Drops the faces that lie on the panels, or behind them."""
    on = np.zeros(len(mesh.vertices), bool)
    for panel in panels:
        # A wall is seen from afar and head-on, so the noise in its depth stands out of it.
        noise_m = tolerance_m * (1 if panel.normal[2] > 0.5 else 2)
        is_close = plane_of(panel).heights_m(mesh.vertices) < noise_m
        on |= is_close & is_over(panel, mesh.vertices, 4 * tolerance_m)
    return without(mesh, on, 3)


def _without_crumbs(mesh: Mesh, tolerance_m: float) -> Mesh:
    if not len(mesh.faces):
        return mesh
    pieces = label_pieces(mesh)
    return mesh.select(
        np.bincount(pieces, face_areas(mesh))[pieces] > _LEAST_PIECE * tolerance_m**2
    )


def _without_legs(rest: Mesh, scan_m: Floats, ledge: Ledge | None, tolerance_m: float) -> Mesh:
    """Drops what lies between a standing scan and its holder: its own unlabelled parts."""
    is_under = rest.vertices[:, 2] < scan_m[:, 2].min() + tolerance_m
    if ledge:
        is_under &= ledge.plane.heights_m(rest.vertices) > tolerance_m / 2
    outside_m = -inside_m(outline(scan_m[:, :2]), rest.vertices[is_under, :2])
    is_under[is_under] = outside_m < tolerance_m
    return without(rest, is_under, 1)


def _without_clutter(
    rest: Mesh, scans_m: Iterable[Floats], held_m: Sequence[Floats], tolerance_m: float
) -> Mesh:
    """Drops the pieces that lie on an instance, unless they hold one of `held_m`.

    They would go where its asset goes. Left standing, they would push that aside, or pin it.
    """
    if not len(rest.faces):
        return rest
    pieces, points_m = label_pieces(rest), rest.vertices[rest.faces[:, 0]]
    # The rest was cut back from each scan by a tolerance, and by a face more.
    reach_m, sizes, is_carried = 3 * tolerance_m, np.bincount(pieces), np.zeros(len(pieces), bool)
    for scan_m in scans_m:
        on = points_m[:, 2] > scan_m[:, 2].min() + tolerance_m
        on[on] = inside_m(outline(scan_m[:, :2]), points_m[on, :2]) > -2 * tolerance_m
        on &= (np.bincount(pieces, on) > _CARRIED_SHARE * sizes)[pieces]
        is_carried[on] |= is_near(points_m[on], [scan_m], reach_m)
    clutter = np.setdiff1d(pieces[is_carried], pieces[is_near(points_m, held_m, reach_m)])
    return rest.select(~np.isin(pieces, clutter))


def _mended(mesh: Mesh, ledge: Ledge, tolerance_m: float) -> Mesh:
    """Lays the ledge over the hole under an instance, and presses the noise round it flat."""
    vertices_m = mesh.vertices.copy()
    heights_m = ledge.plane.heights_m(vertices_m)
    bumps = (heights_m > 0) & (heights_m < tolerance_m)
    bumps[bumps] = inside_m(ledge.corners_m, vertices_m[bumps, :2]) > -tolerance_m
    vertices_m[bumps] = ledge.plane.lifted(vertices_m[bumps, :2])
    fan = np.arange(1, len(ledge.corners_m) - 1)
    patch = Mesh(ledge.plane.lifted(ledge.corners_m), np.column_stack([0 * fan, fan, fan + 1]))
    return join([Mesh(vertices_m, mesh.faces), patch])
