"""The room of `layouts_room`, written in every layout with that layout's traps.

Each of `LAYOUTS` takes an empty folder and returns the study's mapping for a domain of one scene.
Every layout gives the three `OBJECTS` and leaves out, or lacks, the floor and the wall. They bear
their labels except in `bop` (`obj_000002` to `obj_000004`) and `mask_array` (`2` to `4`).
"""

import shutil
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation
from support import layouts_room as room
from support.layouts_datasets import bop, replica, scannet
from support.layouts_files import glb, lines, obj, ply, put, put_array, put_exr, put_image
from support.layouts_phones import scannetpp, stray
from support.layouts_room import FRAMES, INTRINSICS, LABELS, LOST, OBJECTS, TRACKED, moved
from support.layouts_sfm import colmap, nerfstudio
from support.videos import write_video

from objecttwin import captures

Y_UP_FROM_Z_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
FLIP_AXES = np.diag([1, -1, -1, 1.0])
CLASS_NAMES = {10 + number: label for number, label in enumerate(LABELS)}
CUBE = np.array([[x, y, z] for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (-0.5, 0.5)])
CUBE_QUADS = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)
CUBE_TRIANGLES = CUBE_QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def as_domain(mapping, **changes):
    return captures.parse_domain({**mapping, **changes})


def open_only(mapping, **changes):
    """The capture of a domain's one scene."""
    domain = as_domain(mapping, **changes)
    (scene,) = captures.list_scenes(domain)
    return captures.open_capture(domain, scene)


def _images(folder, name=str):
    scene = folder / "captures" / "room [1] é"
    for frame in range(FRAMES):
        put_image(scene / "depth" / f"{name(frame)}.png", room.stored_depth(frame))
        put_image(scene / "color" / f"{name(frame)}.png", room.color(frame))
    put(scene / "depth" / "._0.png", "what a Mac leaves on a shared disk")
    put(scene / "intrinsics.txt", lines(INTRINSICS))
    for label in LABELS:
        piece = room.surface(label)
        put(scene / "objects" / f"{label}_1.ply", ply(piece.vertices, piece.triangles))
    return scene, {
        "format": "frames",
        "root": str(scene.parent),
        "color": "color/*.png",
        "depth": "depth/*.png",
        "depth_units_per_m": 1000,
        "intrinsics": "intrinsics.txt",
        "objects": "objects/*.ply",
        "up": "z",
    }


def frames(folder):
    """A pose file a frame, with unpadded numbers."""
    scene, domain = _images(folder)
    for frame in range(FRAMES):
        put(scene / "poses" / f"{frame}.txt", lines(room.stored_pose(frame)))
    return domain | {"poses": "poses/*.txt"}


def frames_trajectory(folder):
    """Twelve numbers a line, world to camera, in OpenGL's axes."""
    scene, domain = _images(folder, "{:05d}".format)
    poses = np.array([FLIP_AXES @ np.linalg.inv(room.world_from_camera(i)) for i in range(FRAMES)])
    poses[LOST] = np.nan
    put(scene / "trajectory.csv", lines(poses[:, :3].reshape(-1, 12), separator=", "))
    conventions = {"pose_direction": "camera_from_world", "camera_axes": "opengl"}
    return domain | conventions | {"poses": "trajectory.csv"}


def frames_log(folder):
    """Open3D's `.log`, with images that count from 1."""
    scene, domain = _images(folder, lambda frame: f"{frame + 1:06d}")
    entries = (f"{i}\t{i}\t{i + 1}\n{lines(room.stored_pose(i))}" for i in range(FRAMES))
    put(scene / "trajectory.log", "".join(entries))
    return domain | {"poses": "trajectory.log", "pair_by": "order"}


