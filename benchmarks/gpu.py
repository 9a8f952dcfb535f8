"""Runs nvdiffrast's parity tests, then times it against our CPU path. Fails without a GPU."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from render_scenes import HEIGHT, INTRINSICS, WIDTH, Scene, bumpy_sphere, room
from timing import best_seconds

from objecttwin import InputError, render_depth
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine
from objecttwin.render import open_renderer
from objecttwin.render.interface import Counts, Target

ROOT = Path(__file__).resolve().parents[1]
POSES = 200
THREADS = min(os.cpu_count() or 1, 8)


def describe_gpu() -> str:
    try:
        open_renderer(Mesh(np.eye(3), np.array([[0, 1, 2]])), "nvdiffrast")
    except InputError as error:
        raise SystemExit(f"Error: {error}") from None
    import torch

    return (
        f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, torch {torch.__version__}, "
        f"nvdiffrast {version('nvdiffrast')}"
    )


def race(title: str, work: Callable[[str, int], Any], rounds: int) -> tuple[Any, Any]:
    """Prints the times of `work(backend, threads)`, and returns the GPU's and the CPU's results."""
    results = work("nvdiffrast", 1), work("cpu", 1)
    runs = {
        "GPU": partial(work, "nvdiffrast", 1),
        "CPU, 1 thread": partial(work, "cpu", 1),
        f"CPU, {THREADS} threads": partial(work, "cpu", THREADS),
    }
    seconds = best_seconds(runs, rounds)
    print(title)
    for name, taken in seconds.items():
        print(f"  {name:<18}{1000 * taken:9.1f} ms, {taken / seconds['GPU']:5.1f} times the GPU's")
    return results


def views_agree(name: str, scene: Scene, rounds: int) -> bool:
    mesh, poses = scene
    gpu_m, cpu_m = race(
        f"{name}, {len(mesh.faces):,} triangles: {len(poses)} {WIDTH}x{HEIGHT} views, with set-up",
        partial(render_depth, mesh.vertices, mesh.faces, INTRINSICS, poses, (HEIGHT, WIDTH)),
        rounds,
    )
    both = np.isfinite(gpu_m) & np.isfinite(cpu_m)
    iou = both.sum() / np.isfinite(np.minimum(gpu_m, cpu_m)).sum()
    error_mm = 1000 * np.median(np.abs(gpu_m[both] - cpu_m[both]))
    print(f"  mask IoU {iou:.6f} (at least 0.999), median depth {error_mm:.5f} mm (at most 0.1)")
    return bool(iou >= 0.999 and error_mm <= 0.1)


def counts_agree(name: str, scene: Scene, rounds: int) -> bool:
    mesh, poses = scene
    cameras = [Camera(INTRINSICS, pose, HEIGHT, WIDTH) for pose in poses]
    targets = [
        Target(camera, np.nan_to_num(depth_m, posinf=6), np.isfinite(depth_m))
        for camera, depth_m in zip(cameras, open_renderer(mesh).depth(cameras), strict=True)
    ]
    shifts_m = np.random.default_rng(0).normal(0, 0.03, (POSES, 3))
    placements = np.array([affine(translation=shift_m) for shift_m in shifts_m])

    def count(backend: str, threads: int) -> Counts:
        return open_renderer(mesh, backend, threads).count(targets, placements, 0.05, 0.05)

    title = f"{name}, {len(mesh.faces):,} triangles: {POSES} poses counted in {len(poses)} views"
    support_px = np.array([target.support.sum() for target in targets])
    gpu_iou, cpu_iou = (
        one.overlap_px / (one.render_px + support_px - one.overlap_px)
        for one in race(title, count, rounds)
    )
    difference = np.abs(gpu_iou - cpu_iou).max()
    print(f"  a view's MaskIoU differs by up to {difference:.6f} (at most 0.002)")
    return bool(difference <= 0.002)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each time is the best of this many")
    rounds = parser.parse_args().rounds
    print(describe_gpu(), flush=True)
    tests = [sys.executable, "-m", "pytest", "-q", "-rfEsP", "-k", "cuda", "tests/gpu"]
    passed = [
        subprocess.run(tests, cwd=ROOT, check=False).returncode == 0,
        views_agree("bumpy sphere", bumpy_sphere(500_000), 3 * rounds),
        views_agree("room", room(2_000_000), 3 * rounds),
        counts_agree("bumpy sphere", bumpy_sphere(500_000), rounds),
        counts_agree("bumpy sphere", bumpy_sphere(40_000), rounds),
    ]
    sys.exit(0 if all(passed) else "Error: nvdiffrast failed a parity check; see above.")
