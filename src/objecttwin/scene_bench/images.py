"""Renders of a scene from the ground-truth camera, and the two metrics that compare them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from objecttwin.base.errors import InputError
from objecttwin.geometry.arrays import Floats, Floats32, Pixels
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.transforms import affine, compose, invert, unit
from objecttwin.render.shading import ShadedRenderer, on_background
from objecttwin.scene_bench.blender import GLTF_FROM_BLENDER, Blender
from objecttwin.scene_bench.dataset import METADATA, is_blend, path_in
from objecttwin.scene_bench.scene import Scene, View
from objecttwin.scene_bench.settings import DECIMALS, Settings, read_json_object

# What is drawn, in shares of the truth's size from the camera.
_NEAR, _FAR = 1e-3, 1e3
_FORM = '"camera": {"position": [x, y, z], "look_at": [x, y, z], "yfov_deg": 40}'


@dataclass(frozen=True)
class Studio:
    """Renders any scene as the truth's camera sees it at these times."""

    truth: Scene
    times_s: Sequence[float]
    settings: Settings
    blender: Blender | None
    on_gpu: bool

    def render(self, scene: Scene, truth_from_scene: Floats) -> list[Pixels]:
        views = [true_view(self.truth, time_s) for time_s in self.times_s]
        longer, aspect = self.settings.resolution, views[0].aspect
        shape = round(longer / max(aspect, 1)), round(longer * min(aspect, 1))
        draw = self._builtin if self.settings.renderer == "builtin" else self._in_blender
        pictures = draw(scene, truth_from_scene, views, shape)
        return [on_background(rgba, self.settings.background) for rgba in pictures]

    def _builtin(
        self, scene: Scene, truth_from_scene: Floats, views: list[View], shape: tuple[int, int]
    ) -> list[Pixels]:
        height, width = shape
        # To OpenCV's axes, and to units in which the renderer's near plane is ours.
        turned = affine(np.diag([1, -1, -1]) * NEAR_PLANE_M / (_NEAR * self.truth.size))
        supersample = min(math.isqrt(self.settings.render_samples), 2)
        pictures = []
        for number, view in enumerate(views):
            if number == scene.moment(number):
                renderer = ShadedRenderer(scene.painted(number))
            focal = height / 2 / math.tan(view.yfov_rad / 2)
            cx, cy = width * (0.5 - view.shift[0]) - 0.5, height * (0.5 + view.shift[1]) - 0.5
            intrinsics = np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
            camera = Camera(intrinsics, compose(turned, invert(view.world_from_camera)), *shape)
            pictures.append(renderer.render(camera, truth_from_scene, supersample).rgba)
        return pictures

    def _in_blender(
        self, scene: Scene, truth_from_scene: Floats, views: list[View], shape: tuple[int, int]
    ) -> list[Pixels]:
        """Renders by moving camera and light to the scene, whose rigs and physics so stay put."""
        assert self.blender
        own_from_truth = invert(compose(truth_from_scene, GLTF_FROM_BLENDER))
        size = self.truth.size * math.hypot(*own_from_truth[0, :3])
        shots = [
            {
                "time_s": time_s if len(scene.times_s) > 1 else scene.times_s[0],
                "world_from_camera": _rigid(
                    compose(own_from_truth, view.world_from_camera)
                ).tolist(),
                "yfov_rad": view.yfov_rad,
                "shift": view.shift,
                "clip": (_NEAR * size, _FAR * size),
            }
            for time_s, view in zip(self.times_s, views, strict=True)
        ]
        with self.blender.asked(
            scene.path,
            shots=shots,
            height=shape[0],
            width=shape[1],
            renderer=self.settings.renderer,
            samples=self.settings.render_samples,
            on_gpu=self.on_gpu,
        ) as (_, folder):
            return [np.asarray(Image.open(folder / f"{n}.png")) for n in range(len(shots))]


def photometric_loss(true: Sequence[Pixels], predicted: Sequence[Pixels]) -> float:
    pairs = zip(true, predicted, strict=True)
    total = sum(int(((a.astype(np.int64) - b) ** 2).sum()) for a, b in pairs)
    return round(100 * total / (255**2 * sum(one.size for one in true)), DECIMALS)


def n_clip(true: Floats32, predicted: Floats32) -> float:
    """Compares (n, d) unit vectors. Half the squared distance is 1 - cosine, or exactly 0."""
    squares = ((true.astype(np.float64) - predicted) ** 2).sum(axis=1)
    return round(float(10 * squares.mean() / 2), DECIMALS)


def true_view(truth: Scene, time_s: float) -> View:
    """Finds the ground-truth camera: the scene file's own, else the one in `metadata.json`."""
    view, source = truth.view_at(time_s), truth.path
    with np.errstate(all="ignore"):
        if view is None:
            source = path_in(truth.path.parent, METADATA)
            view = _described(source, truth.path)
        pose = _rigid(view.world_from_camera)
    if not (np.isfinite(pose).all() and 0 < view.yfov_rad < math.pi and 0.1 <= view.aspect <= 10):
        raise InputError(
            f"{source}: the camera needs a direction that is not its up, a field of view between "
            "0 and 180 degrees, and an aspect between 0.1 and 10."
        )
    return view._replace(world_from_camera=pose)


def _rigid(world_from_camera: Floats) -> Floats:
    """Removes any scale that the camera's parents gave it."""
    back = unit(world_from_camera[:3, 2])
    right = unit(np.cross(world_from_camera[:3, 1], back))
    return affine(np.transpose([right, np.cross(back, right), back]), world_from_camera[:3, 3])


def _described(path: Path, scene_file: Path) -> View:
    """Reads the camera in `metadata.json`, which is given in the scene file's own axes."""
    camera = read_json_object(path).get("camera") if path.exists() else None
    if camera is None:
        raise InputError(
            f"{scene_file}: has no camera, and nor has {METADATA}. Add one to the scene, or "
            f"{_FORM} to that file, or use --metrics geometry."
        )
    is_z_up = is_blend(scene_file)
    try:
        if "matrix_world" in camera:
            pose = np.array(camera["matrix_world"], float).reshape(4, 4)
            if (pose[3] != (0, 0, 0, 1)).any():
                raise ValueError("matrix_world is not listed by rows")
        else:
            given = {"up": (0, 0, 1) if is_z_up else (0, 1, 0), **camera}
            at, target, up = np.array([given[key] for key in ("position", "look_at", "up")], float)
            pose = affine(np.transpose([np.zeros(3), up, at - target]), at)
        lens = math.radians(float(camera["yfov_deg"])), float(camera.get("aspect", 1))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its camera cannot be read ({error}). Write {_FORM}.") from error
    return View(compose(GLTF_FROM_BLENDER, pose) if is_z_up else pose, *lens)
