"""The room of `layouts_room` as nerfstudio, COLMAP and Depth Anything 3 leave it.

COLMAP's files are written, and every lens is modelled, by pycolmap.
"""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import layouts_room as room
from support.layouts_files import ply, put, put_array, put_image
from support.layouts_room import LABELS, SHAPE, TRACKED

SCENE = "flat [2] é"
FLIP_AXES = np.diag([1, -1, -1, 1.0])
# What `ns-process-data` does to COLMAP's world.
APPLIED = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
UNITS_PER_M = 3.2  # of a model that has its own unit
LENS = (80, 80, 80, 60)  # the room's, with the first pixel's centre at 0.5


def put_objects(scene, stored_from_world=None):
    for label in LABELS:
        piece = room.surface(label)
        at = np.eye(4) if stored_from_world is None else stored_from_world
        put(
            scene / "objects" / f"{label}_1.ply",
            ply(room.moved(at, piece.vertices), piece.triangles),
        )
    return {"root": str(scene.parent), "objects": "objects/*.ply", "up": "z"}


def scaling(factor):
    return np.diag([factor, factor, factor, 1.0])


def stored_pose(frame, units_per_m=1):
    """`world_from_camera`, with its translation in another unit."""
    pose = room.world_from_camera(frame)
    pose[:3, 3] *= units_per_m
    return pose


@cache
def through_lens(frame, model, parameters, shape=SHAPE):
    """The depth in metres and the colour that one of COLMAP's cameras records."""
    pycolmap = pytest.importorskip("pycolmap")
    camera = pycolmap.Camera(model=model, params=parameters, width=shape[1], height=shape[0])
    v, u = np.indices(shape).reshape(2, -1) + 0.5
    rays = np.column_stack([camera.cam_from_img(np.stack([u, v], axis=1)), np.ones(len(u))])
    depth_m, ids = room.cast_rays(room.world_from_camera(frame), rays.reshape(*shape, 3))
    return depth_m, room.PALETTE[ids]


def put_transforms(scene, top, entry, units_per_m=1):
    """`entry` writes a frame's files, and gives its keys. The frames are listed out of order."""
    frames = [
        {"transform_matrix": APPLIED @ stored_pose(frame, units_per_m) @ FLIP_AXES} | entry(frame)
        for frame in TRACKED[::-1]
    ]
    put(scene / "transforms.json", top | {"applied_transform": APPLIED[:3], "frames": frames})


def nerfstudio(folder):
    """Scaled and turned, with intrinsics at both levels, small depth, and Windows' paths."""
    scene = folder / "captures" / SCENE

    def entry(frame):
        put_image(scene / f"images/frame_{frame + 1:05d}.png", room.color(frame, (240, 320)))
        put_image(scene / f"depth/{7 * frame}.png", room.stored_depth(frame))
        paths = {"file_path": f".\\images\\frame_{frame + 1:05d}"}
        paths["depth_file_path"] = f"./depth/{7 * frame}.png"
        return paths | {"fl_x": 999, "fl_y": 160, "cx": 160, "cy": 120, "k2": 0.3}

    top = {"camera_model": "OPENCV", "fl_x": 160, "w": 320, "h": 240.0, "k1": 0}
    put_transforms(scene, top | {"applied_scale": 0.25}, entry, 0.25)
    return {"format": "nerfstudio"} | put_objects(scene)


def put_model(folder, names, cameras, poses, *, text=False, points=3):
    """Writes `camera_from_world` poses. `cameras` holds each image's (model, parameters, shape)."""
    pycolmap = pytest.importorskip("pycolmap")
    model = pycolmap.Reconstruction()
    ids = {camera: 3 * at + 2 for at, camera in enumerate(dict.fromkeys(cameras))}
    for (kind, parameters, (height, width)), number in ids.items():
        size = {"width": width, "height": height}
        camera = pycolmap.Camera(model=kind, params=parameters, camera_id=number, **size)
        model.add_camera_with_trivial_rig(camera)
    for at, (name, camera, pose) in enumerate(zip(names, cameras, poses, strict=True)):
        keypoints = np.full((points * (at % 3), 2), 7.25)  # so some have none
        image = pycolmap.Image(name, keypoints, ids[camera], 2 * (len(names) - at))
        turn = pycolmap.Rotation3d(Rotation.from_matrix(pose[:3, :3]).as_quat())
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(turn, pose[:3, 3]))
    folder.mkdir(parents=True, exist_ok=True)
    (model.write_text if text else model.write_binary)(str(folder))


def put_room_model(folder, names, camera=("PINHOLE", LENS, SHAPE), units_per_m=1, **options):
    """`names` maps a frame to its image's name."""
    poses = [np.linalg.inv(stored_pose(frame, units_per_m)) for frame in names]
    put_model(folder, [*names.values()], [camera] * len(names), poses, **options)