def frames_tum(folder):
    """Three clocks, a pose more often than an image, and no intrinsics file."""

    def time_s(frame):
        return 1305031102.16 + 0.21 * frame

    scene, domain = _images(folder, lambda frame: f"{time_s(frame):.6f}")
    for path in list((scene / "color").iterdir()):
        path.rename(path.with_stem(f"{float(path.stem) + 0.012:.6f}"))
    text = "# ground truth trajectory\n# timestamp tx ty tz qx qy qz qw\n"
    for frame in TRACKED:
        for lag_s, pose in ((-0.003, room.world_from_camera(frame)), (0.007, np.eye(4))):
            numbers = [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
            text += f"{time_s(frame) + lag_s:.4f} {lines([numbers])}"
    put(scene / "groundtruth.txt", text)
    camera = [80, 80, 79.5, 59.5]
    return domain | {"poses": "groundtruth.txt", "pair_by": "time", "intrinsics": camera}


def frames_numpy(folder):
    """An archive a frame, with its depth in metres, its camera, and a pose that says its way."""
    scene, domain = _images(folder)
    for frame in range(FRAMES):
        pose = np.linalg.inv(room.world_from_camera(frame))[:3] * (np.nan if frame == LOST else 1)
        depth_m = room.stored_depth(frame).astype(np.float32) / 1000
        np.savez(scene / f"{frame}.npz", conf=depth_m * 0, depth=depth_m, K=INTRINSICS, w2c=pose)
    shutil.rmtree(scene / "depth")
    (scene / "intrinsics.txt").unlink()
    return (
        domain | dict.fromkeys(("depth", "intrinsics", "poses"), "*.npz") | {"depth_units_per_m": 1}
    )


def frames_video(folder):
    """Colour in a video, EXR depth that counts from 1, and JSON for a camera twice as large."""
    scene, domain = _images(folder)
    for part in ("depth", "color"):
        shutil.rmtree(scene / part)
    (scene / "intrinsics.txt").unlink()
    write_video(scene / "rgb.mp4", (room.color(at, (240, 320)) for at in range(FRAMES)))
    for frame in range(FRAMES):
        depth_m = room.stored_depth(frame).astype(np.float32) / 1000
        put_exr(scene / "depth" / f"{frame + 1:04}.exr", Z=np.where(depth_m, depth_m, 1e10))
    camera = {"width": 320, "height": 240, "fx": 160, "fy": 160, "cx": 159.5, "cy": 119.5}
    poses = [None if at == LOST else room.world_from_camera(at) for at in range(FRAMES)]
    put(scene / "cameras.json", camera | {"poses": poses})
    files = {"color": "rgb.mp4", "depth": "depth/*.exr", "depth_units_per_m": 1, "pair_by": "order"}
    return domain | files | dict.fromkeys(("intrinsics", "poses"), "cameras.json")


def frames_labelled(folder):
    """One mesh in millimetres, with instance ids on its vertices and classes on its faces."""
    domain, whole = frames(folder), room.surface()
    ids = [("instance", "i4", whole.vertex_ids + 1)]
    classes = [("category", "u2", whole.vertex_ids[whole.triangles[:, 0]] + 10)]
    content = ply(whole.vertices * 1000, whole.triangles, ids, classes)
    put(folder / "captures" / "room [1] é" / "room [1] é.ply", content)
    del domain["objects"]
    return domain | {
        "mesh": "{scene}.ply",
        "mesh_units_per_m": 1000,
        "instance_property": "instance",
        "class_property": "category",
        "class_names": CLASS_NAMES,
    }


def drawn_boxes():
    """(name, y-up world from a unit cube): loose, turned, and sunk into what is below."""
    blocks = {label: room.THINGS[label][0] for label in OBJECTS}
    blocks["chair"] = blocks["chair"]._replace(size=(0.5, 0.56, 0.85))
    boxes = []
    for label, block in blocks.items():
        placed = np.diag([*np.add(block.size, 0.14), 1])
        placed[2, 3] = block.size[2] / 2
        boxes.append((f"{label}.001", Y_UP_FROM_Z_UP @ block.world_from_block @ placed))
    return boxes


def put_boxes(path, boxes):
    if path.suffix == ".obj":
        return put(path, obj([(name, moved(at, CUBE), CUBE_QUADS) for name, at in boxes]))
    return put(path, glb([(name, CUBE, CUBE_TRIANGLES, at) for name, at in boxes]))


def polycam(folder):
    """Nested, y-up, with a mesh in another frame, drifting raw poses, and boxes for instances."""
    export = folder / "phone" / "study" / "2025-01-07"
    keyframes, shape = export / "keyframes", (240, 320)
    (fx, _, cx), (_, fy, cy), _ = room.color_intrinsics(shape)
    for frame in range(FRAMES):
        stamp = 99_000_000 + 250_000 * frame  # gains a digit on the way
        depth = room.stored_depth(frame)
        confidence = np.where(depth > 2500, 127, 255).astype(np.uint8)
        confidence[depth == 0] = 0
        depth[depth == 0] = 900  # a guess, where nothing was measured
        put_image(keyframes / "depth" / f"{stamp}.png", depth)
        put_image(keyframes / "confidence" / f"{stamp}.png", confidence)
        for prefix, drift_m in [("", 0.3)] + [("corrected_", 0)] * (frame != LOST):
            pose = Y_UP_FROM_Z_UP @ room.world_from_camera(frame) @ FLIP_AXES
            pose[0, 3] += drift_m
            camera = {f"t_{i}{j}": pose[i, j] for i in range(3) for j in range(4)}
            camera |= {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "width": 320, "height": 240}
            put(keyframes / f"{prefix}cameras" / f"{stamp}.json", camera | {"blur_score": 90.5})
            put_image(keyframes / f"{prefix}images" / f"{stamp}.jpg", room.color(frame, shape))
    alignment, whole = np.eye(4), room.surface()
    alignment[:3, :3] = Rotation.from_euler("y", 33, degrees=True).as_matrix()
    alignment[:3, 3] = (0.4, -1.1, 0.2)
    vertices = moved(alignment @ Y_UP_FROM_Z_UP, whole.vertices)
    put(export / "raw.glb", glb([("mesh", vertices, whole.triangles, np.eye(4))]))
    put(export / "mesh_info.json", {"alignmentTransform": alignment.T.ravel()})
    put_boxes(folder / "boxes" / "study.glb", drawn_boxes())
    return {"format": "polycam", "root": str(folder / "phone"), "boxes": str(folder / "boxes")}


def scannet_boxes(folder):
    """Boxes in an OBJ, on a z-up scan."""
    put_boxes(folder / "boxes" / "scene0217_01.obj", drawn_boxes())
    return scannet(folder) | {"boxes": str(folder / "boxes")}


def replica_box_sheet(folder):
    """Tight boxes in a sheet, which spells the scene another way."""
    rows = ["scene,instance,x,y,z,size_x,size_y,size_z,yaw_deg,label"]
    for number, label in enumerate(OBJECTS):
        (x, y, z), size, yaw_deg = room.THINGS[label][0]
        size = (0.5, 0.56, 0.85) if label == "chair" else size
        cells = ("room_0", number, x, y, z + size[2] / 2, *size, yaw_deg, label)
        rows.append(",".join(map(str, cells)))
    return replica(folder) | {"boxes": str(put(folder / "boxes.csv", "\n".join(rows)))}


def mask3d(folder):
    """With gaps in its numbering, a mask under two classes, and a poor one over two objects."""
    ids = room.surface().vertex_ids
    masks = [(3 * n, ids == n, 10 + n, 0.9 - 0.01 * n) for n in range(len(LABELS))]
    masks += [(20, ids == 4, 12, 0.6), (21, ids >= 3, 13, 0.7), (22, ids < 3, 14, 0.0001)]
    index = ""
    for number, mask, category, score in masks[::-1]:
        name = f"pred_mask/scene0217_01_{number}.txt"
        put(folder / "predicted" / name, lines(mask[:, None], "%d"))
        index += f"{name} {category}.0 {score}\n"
    put(folder / "predicted" / "scene0217_01.txt", index)
    return scannet(folder) | {"predictions": str(folder / "predicted"), "class_names": CLASS_NAMES}


def mask_array(folder):
    """Half-precision columns, as OpenIns3D's. The first two are empty; the last spans objects."""
    ids = room.surface().vertex_ids
    columns = [ids < 0, ids < 0, ids == 2, ids == 3, ids == 4, ids >= 3]
    put_array(folder / "predicted" / "room0.npy", np.stack(columns, axis=1).astype(np.float16))
    return replica(folder) | {"predictions": str(folder / "predicted")}


LAYOUTS = {
    "frames": frames,
    "frames_trajectory": frames_trajectory,
    "frames_log": frames_log,
    "frames_tum": frames_tum,
    "frames_numpy": frames_numpy,
    "frames_video": frames_video,
    "frames_labelled": frames_labelled,
    "bop": bop,
    "scannet_sens": scannet,
    "scannet_python": partial(scannet, frames="python"),
    "scannet_cpp": partial(scannet, frames="cpp"),
    "scannet_25k": partial(scannet, frames="25k"),
    "scannet_boxes": scannet_boxes,
    "replica_box_sheet": replica_box_sheet,
    "mask3d": mask3d,
    "replica_nice_slam": replica,
    "replica_vmap": partial(replica, frames="vmap"),
    "mask_array": mask_array,
    "polycam": polycam,
    "nerfstudio": nerfstudio,
    "colmap": colmap,
    "scannetpp": scannetpp,
    "stray": stray,
}
