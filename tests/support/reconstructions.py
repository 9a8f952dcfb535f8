"""The room as COLMAP, nerfstudio and Depth Anything export it: editing it, and knowing it again."""

import json
from functools import partial

import numpy as np
from support import layouts_room as room
from support import layouts_sfm as sfm
from support.layouts_files import put
from support.layouts_room import TRACKED

WRITERS = {
    "text": sfm.colmap_text,
    "dense": sfm.colmap_dense,
    "npz": sfm.depth_anything,
    "mini_npz": partial(sfm.depth_anything, kind="mini_npz"),
}


def edit(scene, top=(), each=(), drop=()):
    content = json.loads((scene / "transforms.json").read_text()) | dict(top)
    content["frames"] = [frame | dict(each) for frame in content["frames"]]
    for keys in (content, *content["frames"]):
        for key in drop:
            keys.pop(key, None)
    put(scene / "transforms.json", content)


def assert_is_the_room(capture, atol=2e-5):
    for frame, number in zip(capture.frames, TRACKED, strict=True):
        pose = frame.camera_from_world @ room.world_from_camera(number)
        np.testing.assert_allclose(pose, np.eye(4), atol=atol)
        np.testing.assert_allclose(frame.intrinsics, room.INTRINSICS, atol=1e-9)
    np.testing.assert_allclose(frame.read_depth().metres(), room.depth_m(number), atol=5.01e-4)
    color = frame.read_color()
    assert np.abs(color - room.color(number, color.shape[:2]).astype(int)).mean() < 2
    chair = next(one for one in capture.read_scan().instances if one.label == "chair")
    np.testing.assert_allclose(chair.mesh.vertices, room.surface("chair").vertices, atol=atol)
