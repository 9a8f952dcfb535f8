"""Following BOP's annotated objects from image to image. A list position is no identity."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import compose, invert

# By frame id, then by model: the (copies, 4, 4) `camera_from_model`, in metres.
Sightings = Mapping[int, Mapping[int, Floats]]


@dataclass(eq=False)
class Track:
    """One physical object."""

    id: str
    model: int
    camera_from_model: dict[int, Floats] = field(default_factory=dict)
    lost_at: int | None = None  # a frame in which it could not be told from another copy


def _most_copies(sightings: Sightings) -> dict[int, tuple[int, int]]:
    """Gives, for each model, the most copies that a frame shows, and the first such frame."""
    most: dict[int, tuple[int, int]] = {}
    for frame, models in sightings.items():
        for model, poses in models.items():
            if len(poses) > most.get(model, (0, 0))[0]:
                most[model] = len(poses), frame
    return dict(sorted(most.items()))


def cameras_from_objects(sightings: Sightings) -> dict[int, Floats]:
    """Infers `camera_from_world` where none is stored. The world is the first camera's frame.

    A later camera is placed by an object seen before, and stays put where there is none.
    """
    single = {model for model, (copies, _) in _most_copies(sightings).items() if copies == 1}
    model_from_world: dict[int, Floats] = {}
    cameras, camera = {}, np.eye(4)
    for frame, models in sightings.items():
        known = next((model for model in model_from_world if model in models), None)
        if known is not None:
            camera = compose(models[known][0], model_from_world[known])
        for model in sorted(single.intersection(models).difference(model_from_world)):
            model_from_world[model] = compose(invert(models[model][0]), camera)
        cameras[frame] = camera
    return cameras


def track_objects(sightings: Sightings, world_from_camera: Mapping[int, Floats]) -> list[Track]:
    """Follows each object. A scene holds as many copies of a model as its fullest frame shows."""
    tracks = []
    for model, (copies, fullest) in _most_copies(sightings).items():
        seen = {frame: models[model] for frame, models in sightings.items() if model in models}
        name = f"obj_{model:06d}"
        if copies == 1:
            tracks.append(Track(name, model, {frame: poses[0] for frame, poses in seen.items()}))
            continue
        # Copies are numbered from left to right, so that the order of the list changes nothing.
        first = sorted(seen[fullest], key=lambda pose: (*pose[:3, 3], *pose.ravel()))
        group = [
            Track(f"{name}_{number}" if number > 1 else name, model, {fullest: pose})
            for number, pose in enumerate(first, 1)
        ]
        start_m = _positions_m(world_from_camera[fullest], np.array(first))
        for frames in ([f for f in seen if f > fullest], [f for f in seen if f < fullest][::-1]):
            _follow(group, start_m.copy(), ((f, seen[f], world_from_camera[f]) for f in frames))
        tracks += group
    return tracks


def _positions_m(world_from_camera: Floats, camera_from_model: Floats) -> Floats:
    return np.einsum("ij,nj->ni", world_from_camera[:3], camera_from_model[:, :, 3])


def _distances(a: Floats, b: Floats) -> Floats:
    return np.sqrt(((a[:, None] - b) ** 2).sum(axis=2))


def _follow(
    group: list[Track], last_m: Floats, steps: Iterable[tuple[int, Floats, Floats]]
) -> None:
    for frame, poses, world_from_camera in steps:
        now_m = _positions_m(world_from_camera, poses)
        # Within a third of the way to the nearest other copy, no sighting is near two of them.
        reach_m = np.sort(_distances(last_m, last_m), axis=1)[:, 1:2] / 3
        near = _distances(last_m, now_m) < reach_m
        pairs = {copy: int(row.argmax()) for copy, row in enumerate(near) if row.sum() == 1}
        free = [copy for copy in range(len(group)) if copy not in pairs]
        unclaimed = [sighting for sighting in range(len(poses)) if sighting not in pairs.values()]
        if unclaimed and len(free) == 1:
            pairs[free[0]] = unclaimed[0]
        elif unclaimed:
            for copy in free:
                if group[copy].lost_at is None:
                    group[copy].lost_at = frame
        for copy, sighting in pairs.items():
            last_m[copy] = now_m[sighting]
            if group[copy].lost_at is None:
                group[copy].camera_from_model[frame] = poses[sighting]
