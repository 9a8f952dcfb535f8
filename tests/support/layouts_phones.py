"""The room as an iPhone records it: a real video, and depth of 256 x 192. See `layouts`."""

import struct
import zlib

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import layouts_room as room
from support.layouts_files import lines, ply, put, put_array, put_image
from support.layouts_room import FRAMES, LABELS, LOST, TRACKED
from support.videos import write_video

DEPTH_SHAPE, VIDEO_SHAPE = (192, 256), (240, 320)
SCANNETPP_SCENE, STRAY_SCENE = "0a5c013435", "71de12f9ab"
Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
REORDERED = "keyint=8:bframes=2:b-adapt=0"


def depth_m(frame):
    return room.depth_m(frame, DEPTH_SHAPE)


def colors():
    return [room.color(frame, VIDEO_SHAPE) for frame in range(FRAMES)]


def millimetres(depth):
    return np.rint(depth * 1000).astype("<u2")


def odometry(poses, lens=None, is_first_version=False):
    """The text of `odometry.csv`, from y-up poses."""
    header = "x, y, z, qx, qy, qz, qw"
    header = header if is_first_version else f"timestamp, frame, {header}"
    if lens is not None:
        header += ", fx, fy, cx, cy, distortion_center_x, distortion_center_y"
    rows = [header]
    for frame, pose in enumerate(poses):
        cells = [] if is_first_version else [4021.5 + frame / 60, f"{frame:06d}"]
        cells += [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]
        cells += [] if lens is None else [lens[0, 0], lens[1, 1], *lens[:2, 2], "", ""]
        rows.append(", ".join(map(str, cells)))
    return "\n".join(rows) + "\n" * (not is_first_version)


def stray(folder, version="latest"):
    """HEVC that starts at -1/60 s, a frame with no depth, and guesses of low confidence."""
    scene, lens = folder / "phone" / STRAY_SCENE, room.color_intrinsics(VIDEO_SHAPE)
    stamps = range(-1, 99, 4)
    write_video(scene / "rgb.mp4", colors(), "libx265", stamps=stamps, coding=REORDERED)
    poses = [Y_UP @ room.world_from_camera(frame) for frame in range(FRAMES)]
    is_latest, is_first = version == "latest", version == "first"
    put(scene / "odometry.csv", odometry(poses, lens if is_latest else None, is_first))
    # Where each row has a lens, this one is only the last frame's.
    last = lens * [[1.1], [1.1], [1]] if is_latest else lens
    put(scene / "camera_matrix.csv", lines(last, separator=", ").strip())
    for frame in TRACKED:
        depth = millimetres(depth_m(frame))
        if is_first:
            put_array(scene / "depth" / f"{frame:06d}.npy", depth)
            continue
        confidence = np.select([depth == 0, depth > 2500], [0, 1], 2).astype(np.uint8)
        put_image(scene / "confidence" / f"{frame:06d}.png", confidence)
        put_image(scene / "depth" / f"{frame:06d}.png", np.where(depth, depth, np.uint16(900)))
    for label in LABELS:
        piece = room.surface(label)
        content = ply(room.moved(Y_UP, piece.vertices), piece.triangles)
        put(scene / "objects" / f"{label}_1.ply", content)
    domain = {"format": "stray", "root": str(scene.parent), "objects": "objects/*.ply"}
    return domain | ({"min_confidence": "low"} if is_first else {})


def depth_bin(depths_m, coding):
    """Yields the parts of `depth.bin`: `lz4` or `deflate` records, or one `stream`."""
    whole = zlib.compressobj(1, wbits=-15)
    for depth in depths_m:
        metres = depth.astype("<f4").tobytes()
        if coding == "stream":
            yield whole.compress(metres)
        elif coding == "deflate":
            payload = zlib.compress(metres, 1, wbits=-15)
        else:
            block = pytest.importorskip("lz4.block", reason="needs the extra `test`")
            payload = block.compress(millimetres(depth).tobytes(), store_size=False)
        if coding != "stream":
            yield struct.pack("<I", len(payload)) + payload
    if coding == "stream":
        yield whole.flush()


def iphone_poses(poses, lens):
    """The content of `pose_intrinsic_imu.json`, whose plain `pose` does not fit the scan."""
    imu = {name: [0.01, -0.02, 0.98] for name in ("rotate_rate", "acceleration", "gravity")}
    return {
        f"frame_{frame:06d}": {
            "timestamp": 4021.5 + frame / 60,
            "pose": np.eye(4),
            "aligned_pose": pose,
            "intrinsic": lens,
            "imu": imu,
        }
        for frame, pose in enumerate(poses)
    }


def put_colmap(folder, poses, lens, shape, distortion=(0, 0, 0, 0), name="video/frame_{:06d}.jpg"):
    """A text model, from {frame: pose}, with pixel centres at a half and ids in no order."""
    numbers = lines([[lens[0, 0], lens[1, 1], *lens[:2, 2] + 0.5, *distortion]])
    put(folder / "cameras.txt", f"# Camera list\n1 OPENCV {shape[1]} {shape[0]} {numbers}")
    text = "# Image list with two lines of data per image:\n"
    for at, (frame, pose) in enumerate(reversed(poses.items())):
        stored = np.linalg.inv(pose)
        turn = np.roll(Rotation.from_matrix(stored[:3, :3]).as_quat(), 1)
        numbers = lines([[*turn, *stored[:3, 3]]]).strip()
        text += f"{500 + at} {numbers} 1 {name.format(frame)}\n\n"
    put(folder / "images.txt", text)
    put(folder / "points3D.txt", "# 3D point list\n")


def put_masks(scene, masks):
    """From (h, w) images, True where a pixel is kept."""
    images = (np.dstack([mask * np.uint8(255)] * 3) for mask in masks)
    write_video(scene / "iphone/rgb_mask.mkv", images, levels=1)


def scannetpp(folder):
    """A later, larger group claims the jar too. The phone's own poses drift."""
    scene, lens = folder / "data" / SCANNETPP_SCENE, room.color_intrinsics(VIDEO_SHAPE)
    write_video(scene / "iphone/rgb.mkv", colors(), coding=REORDERED)
    put_masks(scene, np.ones((FRAMES, *VIDEO_SHAPE), bool))
    put(scene / "iphone/depth.bin", b"".join(depth_bin(map(depth_m, range(FRAMES)), "lz4")))
    poses = np.array([room.world_from_camera(frame) for frame in range(FRAMES)])
    put_colmap(scene / "iphone/colmap", {i: poses[i] for i in TRACKED}, lens, VIDEO_SHAPE)
    poses[:, 0, 3] += 0.3
    poses[LOST] = np.nan
    put(scene / "iphone/pose_intrinsic_imu.json", iphone_poses(poses, lens))
    whole = room.surface()
    put(scene / "scans/mesh_aligned_0.05.ply", ply(whole.vertices, whole.triangles))
    put(scene / "scans/mesh_aligned_0.05_mask.txt", "")
    put(scene / "scans/segments.json", {"segIndices": np.arange(len(whole.vertices))})
    groups = []
    for label in ("floor", "wall", "jar", "bench", "chair"):
        claimed = [LABELS.index(one) for one in (label, "jar" if label == "bench" else label)]
        segments = np.flatnonzero(np.isin(whole.vertex_ids, claimed))
        number = LABELS.index(label) + 1
        groups.append({"id": number, "objectId": number, "label": label, "segments": segments})
    put(scene / "scans/segments_anno.json", {"segGroups": groups})
    put(folder / "splits/nvs_sem_val.txt", f"{SCANNETPP_SCENE}\n")
    return {"format": "scannetpp", "root": str(folder)}
