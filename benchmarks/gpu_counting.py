"""`gpu_counting.py SCENE.npz BACKEND THREADS ROUNDS` times scoring, and prints JSON.

It imports only what release 0.1.0 has too, so that one script times that and today's code.
"""

import json
import sys

import numpy as np
from timing import best_seconds

import objecttwin
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.render import open_renderer
from objecttwin.render.interface import Target

TOLERANCES_M = 0.05, 0.05

if __name__ == "__main__":
    file, backend, threads, rounds = sys.argv[1:]
    scene = dict(np.load(file))
    mesh, placements = Mesh(scene["vertices"], scene["faces"]), scene["world_from_mesh"]

    def new_targets() -> list[Target]:
        views = zip(scene["camera_from_world"], scene["depth_m"], scene["support"], strict=True)
        return [
            Target(Camera(scene["intrinsics"], pose, *depth_m.shape), depth_m, support)
            for pose, depth_m, support in views
        ]

    def with_set_up() -> None:
        open_renderer(mesh, backend, int(threads)).count(new_targets(), placements, *TOLERANCES_M)

    renderer, targets = open_renderer(mesh, backend, int(threads)), new_targets()
    counts = renderer.count(targets, placements, *TOLERANCES_M)
    runs = {
        "open": lambda: renderer.count(targets, placements, *TOLERANCES_M),
        "set_up": with_set_up,
    }
    views = len(placements) * len(targets)
    speeds = {name: views / taken for name, taken in best_seconds(runs, int(rounds)).items()}
    told = {"code": objecttwin.__file__, "counts": [field.tolist() for field in counts]}
    print(json.dumps(speeds | told))