def colmap(folder):
    """Binary, in a unit of its own, with a smaller first model and depth in millimetres."""
    scene = folder / "captures" / SCENE
    names = {frame: f"IMG {frame + 95}.jpg" for frame in range(room.FRAMES)}
    for frame, name in names.items():
        put_image(scene / "images" / name, room.color(frame, (240, 320)))
        put_image(scene / "depth" / name.replace(".jpg", "_depth.png"), room.stored_depth(frame))
    camera = "SIMPLE_RADIAL", (160, 160, 120, 0), (240, 320)
    put_room_model(scene / "sparse/0", {room.LOST: names.pop(room.LOST)}, camera)
    put_room_model(scene / "sparse/1", names, camera, UNITS_PER_M)
    keys = {"depth": "depth/*.png", "depth_units_per_m": 1000, "pose_units_per_m": UNITS_PER_M}
    return {"format": "colmap"} | keys | put_objects(scene, scaling(UNITS_PER_M))


def colmap_text(folder):
    """Text, in metres, with two cameras' folders that repeat each name."""
    scene = folder / "captures" / SCENE
    names = {frame: f"cam{frame // 6}/{frame % 6}.png" for frame in TRACKED}
    for frame, name in names.items():
        put_image(scene / "images" / name, room.color(frame))
        put_image(scene / "depth" / name, room.stored_depth(frame))
    put_room_model(scene / "sparse", names, text=True)
    keys = {"depth": "depth/**/*.png", "depth_units_per_m": 1000}
    return {"format": "colmap"} | keys | put_objects(scene)


def colmap_through(folder, lens, zoom):
    """In metres, through one of OpenCV's lenses, in images of `zoom` times the room's size."""
    scene, shape = folder / "captures" / SCENE, (SHAPE[0] * zoom, SHAPE[1] * zoom)
    camera = "OPENCV", (*(zoom * one for one in LENS), *lens), shape
    for frame in TRACKED:
        depth_m, color = through_lens(frame, *camera)
        put_image(scene / f"images/{frame}.png", color)
        put_array(scene / f"depth/{frame}.npy", depth_m.astype(np.float32))
    put_room_model(scene / "sparse/0", {frame: f"{frame}.png" for frame in TRACKED}, camera)
    return {"format": "colmap", "depth": "depth/*.npy", "depth_units_per_m": 1} | put_objects(scene)


def put_map(path, depth):
    pycolmap = pytest.importorskip("pycolmap")
    path.parent.mkdir(parents=True, exist_ok=True)
    pycolmap.DepthMap.from_array(depth.astype(np.float32), 0, depth.max()).write(str(path))


def colmap_dense(folder):
    """A workspace for stereo, beside the distorted model and photographs that it came from."""
    scene = folder / "captures" / SCENE
    names = {frame: f"{frame:03d}.png" for frame in TRACKED}
    for frame, name in names.items():
        put_image(scene / "images" / name, 255 - room.color(frame))
        put_image(scene / "dense/0/images" / name, room.color(frame))
        maps, depth = scene / "dense/0/stereo/depth_maps", room.depth_m(frame) * UNITS_PER_M
        put_map(maps / f"{name}.geometric.bin", depth)
        put_map(maps / f"{name}.photometric.bin", depth + 1)
    put_room_model(scene / "sparse/0", names, ("RADIAL", (70, 80, 60, 0.2, 0), SHAPE), UNITS_PER_M)
    put_room_model(scene / "dense/0/sparse", names, units_per_m=UNITS_PER_M)
    keys = {"format": "colmap", "scale": {SCENE: 1 / UNITS_PER_M}}
    return keys | put_objects(scene, scaling(UNITS_PER_M))


def depth_anything(folder, kind="npz"):
    """With its photographs inside, or for `mini_npz` beside it, at another size."""
    scene = folder / "captures" / SCENE
    arrays = {
        "depth": np.array([room.depth_m(frame) * UNITS_PER_M for frame in TRACKED], "f4"),
        "conf": np.ones((len(TRACKED), *SHAPE), "f4"),
        "extrinsics": np.array(
            [np.linalg.inv(stored_pose(frame, UNITS_PER_M))[:3] for frame in TRACKED], "f4"
        ),
        "intrinsics": np.array([room.INTRINSICS] * len(TRACKED), "f4"),
    }
    if kind == "npz":
        arrays["image"] = np.array([room.color(frame) for frame in TRACKED])
    for frame in TRACKED * (kind != "npz"):
        put_image(scene / "input_images" / f"{frame:06d}.png", room.color(frame, (240, 320)))
    np.savez_compressed(put(scene / "exports" / kind / "results.npz", b""), **arrays)
    keys = {"format": "colmap", "scale": {SCENE: 1 / UNITS_PER_M}}
    return keys | put_objects(scene, scaling(UNITS_PER_M))
