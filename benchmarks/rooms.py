"""Captures of a real size for the pipeline's benchmarks, and the cost of a process."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from render_scenes import HEIGHT, INTRINSICS, WIDTH, bumpy_sphere, room

from objecttwin import render_depth
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import resize_intrinsics
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose, invert, yaw

DISTINCT_FRAMES = 40  # the rest are hard links to these
DOMAIN = {
    "format": "frames",
    "color": "color/*.jpg",
    "depth": "depth/*.png",
    "depth_units_per_m": 1000,
    "intrinsics": "../intrinsics.txt",
    "poses": "trajectory.txt",
    "mesh": "../mesh.ply",
    "instance_property": "instance",
    "class_property": "category",
    "class_names": {1: "wall", 2: "ball"},
    "up": "z",
}


class Cost(NamedTuple):
    cpu_s: float  # with its children's
    peak_gb: float  # of its largest process


def cost_of(command: list[str]) -> Cost:
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        log = process.stderr and process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed:\n{log}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Cost(usage.ru_utime + usage.ru_stime, peak_gb)


def apart(work: Callable[[Path], None], folder: Path) -> None:
    """In another process, since the jobs would inherit this one's peak of memory."""
    process = get_context("spawn").Process(target=work, args=(folder,))
    process.start()
    process.join()


def pieces(instances: int, instance_triangles: int, room_triangles: int) -> list[Mesh]:
    """A room, and rings of balls round its middle."""
    ball, meshes = bumpy_sphere(instance_triangles).mesh, [room(room_triangles).mesh]
    rings, step_m = (3, 0.7) if instances <= 60 else (5, 0.45)
    for at in range(instances):
        placed = affine(np.eye(3) * 0.2, (2, 0, step_m * (at % rings - rings // 2)))
        meshes.append(ball.transformed(compose(yaw(2 * np.pi * at / instances), placed)))
    return meshes


def cameras() -> Floats:
    """`world_from_camera` on a circle, looking across it."""
    inward = affine([[0, 0, -1], [1, 0, 0], [0, -1, 0]], (0.9, 0, 0))
    turns = np.arange(DISTINCT_FRAMES) * 2 * np.pi / DISTINCT_FRAMES
    return np.array([compose(yaw(turn), inward) for turn in turns])


def write_labelled_ply(path: Path, whole: Mesh, ids: Floats) -> None:
    faces = np.empty(len(ids), "u1, 3<i4, <i4, <i4")
    faces["f0"], faces["f1"], faces["f2"], faces["f3"] = 3, whole.faces, ids, 1 + (ids > 1)
    header = [
        *("ply", "format binary_little_endian 1.0", f"element vertex {len(whole.vertices)}"),
        *(f"property float {axis}" for axis in "xyz"),
        *(f"element face {len(faces)}", "property list uchar int vertex_indices"),
        *("property int instance", "property int category", "end_header\n"),
    ]
    parts = "\n".join(header).encode(), whole.vertices.astype("<f4").tobytes(), faces.tobytes()
    path.write_bytes(b"".join(parts))


def write_scenes(
    folder: Path,
    meshes: list[Mesh],
    frames: Mapping[str, int],
    shape: tuple[int, int] = (HEIGHT, WIDTH),
    seed: int = 0,
) -> None:
    """Scenes of so many frames each, all of one room along one path."""
    folder.mkdir(parents=True, exist_ok=True)
    whole, poses = join(meshes), cameras()
    ids = np.repeat(np.arange(len(meshes)) + 1.0, [len(mesh.faces) for mesh in meshes])
    write_labelled_ply(folder / "mesh.ply", whole, ids)
    intrinsics = resize_intrinsics(INTRINSICS, (HEIGHT, WIDTH), shape)
    np.savetxt(folder / "intrinsics.txt", intrinsics)
    views, rng = np.array([invert(pose) for pose in poses]), np.random.default_rng(seed)
    for at, depth_m in enumerate(
        render_depth(whole.vertices, whole.faces, intrinsics, views, shape)
    ):
        # With a sensor's noise, without which a PNG decodes unrealistically fast.
        depth_mm = (depth_m * 1000 + rng.normal(0, 2, depth_m.shape)).astype(np.uint16)
        Image.fromarray(depth_mm).save(folder / f"{at}.png", compress_level=1)
        Image.fromarray(depth_mm.astype(np.uint8)).convert("RGB").save(folder / f"{at}.jpg")
    for name, count in frames.items():
        scene, shown = folder / name, np.arange(count) * DISTINCT_FRAMES // count
        for part, suffix in (("depth", "png"), ("color", "jpg")):
            (scene / part).mkdir(parents=True)
            for frame, at in enumerate(shown.tolist()):
                os.link(folder / f"{at}.{suffix}", scene / part / f"{frame}.{suffix}")
        np.savetxt(scene / "trajectory.txt", poses[shown].reshape(-1, 16), fmt="%.9f")
