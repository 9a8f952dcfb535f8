"""The usual mistakes: the study keys that undo each, and a quick imitation of their effect."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.text import read_text
from objecttwin.captures import FORMATS, reader_of
from objecttwin.captures.cameras import invert_poses, opencv_cameras
from objecttwin.captures.capture import PLAUSIBLE_DEPTH_M, evenly_spaced
from objecttwin.captures.ray_depth import ray_from_z, z_from_ray
from objecttwin.check.scene import ANY_UP, Keys, Recording, Scene
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import resize_intrinsics
from objecttwin.geometry.rotations import cube_symmetries
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.protocol.agreement import FRAMES, Samples, Shot, sample_instances, shot_of

DEPTH_ALONG = "depth along"
_SAMPLES = 96
_LENGTH_UNITS = {1: "metres", 100: "centimetres", 1000: "millimetres"}
# Metres, centimetres, KITTI, Matterport3D, TUM, Replica and BOP among them.
_DEPTH_UNITS = (1, 100, 256, 1000, 4000, 5000, 6553.5, 10_000)
_IMAGE_SIZES = (
    *((640, 480), (320, 240), (256, 192), (512, 424), (640, 576), (848, 480), (1024, 768)),
    *((1200, 680), (1280, 720), (1280, 960), (1296, 968), (1920, 1080), (1920, 1440)),
)
_COMMON_TURNS = {
    "the mesh is y-up and the cameras' world z-up": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "the mesh is z-up and the cameras' world y-up": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "the mesh has its y and z negated": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
}


class Trial(NamedTuple):
    """A little of a scene, on which hundreds of guesses can be tried."""

    samples: Samples
    shots: list[Shot]


class Mistake(NamedTuple):
    kind: str  # two of one kind exclude each other
    name: str
    keys: Keys
    undo: Callable[[Trial], Trial]
    common: bool = True


class CameraSuspects:
    """The `mistakes` in a scene's cameras and depth, in the order of their undoing.

    The `trial` holds the shots of the frames at these `places`, as the study reads them.
    """

    def __init__(self, recording: Recording, places: list[int], trial: Trial) -> None:
        self._domain, self._frames = recording.domain, recording.all_frames
        self._has_own_unit = recording.has_own_unit  # no depth is then too near or too far
        # A mistake is suspected only if the format takes the key that undoes it.
        self._keys: Keys = dict(recording.domain)
        self._places, self.trial = places, trial
        self.mistakes = [
            *self._pose_mistakes(),
            *self._depth_units(),
            *self._intrinsics_sizes(),
            self._depth_along(),
        ]

    def _pose_mistakes(self) -> Iterator[Mistake]:
        typed, frames = self._keys, self._frames
        if "pose_offset" in typed and len(frames) > 2 and typed.get("pair_by") != "time":
            # An export of every hundredth frame is off by a hundred.
            ids = [frame.id for frame in frames]
            step = 1 if typed.get("pair_by") == "order" else int(np.diff(ids).min())
            for shift, which in ((1, "next"), (-1, "previous")):
                keys = {"pose_offset": (typed["pose_offset"] or 0) + shift * step}
                name = f"frames are paired off by one, and each belongs with the {which} pose"
                yield Mistake("offset", name, keys, partial(self._shifted, shift))
        conventions = product(("world_from_camera", "camera_from_world"), ("opencv", "opengl"))
        for direction, axes in conventions if {"pose_direction", "camera_axes"} <= {*typed} else ():
            tried = {"pose_direction": direction, "camera_axes": axes}
            changed = {key: value for key, value in tried.items() if value != typed[key]}
            names = {
                "pose_direction": "the poses are inverted",
                "camera_axes": f"the cameras have Open{axes[4:].upper()} axes",
            }
            if changed:
                name = " and ".join(names[key] for key in changed)
                yield Mistake("poses", name, changed, _on_poses(partial(_reread, typed, tried)))
        if isinstance(typed.get("pose_units_per_m"), int | float):
            for units, word in _LENGTH_UNITS.items():
                if (ratio := typed["pose_units_per_m"] / units) != 1:
                    name, undo = f"the poses are in {word}", _on_poses(partial(_farther, ratio))
                    yield Mistake("pose unit", name, {"pose_units_per_m": units}, undo)

    def _shifted(self, shift: int, trial: Trial) -> Trial:
        shots = [
            shot._replace(camera_from_world=np.broadcast_to(pose, shot.camera_from_world.shape))
            for shot, at in zip(trial.shots, self._places, strict=True)
            for pose in [self._frames[at + shift].camera_from_world]
        ]
        return trial._replace(shots=shots)

    def _depth_units(self) -> Iterator[Mistake]:
        depths = [shot.depth for shot in self.trial.shots]
        stored = np.concatenate([depth.values[::7, ::7].ravel() for depth in depths])
        if not ("depth_units_per_m" in self._keys and stored.any()) or self._has_own_unit:
            return
        typical, (nearest_m, farthest_m) = float(np.median(stored[stored > 0])), PLAUSIBLE_DEPTH_M
        for units in _DEPTH_UNITS:
            if units != depths[0].units_per_m and nearest_m < typical / units < farthest_m:
                name = f"the depth unit is {units:g} to a metre, not {depths[0].units_per_m:g}"
                undo = _on_shots(partial(_in_depth_units, units))
                yield Mistake("depth unit", name, {"depth_units_per_m": units}, undo)

    def _intrinsics_sizes(self) -> Iterator[Mistake]:
        if "intrinsics_size" not in self._keys:
            return
        first = self.trial.shots[0]
        height, width = shape = first.depth.values.shape
        declared = self._keys["intrinsics_size"] or (width, height)
        centre = resize_intrinsics(first.intrinsics, shape, declared[::-1])[:2, 2] + 0.5
        sizes = [(width, height), self._frames[0].read_color().shape[1::-1], *_IMAGE_SIZES]
        sizes += [(round(width * k), round(height * k)) for k in (0.25, 0.5, 2, 4)]
        # A principal point is near the middle of the image that it is for.
        fitting = [size for size in sizes if np.abs(2 * centre - size).max() < 0.1 * max(size)]
        for size in dict.fromkeys(fitting or [tuple(np.rint(2 * centre).astype(int).tolist())]):
            if size != declared and min(size) > 0:
                name = f"the intrinsics are for a {size[0]} x {size[1]} image"
                undo = _on_shots(partial(_for_size, declared, size))
                yield Mistake("intrinsics", name, {"intrinsics_size": size}, undo)

    def _depth_along(self) -> Mistake:
        if self._domain.depth_along == "z":
            name, along, convert = "the depth is the distance along each ray", "ray", z_from_ray
        else:
            name, along, convert = "the depth is camera z", "z", ray_from_z
        undo = _on_shots(lambda shot: shot._replace(depth=convert(shot.depth, shot.intrinsics)))
        return Mistake(DEPTH_ALONG, name, {"depth_along": along}, undo)


class Suspects(CameraSuspects):
    """Those mistakes and the ones in a scene's scans, with a trial that holds its instances."""

    def __init__(self, scene: Scene) -> None:
        self._scene, frames = scene, scene.all_frames
        self._reader = reader_of(scene.domain, scene.name)
        # Inner frames, where there are any, so that each has a neighbour on both sides.
        places = evenly_spaced(range(1, len(frames) - 1), FRAMES) or [*range(len(frames))]
        shots = [shot_of(frames[at], scene.instances) for at in places]
        super().__init__(scene, places, Trial(sample_instances(scene.instances, _SAMPLES), shots))
        self.mistakes += [*self._mesh_units(), *self._other_world(), *self._mesh_transforms()]

    def _mesh_units(self) -> Iterator[Mistake]:
        if not self._scene.depth_fault:  # no scan agrees at a tenth of its size, or at ten times it
            return
        world_from_mesh = self._declared_transform()[1]
        for units, word in _LENGTH_UNITS.items():
            if (ratio := self._reader.mesh_units_per_m / units) == 1:
                continue
            name, keys = f"the mesh is in {word}", {"mesh_units_per_m": units}
            if FORMATS[self._domain.format].poses_each_model:
                samples = sample_instances(self._scene.under(keys | ANY_UP).instances, _SAMPLES)
                yield Mistake("mesh unit", name, keys, partial(Trial._replace, samples=samples))
            else:
                change = compose(
                    world_from_mesh, affine(np.eye(3) * ratio), invert(world_from_mesh)
                )
                yield Mistake("mesh unit", name, keys, partial(_moved, change))

    def _other_world(self) -> Iterator[Mistake]:
        """Suspects the scan of lying on the other side of nerfstudio's `applied_transform`."""
        if "world" not in self._keys:
            return
        keys = {"world": "original" if self._keys["world"] == "saved" else "saved"}
        with suppress(InputError):
            other = reader_of(self._scene.scaled_domain.model_copy(update=keys), self._scene.name)
            change = compose(
                invert(self._frames[0].camera_from_world),
                other.stream.frames[0].camera_from_world,
                affine(np.eye(3) * self._reader.mesh_units_per_m / other.mesh_units_per_m),
            )
            name = f"the scan is in the {keys['world']} world"
            yield Mistake("mesh transform", name, keys, partial(_moved, change))

    def _mesh_transforms(self) -> Iterator[Mistake]:
        if FORMATS[self._domain.format].poses_each_model:
            return
        spelled, declared = self._declared_transform()
        common = {name: affine(turn) for name, turn in _COMMON_TURNS.items()}
        common["the mesh needs no transform"] = np.eye(4)
        if (alignment := self._axis_alignment()) is not None:
            common["the mesh has ScanNet's axisAlignment applied"] = invert(alignment)
            common["the poses have ScanNet's axisAlignment applied, and the mesh not"] = alignment
        rare = [("the mesh has its axes swapped or negated", affine(m)) for m in cube_symmetries()]
        tried, undeclare = {_numbers(declared)}, invert(declared)
        for name, matrix in [*common.items(), *rare]:
            if (numbers := _numbers(matrix)) not in tried:
                tried.add(numbers)
                keys = {"world_from_mesh": {**self._domain.world_from_mesh, spelled: numbers}}
                undo = partial(_moved, compose(matrix, undeclare))
                yield Mistake("mesh transform", name, keys, undo, name in common)

    def _declared_transform(self) -> tuple[str, Floats]:
        """Gives the scene as `world_from_mesh` spells it, and its matrix there."""
        for spelled, numbers in self._domain.world_from_mesh.items():
            if self._reader.scene_key(spelled) == self._reader.scene_key(self._scene.name):
                return spelled, np.reshape(numbers, (4, 4))
        return self._scene.name, np.eye(4)

    def _axis_alignment(self) -> Floats | None:
        path = self._reader.folder / f"{self._scene.name}.txt"
        with suppress(InputError, ValueError):
            if found := re.search(r"axisAlignment\s*=(.*)", read_text(path)):
                return np.array(found[1].split(), float).reshape(4, 4)
        return None


