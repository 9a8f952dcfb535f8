"""Renders of a scene from the ground-truth camera, and the two metrics that compare them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from objecttwin.geometry.arrays import Floats, Floats32, Pixels
from objecttwin.geometry.camera import NEAR_PLANE_M, Camera
from objecttwin.geometry.transforms import affine, compose, invert
from objecttwin.render.shading import ShadedRenderer, on_background
from objecttwin.scene_bench.blender import GLTF_FROM_BLENDER, Blender
from objecttwin.scene_bench.metrics import DECIMALS
from objecttwin.scene_bench.scene import Scene, View
from objecttwin.scene_bench.settings import Settings
from objecttwin.scene_bench.views import rigid, true_view

# What is drawn, in shares of the truth's size from the camera.
_NEAR, _FAR = 1e-3, 1e3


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
        """The camera and its light go to the scene, whose rigs and physics so stay as they are."""
        assert self.blender
        own_from_truth = invert(compose(truth_from_scene, GLTF_FROM_BLENDER))
        size = self.truth.size * math.hypot(*own_from_truth[0, :3])
        shots = [
            {
                "time_s": time_s if len(scene.times_s) > 1 else scene.times_s[0],
                "world_from_camera": rigid(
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
    """From (n, d) unit vectors. Half the squared distance is one minus the cosine, or exactly 0."""
    squares = ((true.astype(np.float64) - predicted) ** 2).sum(axis=1)
    return round(float(10 * squares.mean() / 2), DECIMALS)
