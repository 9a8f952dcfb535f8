"""Whether the floor, or the plane that the objects stand on, is level under the domain's `up`."""

from typing import NamedTuple

import numpy as np

from objecttwin.base.names import fold
from objecttwin.captures.capture import evenly_spaced
from objecttwin.captures.ground import fit_up
from objecttwin.check.scene import Scene
from objecttwin.formats.fields import AXES
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.sampling import sample_surface
from objecttwin.geometry.transforms import invert, unit
from objecttwin.protocol.freeze import camera_for

_MOST_TILT_DEG = 15
_ONE_PLANE_DEG = 10
_PLANE_FRAMES = 3
_PLANE_OBJECTS = 12
_POINTS = 500
_SAME_AXIS_COSINE = np.cos(np.radians(5))


class Tilt(NamedTuple):
    surface: str
    angle_deg: float
    up: str | tuple[float, ...]  # the study's value that would level it


def find_tilt(scene: Scene) -> Tilt | None:
    """Measures the floor's tilt. Gives None if it is level, or if the scene shows none."""
    if scene.domain.up is None:  # it was fitted to that very plane
        return None
    surface, normal = "floor", _floor_normal(scene)
    if normal is None:
        surface, normal = "plane that the objects stand on", _ground_normal(scene)
    if normal is None or (angle_deg := _angle_deg(normal, scene.up)) <= _MOST_TILT_DEG:
        return None
    return Tilt(surface, angle_deg, _axis_value(normal))


def _axis_value(direction: Floats) -> str | tuple[float, ...]:
    """Gives the name of the axis that the unit vector is near, or else its numbers."""
    for name, axis in AXES.items():
        if (direction * axis).sum() > _SAME_AXIS_COSINE:
            return name
    return tuple(round(float(value), 3) + 0.0 for value in direction)


def _angle_deg(a: Floats, b: Floats) -> float:
    return float(np.degrees(np.arccos(np.clip((a * b).sum(), -1, 1))))


def _floor_normal(scene: Scene) -> Floats | None:
    """Gives the normal of the instance labelled `floor`, toward the cameras."""
    floors = [
        one.mesh for one in scene.inventory if fold(one.label) == "floor" and one.mesh.has_area
    ]
    if not floors:
        return None
    samples = (sample_surface(mesh, _POINTS) for mesh in floors)
    points, normals, _ = max(samples, key=lambda sample: sample.area_each)
    normal = np.linalg.eigh(np.einsum("ni,nj->ij", normals, normals))[1][:, -1]
    eyes = np.array([invert(frame.camera_from_world)[:3, 3] for frame in scene.frames])
    return unit(
        normal if ((eyes.mean(axis=0) - points.mean(axis=0)) * normal).sum() > 0 else -normal
    )


def _ground_normal(scene: Scene) -> Floats | None:
    """Fits the ground's normal, if several frames agree: an object may be lifted, or lean."""
    instances = evenly_spaced(scene.instances, _PLANE_OBJECTS)
    points = [sample_surface(one.mesh, _POINTS).points for one in instances]
    normals = []
    for frame in evenly_spaced(scene.frames, _PLANE_FRAMES):
        cameras = (camera_for(one, frame, (0, 0)) for one in instances)
        objects = [
            (own, camera.camera_from_world)
            for own, camera in zip(points, cameras, strict=True)
            if camera
        ]
        if objects and (normal := fit_up(frame, objects)) is not None:
            normals.append(unit((frame.camera_from_world[:3, :3].T * normal).sum(axis=1)))
    if len(normals) < min(len(scene.frames), 2):
        return None
    alike = all(_angle_deg(normal, normals[0]) <= _ONE_PLANE_DEG for normal in normals)
    return unit(np.mean(normals, axis=0)) if alike else None