def _numbers(matrix: Floats) -> tuple[float, ...]:
    return tuple((matrix.round(9) + 0.0).ravel().tolist())


def _on_shots(change: Callable[[Shot], Shot]) -> Callable[[Trial], Trial]:
    return lambda trial: trial._replace(shots=[*map(change, trial.shots)])


def _on_poses(change: Callable[[Floats], Floats]) -> Callable[[Trial], Trial]:
    return _on_shots(lambda shot: shot._replace(camera_from_world=change(shot.camera_from_world)))


def _reread(declared: Keys, tried: Keys, cameras: Floats) -> Floats:
    """Gives the cameras that the same stored poses give under another convention."""
    stored = opencv_cameras(cameras, "camera_from_world", declared["camera_axes"])
    if declared["pose_direction"] == "world_from_camera":
        stored = invert_poses(stored)
    return opencv_cameras(stored, tried["pose_direction"], tried["camera_axes"])


def _farther(ratio: float, cameras: Floats) -> Floats:
    moved = cameras.copy()
    moved[:, :3, 3] *= ratio
    return moved


def _in_depth_units(units_per_m: float, shot: Shot) -> Shot:
    return shot._replace(depth=replace(shot.depth, units_per_m=units_per_m))


def _for_size(declared: tuple[int, ...], size: tuple[int, ...], shot: Shot) -> Shot:
    shape = shot.depth.values.shape
    stored = resize_intrinsics(shot.intrinsics, shape, declared[::-1])
    return shot._replace(intrinsics=resize_intrinsics(stored, size[::-1], shape))


def _moved(similarity: Floats, trial: Trial) -> Trial:
    linear = similarity[:3, :3]
    points, normals = (np.einsum("ij,nkj->nki", linear, part) for part in trial.samples)
    scale = np.sqrt((linear[0] ** 2).sum())  # a normal is as long as an area
    return trial._replace(samples=Samples(points + similarity[:3, 3], normals * scale))
