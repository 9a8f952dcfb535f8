"""Measures the memory and time of freezing one large scene, and exits 1 on a miss."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from render_scenes import HEIGHT, INTRINSICS, WIDTH, bumpy_sphere, room
from timing import report

from objecttwin import render_depth
from objecttwin.frozen.index import SceneIndex
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose, invert, yaw
from objecttwin.layout import Layout
from objecttwin.plan.planner import Planner

INSTANCES, INSTANCE_TRIANGLES, ROOM_TRIANGLES = 60, 25_000, 510_000
FRAME_COUNTS = (200, 2000, 20_000)
DISTINCT_FRAMES = 40  # the rest are hard links to these
PEAK_TARGET_GB, TIME_TARGET = 1.5, 1.5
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
    cpu_s: float  # the job has one thread, so this is its wall time on an idle machine
    peak_gb: float


def pieces() -> list[Mesh]:
    """A room, and three rings of balls round its middle."""
    ball, meshes = bumpy_sphere(INSTANCE_TRIANGLES).mesh, [room(ROOM_TRIANGLES).mesh]
    for at in range(INSTANCES):
        placed = affine(np.eye(3) * 0.2, (2, 0, 0.7 * (at % 3 - 1)))
        meshes.append(ball.transformed(compose(yaw(2 * np.pi * at / INSTANCES), placed)))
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


def write_captures(folder: Path) -> None:
    """One study for each of `FRAME_COUNTS`, of the same scene along the same path."""
    meshes, poses = pieces(), cameras()
    whole = join(meshes)
    ids = np.repeat(np.arange(len(meshes)) + 1.0, [len(mesh.faces) for mesh in meshes])
    write_labelled_ply(folder / "mesh.ply", whole, ids)
    np.savetxt(folder / "intrinsics.txt", INTRINSICS)
    views, rng = np.array([invert(pose) for pose in poses]), np.random.default_rng(0)
    depths_m = render_depth(whole.vertices, whole.faces, INTRINSICS, views, (HEIGHT, WIDTH))
    for at, depth_m in enumerate(depths_m):
        # With a sensor's noise, without which a PNG decodes unrealistically fast.
        depth_mm = (depth_m * 1000 + rng.normal(0, 2, depth_m.shape)).astype(np.uint16)
        Image.fromarray(depth_mm).save(folder / f"{at}.png", compress_level=1)
        Image.fromarray(depth_mm.astype(np.uint8)).convert("RGB").save(folder / f"{at}.jpg")
    for count in FRAME_COUNTS:
        scene, shown = folder / str(count), np.arange(count) * DISTINCT_FRAMES // count
        for part, suffix in (("depth", "png"), ("color", "jpg")):
            (scene / part).mkdir(parents=True)
            for frame, at in enumerate(shown.tolist()):
                os.link(folder / f"{at}.{suffix}", scene / part / f"{frame}.{suffix}")
        np.savetxt(scene / "trajectory.txt", poses[shown].reshape(-1, 16), fmt="%.9f")
        study = {"domains": {"room": DOMAIN | {"root": str(count)}}}
        (folder / f"{count}.yaml").write_text(json.dumps(study))
    print(f"{len(whole.faces):,} triangles, {INSTANCES} instances, frames of {WIDTH}x{HEIGHT}")


def freeze(folder: Path, count: int) -> Cost:
    """Plans the job and runs it in a process of its own, as the workflow does, with no cache."""
    layout = Layout(folder / "results")
    shutil.rmtree(layout.root, ignore_errors=True)
    layout.root.mkdir()
    start_s = time.process_time()
    job = Planner(folder / f"{count}.yaml", layout).freeze("room", str(count))
    planning_s = time.process_time() - start_s
    command = [sys.executable, "-m", "objecttwin.steps", str(layout.root), job.name, job.token, "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = process.stderr and process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status or len(SceneIndex(layout.frozen("room", str(count))).instances) != INSTANCES:
        raise SystemExit(f"not every instance was frozen from {count} frames:\n{log}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Cost(planning_s + usage.ru_utime + usage.ru_stime, peak_gb)


def measure(folder: Path, rounds: int) -> bool:
    # Apart from this process, whose own peak the jobs would inherit.
    writer = get_context("spawn").Process(target=write_captures, args=(folder,))
    writer.start()
    writer.join()
    runs = [{count: freeze(folder, count) for count in FRAME_COUNTS} for _ in range(rounds)]
    seconds = {count: min(run[count].cpu_s for run in runs) for count in FRAME_COUNTS}
    met = []
    for count in FRAME_COUNTS:
        peak_gb = max(run[count].peak_gb for run in runs)
        met.append(peak_gb < PEAK_TARGET_GB)
        print(
            f"{count:,} frames: {seconds[count]:.1f} s of CPU, peak {peak_gb:.2f} GB "
            f"(under {PEAK_TARGET_GB}): {'ok' if met[-1] else 'MISSED'}"
        )
        if fewer := seconds.get(count // 10):
            name = f"time against {count // 10:,} frames"
            met.append(report(name, seconds[count] / fewer, TIME_TARGET, at_most=True))
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="each time is the best of this many")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch), parser.parse_args().rounds) else 1)
