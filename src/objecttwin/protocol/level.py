"""Whether a scene is level under its `up`. `check` and freezing both ask here."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.names import fold
from objecttwin.captures import FORMATS
from objecttwin.captures.capture import Capture, Frame, Instance, Scan, evenly_spaced
from objecttwin.captures.deriving.ground import QUICK, fit_up
from objecttwin.captures.deriving.vertical import ONE_PLANE_DEG, likely_floor
from objecttwin.captures.domains import Domain
from objecttwin.formats.fields import axis_text, parse_axis
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import invert, unit
from objecttwin.meshes.plumb import angle_deg, fit_plumb
from objecttwin.protocol.freeze import camera_for
from objecttwin.protocol.stored import StoredInstances

REDRAW = "Boxes that were drawn under this `up` must be drawn again."
_MOST_TILT_DEG = 3
# Under `_MOST_TILT_DEG`, so that the line that is advised ends the warning.
_SNAP_DEG = 2
_FLOOR_POINTS = 2000
_GROUND_FRAMES, _GROUND_OBJECTS, _OBJECT_POINTS = 4, 8, 300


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
        is_given = has_boxes(domain) and isinstance(domain.up, tuple)
        if is_given and (tilt := tilt_of_depth(frames, np.array(domain.up))):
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
    normal = likely_floor(frames, up)
    return None if normal is None else _tilt("floor", normal, up)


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
    alike = angle_deg(normals[:, None], normals) <= ONE_PLANE_DEG
    agreeing = normals[alike[alike.sum(axis=1).argmax()]]
    if len(agreeing) < min(tried, 2) or len(agreeing) <= len(normals) / 2:
        return None
    return _tilt("plane that the objects stand on", unit(agreeing.mean(axis=0)), up)
