"""Long recordings of the tests' room, cheap to write: one walk round it, over and over."""

import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import layouts_phones as phones
from support import layouts_room as room
from support.layouts_files import lines, ply, put, put_image
from support.videos import write_video

OBJECTS = room.OBJECTS
WALK = 24  # frames, and one group of a video's pictures
COLOR_SHAPE = (480, 640)
COLOR_LENS, DEPTH_LENS = map(room.color_intrinsics, (COLOR_SHAPE, phones.DEPTH_SHAPE))
Keys = dict[str, Any]


@cache
def walk() -> tuple[list[np.ndarray], list[np.ndarray], list[np.ndarray]]:
    """Gives each frame's `world_from_camera`, depth in metres and colour."""
    poses = [room.world_from_camera(at * room.FRAMES / WALK) for at in range(WALK)]
    casts = [room.cast(pose, DEPTH_LENS, phones.DEPTH_SHAPE) for pose in poses]
    rows, columns = (np.arange(side) * 2 // 5 for side in COLOR_SHAPE)
    colors = [room.PALETTE[ids[np.ix_(rows, columns)]] for _, ids in casts]
    return poses, [depth_m for depth_m, _ in casts], colors


def poses_of(count: int) -> list[np.ndarray]:
    return walk()[0] * (count // WALK)


def put_video(path: Path, images: Iterable[np.ndarray], count: int, codec: str = "libx264") -> None:
    """Encodes one walk, and repeats its packets."""
    import av

    coding = f"keyint={WALK}:bframes=0"
    once = write_video(path.with_stem("once"), images, codec, coding=coding, crf=23)
    with av.open(str(path), "w") as repeated, av.open(str(once)) as source:
        stream = repeated.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for frame in range(count):
            stored = packets[frame % WALK]
            packet = av.Packet(bytes(stored))
            packet.stream, packet.time_base = stream, stored.time_base
            packet.pts = packet.dts = round(frame / 60 / stored.time_base)
            packet.is_keyframe = stored.is_keyframe
            repeated.mux(packet)
    once.unlink()


def put_images(folder: Path, suffix: str, images: Iterable[np.ndarray], count: int) -> None:
    """Writes one walk, and links the later frames to it."""
    paths = [put_image(folder / f"{at:06d}{suffix}", image) for at, image in enumerate(images)]
    for frame in range(WALK, count):
        os.link(paths[frame % WALK], folder / f"{frame:06d}{suffix}")


def put_depth(scene: Path, count: int) -> None:
    put_images(scene / "depth", ".png", map(phones.millimetres, walk()[1]), count)


def with_objects(scene: Path, keys: Keys) -> Keys:
    for label in OBJECTS:
        piece = room.surface(label)
        put(scene / "objects" / f"{label}.ply", ply(piece.vertices, piece.triangles))
    return keys | {"root": scene, "objects": "objects/*.ply", "up": "z"}


def stray(scene: Path, count: int) -> Keys:
    put_video(scene / "rgb.mp4", walk()[2], count, "libx265")
    put(scene / "odometry.csv", phones.odometry(poses_of(count), COLOR_LENS))
    put_depth(scene, count)
    put_images(scene / "confidence", ".png", np.full((WALK, *phones.DEPTH_SHAPE), 2, "u1"), count)
    return with_objects(scene, {"format": "stray"})


def scannetpp(coding: str, scene: Path, count: int) -> Keys:
    """With the phone's own poses, so that every frame has one."""
    put_video(scene / "iphone/rgb.mkv", walk()[2], count)
    put_video(scene / "iphone/rgb_mask.mkv", np.full((WALK, *COLOR_SHAPE, 3), 255, "u1"), count)
    put(scene / "iphone/pose_intrinsic_imu.json", phones.iphone_poses(poses_of(count), COLOR_LENS))
    once, end = b"".join(phones.depth_bin(walk()[1], coding)), b""
    if coding == "stream":
        deflater = zlib.compressobj(1, wbits=-15)
        once = deflater.compress(np.array(walk()[1], "<f4")) + deflater.flush(zlib.Z_FULL_FLUSH)
        end = deflater.flush()
    with (scene / "iphone/depth.bin").open("wb") as file:
        file.writelines([once] * (count // WALK) + [end])
    return with_objects(scene, {"format": "scannetpp"})


def frames(scene: Path, count: int) -> Keys:
    put_video(scene / "color.mp4", walk()[2], count)
    put_depth(scene, count)
    put(scene / "poses.txt", lines(np.reshape(poses_of(count), (-1, 16))))
    put(scene / "intrinsics.txt", lines(DEPTH_LENS))
    files = {"color": "color.mp4", "depth": "depth/*.png", "poses": "poses.txt"}
    keys = {"format": "frames", "intrinsics": "intrinsics.txt", "depth_units_per_m": 1000}
    return with_objects(scene, keys | files)


def put_stills(scene: Path, count: int) -> None:
    put_images(scene / "images", ".jpg", walk()[2], count)
    put_depth(scene, count)


def nerfstudio(scene: Path, count: int) -> Keys:
    put_stills(scene, count)
    (fx, _, cx), (_, fy, cy), _ = COLOR_LENS
    camera = {"fl_x": fx, "fl_y": fy, "cx": cx + 0.5, "cy": cy + 0.5}
    camera |= dict(zip("hw", COLOR_SHAPE, strict=True))
    listed = [
        {
            "file_path": f"images/{frame:06d}.jpg",
            "depth_file_path": f"depth/{frame:06d}.png",
            "transform_matrix": pose * [1, -1, -1, 1],
        }
        for frame, pose in enumerate(poses_of(count))
    ]
    put(scene / "transforms.json", camera | {"frames": listed})
    return with_objects(scene, {"format": "nerfstudio"})


def colmap(scene: Path, count: int) -> Keys:
    """A text model whose images each list their points, which are nearly all of it."""
    put_stills(scene, count)
    model, poses = scene / "sparse/0", dict(enumerate(poses_of(count)))
    phones.put_colmap(model, poses, COLOR_LENS, COLOR_SHAPE, name="{:06d}.jpg")
    text, points = (model / "images.txt").read_text(), " ".join(["312.25 207.75 -1"] * 2000)
    put(model / "images.txt", text.replace("\n\n", f"\n{points}\n"))
    keys = {"format": "colmap", "depth": "depth/*.png", "depth_units_per_m": 1000}
    return with_objects(scene, keys)


def depth_anything(scene: Path, count: int) -> Keys:
    """A compressed `results.npz`, which holds every frame's depth and colour."""
    poses, depths_m, colors = walk()
    shrunk = np.ix_(*(np.arange(side) * 5 // 2 + 1 for side in phones.DEPTH_SHAPE))
    arrays = {
        "depth": np.array(depths_m, "f4"),
        "image": np.array([color[shrunk] for color in colors]),
        "extrinsics": np.linalg.inv(poses)[:, :3].astype("f4"),
        "intrinsics": np.array([DEPTH_LENS] * WALK, "f4"),
    }
    path = put(scene / "exports/npz/results.npz", b"")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, once in arrays.items():
            header = np.lib.format.header_data_from_array_1_0(once)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                header["shape"] = count, *once.shape[1:]
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines([once.tobytes()] * (count // WALK))
    return with_objects(scene, {"format": "colmap", "scale": {scene.name: 1}})


FORMS: dict[str, Callable[[Path, int], Keys]] = {
    "stray": stray,
    "scannetpp_lz4": partial(scannetpp, "lz4"),
    "scannetpp_deflate": partial(scannetpp, "deflate"),
    "scannetpp_stream": partial(scannetpp, "stream"),
    "frames_video": frames,
    "nerfstudio": nerfstudio,
    "colmap": colmap,
    "depth_anything": depth_anything,
}
