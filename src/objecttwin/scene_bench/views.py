"""The ground-truth camera: the scene file's own, else the one in `metadata.json`."""

import math
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose, unit
from objecttwin.scene_bench.blender import GLTF_FROM_BLENDER
from objecttwin.scene_bench.dataset import METADATA, file_named, is_blend
from objecttwin.scene_bench.scene import Scene, View
from objecttwin.scene_bench.settings import read_json_object

_FORM = '"camera": {"position": [x, y, z], "look_at": [x, y, z], "yfov_deg": 40}'


def true_view(truth: Scene, time_s: float) -> View:
    view, source = truth.view_at(time_s), truth.path
    with np.errstate(all="ignore"):
        if view is None:
            source = file_named(truth.path.parent, METADATA) or truth.path.with_name(METADATA)
            view = _described(source, truth.path)
        pose = rigid(view.world_from_camera)
    if not (np.isfinite(pose).all() and 0 < view.yfov_rad < math.pi and 0.1 <= view.aspect <= 10):
        raise InputError(
            f"{source}: the camera needs a direction that is not its up, a field of view between "
            "0 and 180 degrees, and an aspect between 0.1 and 10."
        )
    return view._replace(world_from_camera=pose)


def rigid(world_from_camera: Floats) -> Floats:
    """Without any scale that the camera's parents gave it."""
    back = unit(world_from_camera[:3, 2])
    right = unit(np.cross(world_from_camera[:3, 1], back))
    return affine(np.transpose([right, np.cross(back, right), back]), world_from_camera[:3, 3])


def _described(path: Path, scene_file: Path) -> View:
    """It is given in the scene file's own axes."""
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
