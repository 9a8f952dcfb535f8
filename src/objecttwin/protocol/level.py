"""Whether a scene is level under its `up`. `check` and freezing both ask here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import fold
from objecttwin.captures import FORMATS
from objecttwin.captures.capture import Capture, Frame, Instance, Scan, evenly_spaced
from objecttwin.captures.domains import Domain
from objecttwin.captures.ground import QUICK, fit_up
from objecttwin.formats.fields import parse_axis
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera, DepthImage, rays
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import invert, unit
from objecttwin.protocol.freeze import camera_for
from objecttwin.protocol.plumb import angle_deg, axis_text, fit_plumb
from objecttwin.protocol.stored import StoredInstances

REDRAW = "Boxes that were drawn under this `up` must be drawn again."
_MOST_TILT_DEG = 3
# Under `_MOST_TILT_DEG`, so that the line that is advised ends the warning.
_SNAP_DEG = 2
_ONE_PLANE_DEG = 3
_FLOOR_POINTS = 2000
_GROUND_FRAMES, _GROUND_OBJECTS, _OBJECT_POINTS = 4, 8, 300
_DEPTH_FRAMES, _DEPTH_COLUMNS = 12, 48
# A direction counts if this share of the depth faces it.
_LEAST_FACING, _FACING_DEG = 0.05, 12
# A direction's merit as the floor's is 1 if upright cameras point their tops along it, or this
# much if they lie on their sides. Its share of the depth, and being near the declared `up`, add.
_SIDEWAYS, _BY_AREA, _DECLARED = 0.7, 0.5, 0.3
_LEAST_MERIT = 0.7


class Tilt(NamedTuple):
    surface: str
    angle_deg: float
    up: str  # the study's value that would level it

    def __str__(self) -> str:
        return f"the {self.surface} is {self.angle_deg:.0f} degrees from level under this `up`."

    def with_fix(self, domain: Domain) -> str:
        if FORMATS[domain.format].is_frozen:
            return f"{self} Freeze it again from the raw capture, with `up: {self.up}`."
        redraw = f" {REDRAW}" if has_boxes(domain) else ""
        return f"{self} Set the domain's `up: {self.up}`.{redraw}"


class _Sighting(NamedTuple):
    """One depth image, and each object's (n, 3) points with the camera as that object meets it."""

    depth: DepthImage
    objects: list[tuple[Floats, Camera]]


def has_boxes(domain: Domain) -> bool:
    """Tells whether instances are cut along `up`, and so cannot be asked about it."""
    return bool(getattr(domain, "boxes", None))


def is_same_up(first: str, second: str) -> bool:
    """Tells whether a scene that is level under one of these values is so under the other."""
    a, b = (np.array(parse_axis(one)) for one in (first, second))
    return bool(angle_deg(a, b) < _MOST_TILT_DEG - _SNAP_DEG)


def read_scan(capture: Capture, frames: Sequence[Frame], domain: Domain) -> Scan:
    """Reads the scan. Boxes that cannot be cut from a tilted world are not blamed for it."""
    try:
        return capture.read_scan()
    except InputError as error:
        if has_boxes(domain) and domain.up and (tilt := tilt_of_depth(frames, np.array(domain.up))):
            raise InputError(f"no box was cut: {tilt.with_fix(domain)}") from error
        raise


def find_tilt(
    domain: Domain, frames: Sequence[Frame], inventory: Sequence[Instance], up: Floats
) -> Tilt | None:
    """Measures a capture's tilt. Gives None if it is level, or if the scene shows no ground."""
    if has_boxes(domain):
        return tilt_of_depth(frames, up)
    if (normal := _floor_normal(frames, inventory)) is not None:
        return _tilt("floor", normal, up)
    if domain.up is None:  # it was fitted to that very ground
        return None
    kept = evenly_spaced([one for one in inventory if not one.left_out], _GROUND_OBJECTS)
    points = [sample_surface(one.mesh, _OBJECT_POINTS).points for one in kept]
    sightings = []
    for frame in evenly_spaced(frames, _GROUND_FRAMES):
        depth = frame.read_depth()
        cameras = (camera_for(one, frame, depth.values.shape) for one in kept)
        objects = [(own, camera) for own, camera in zip(points, cameras, strict=True) if camera]
        sightings.append(_Sighting(depth, objects))
    return _tilt_of_ground(sightings, up)


def tilt_of_frozen(index: SceneIndex) -> Tilt | None:
    """Measures the tilt of a scene that came frozen, from some of its instances."""
    names = evenly_spaced([*index.instances], _GROUND_OBJECTS)
    instances = [*map(StoredInstances(index).read, names)]
    sightings: dict[int, _Sighting] = {}
    for instance in instances:
        points = sample_surface(instance.scan, _OBJECT_POINTS).points
        for view in instance.views:
            sighting = sightings.setdefault(view.frame, _Sighting(view.depth, []))
            sighting.objects.append((points, view.camera))
    fullest = sorted(sightings.values(), key=lambda one: -len(one.objects))[:_GROUND_FRAMES]
    return _tilt_of_ground(fullest, instances[0].anchor.up) if instances else None


def tilt_of_depth(frames: Sequence[Frame], up: Floats) -> Tilt | None:
    """Measures the tilt from the depth alone. How the cameras are held tells floor from wall."""
    frames = evenly_spaced(frames, _DEPTH_FRAMES)
    by_frame = [_depth_normals(frame) for frame in frames]
    normals = np.concatenate(by_frame)
    right, down, _ = np.mean([frame.camera_from_world[:3, :3] for frame in frames], axis=0)

    def merit(facing: Floats) -> float:
        held = max(-(down * facing).sum(), _SIDEWAYS * abs((right * facing).sum()))
        share = (angle_deg(normals, facing) < _FACING_DEG).mean()
        return float(held + _BY_AREA * share + _DECLARED * (angle_deg(facing, up) < 45))

    best = max(_common_directions(normals), key=merit, default=None)
    if best is None or merit(best) < _LEAST_MERIT:
        return None
    rounds_deg = (_FACING_DEG,) * 4
    normal = fit_plumb(normals, best, rounds_deg)
    # Under wrong poses each frame has a floor of its own.
    own = np.array([fit_plumb(one, normal, (30, 20, *rounds_deg)) for one in by_frame])
    is_one_floor = np.median(angle_deg(own, normal)) <= _ONE_PLANE_DEG
    return _tilt("floor", normal, up) if is_one_floor else None


def _tilt(surface: str, normal: Floats, up: Floats) -> Tilt | None:
    tilt_deg = round(float(angle_deg(normal, up)), 1)
    return (
        Tilt(surface, tilt_deg, axis_text(normal, _SNAP_DEG))
        if tilt_deg >= _MOST_TILT_DEG
        else None
    )


def _floor_normal(frames: Sequence[Frame], inventory: Sequence[Instance]) -> Floats | None:
    """Gives the normal of the largest instance labelled `floor`, toward the cameras."""
    floors = [one.mesh for one in inventory if fold(one.label) == "floor" and one.mesh.has_area]
    if not floors:
        return None
    samples = (sample_surface(mesh, _FLOOR_POINTS) for mesh in floors)
    points, normals, _ = max(samples, key=lambda sample: sample.area_each)
    normal = np.linalg.eigh(np.einsum("ni,nj->ij", normals, normals))[1][:, -1].round(9)
    eyes = np.array([invert(frame.camera_from_world)[:3, 3] for frame in frames])
    is_toward = ((eyes.mean(axis=0) - points.mean(axis=0)) * normal).sum() > 0
    return fit_plumb(normals, unit(normal if is_toward else -normal), (20, 20))


def _tilt_of_ground(sightings: Iterable[_Sighting], up: Floats) -> Tilt | None:
    """Fits the ground, where most frames agree on one: an object may be lifted, or lean."""
    found, tried = [], 0
    for depth, objects in (one for one in sightings if one.objects):
        tried, camera = tried + 1, objects[0][1]
        posed = [(points, own.camera_from_world) for points, own in objects]
        if (normal := fit_up(depth, camera.intrinsics, posed, QUICK)) is not None:
            found.append(unit((camera.camera_from_world[:3, :3].T * normal).sum(axis=1)))
    if not found:
        return None
    normals = np.array(found)
    alike = angle_deg(normals[:, None], normals) <= _ONE_PLANE_DEG
    agreeing = normals[alike[alike.sum(axis=1).argmax()]]
    if len(agreeing) < min(tried, 2) or len(agreeing) <= len(normals) / 2:
        return None
    return _tilt("plane that the objects stand on", unit(agreeing.mean(axis=0)), up)


def _depth_normals(frame: Frame) -> Floats:
    """Gives (n, 3) world normals, toward the camera, where a grid meets flat depth."""
    depth = frame.read_depth()
    step = max(max(depth.values.shape) // _DEPTH_COLUMNS, 1)
    depth_m = depth.metres(np.s_[::step, ::step]).astype(np.float64)
    v, u = np.indices(depth_m.shape).reshape(2, -1) * step
    points = rays(frame.intrinsics, u, v).reshape(*depth_m.shape, 3) * depth_m[..., None]
    middle = points[1:-1, 1:-1]
    left, right, above, below = (
        points[1:-1, :-2],
        points[1:-1, 2:],
        points[:-2, 1:-1],
        points[2:, 1:-1],
    )
    is_flat = np.min([one[..., 2] for one in (middle, left, right, above, below)], axis=0) > 0
    for a, b in ((left, right), (above, below)):
        is_flat[is_flat] = angle_deg(unit((middle - a)[is_flat]), unit((b - middle)[is_flat])) < 30
    normals = unit(np.cross((below - above)[is_flat], (right - left)[is_flat]))
    return unit(np.einsum("ji,nj->ni", frame.camera_from_world[:3, :3], normals))


def _common_directions(normals: Floats) -> list[Floats]:
    """Lists the directions that many of the normals share."""
    directions, least = [], max(_LEAST_FACING * len(normals), 20)
    while len(normals) >= least:
        seeds = normals[:: 1 + len(normals) // 100]
        near = np.einsum("ki,ni->kn", seeds, normals) > np.cos(np.radians(_FACING_DEG))
        if near.sum(axis=1).max() < least:
            break
        directions.append(unit(normals[near[near.sum(axis=1).argmax()]].mean(axis=0)))
        normals = normals[angle_deg(normals, directions[-1]) > 2 * _FACING_DEG]
    return directions
