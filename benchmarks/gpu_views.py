"""Renders and counts on a GPU, beside the CPU's and the release's."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from render_scenes import HEIGHT, INTRINSICS, WIDTH, Scene
from timing import best_seconds, report

from objecttwin import render_depth
from objecttwin.geometry.transforms import affine

ROOT = Path(__file__).resolve().parents[1]
RELEASE, RELEASES_PATH = "5350289", "nvdiffrast, release 0.1.0"
POSES, RELEASE_TARGET = 200, 10


def verdict(claim: str, holds: object) -> bool:
    print(f"  {claim}: {'ok' if holds else 'MISSED'}")
    return bool(holds)


def draw(scene: Scene, backends: Sequence[str], cores: int, rounds: int) -> Iterator[bool]:
    """Times whole images, and yields whether each back end's are the CPU's."""
    mesh, poses = scene
    print(
        f"{len(poses)} views of {len(mesh.faces):,} triangles at {WIDTH} x {HEIGHT}, with set-up:"
    )
    render = partial(render_depth, mesh.vertices, mesh.faces, INTRINSICS, poses, (HEIGHT, WIDTH))
    runs = {"cpu": render, f"cpu, {cores} threads": partial(render, "cpu", cores)}
    runs |= {backend: partial(render, backend) for backend in backends}
    images_m = {name: run() for name, run in runs.items()}
    for name, seconds in best_seconds(runs, rounds).items():
        print(f"  {name:<28}{1000 * seconds:9.1f} ms")
    cpu_m = images_m["cpu"]
    if "cuda" in backends:
        yield verdict("cuda gives the CPU's bits", images_m["cuda"].tobytes() == cpu_m.tobytes())
    if (gpu_m := images_m.get("nvdiffrast")) is not None:
        both = np.isfinite(gpu_m) & np.isfinite(cpu_m)
        iou = both.sum() / np.isfinite(np.minimum(gpu_m, cpu_m)).sum()
        error_mm = 1000 * np.median(np.abs(gpu_m[both] - cpu_m[both]))
        yield verdict(f"nvdiffrast's mask IoU is {iou:.6f} (at least 0.999)", iou >= 0.999)
        yield verdict(f"its median depth is {error_mm:.5f} mm off (at most 0.1)", error_mm <= 0.1)


def extract_release(folder: Path) -> Path | None:
    """Gives the release's `src`; None where this checkout has no history."""
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        return None
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder / "src"


def count(
    scene: Scene,
    backends: Sequence[str],
    cores: int,
    rounds: int,
    folder: Path,
    release: Path | None,
    has_target: bool = False,
) -> Iterator[bool]:
    """Times scoring, each back end in a process of its own, and yields whether each claim holds."""
    print(f"{POSES} poses of {len(scene.mesh.faces):,} triangles, in views scored a second:")
    support_px = _write_scene(scene, file := folder / "scene.npz")
    counted = partial(_counted, file, rounds)
    runs = {f"cpu, {cores} threads": counted("cpu", cores)}
    runs |= {backend: counted(backend) for backend in backends}
    if release:
        runs[RELEASES_PATH] = counted("nvdiffrast", source=release)
    for name, run in runs.items():
        print(f"  {name:<28}{run['open']:9,.0f}, or {run['set_up']:,.0f} with set-up")
    counts = {name: run["counts"] for name, run in runs.items()}
    on_cpu = next(iter(counts.values()))

    def mask_iou(render_px: Any, overlap_px: Any, _: Any) -> Any:
        return overlap_px / (support_px + render_px - overlap_px)

    if "cuda" in backends:
        yield verdict("cuda's counts and sums are the CPU's, to the bit", counts["cuda"] == on_cpu)
    if "nvdiffrast" in backends:
        most = np.abs(mask_iou(*counts["nvdiffrast"]) - mask_iou(*on_cpu)).max()
        yield verdict(
            f"nvdiffrast's MaskIoU is up to {most:.6f} off (at most 0.002)", most <= 0.002
        )
    if release:
        yield verdict("its counts are the release's", counts["nvdiffrast"] == counts[RELEASES_PATH])
    if release and has_target and "cuda" in backends:
        ratio = runs["cuda"]["open"] / runs[RELEASES_PATH]["open"]
        yield report("cuda against the release", ratio, RELEASE_TARGET)


def _write_scene(scene: Scene, file: Path) -> Any:
    """Writes what `gpu_counting.py` reads, and gives each view's support in pixels."""
    mesh, poses = scene
    depth_m = render_depth(mesh.vertices, mesh.faces, INTRINSICS, poses, (HEIGHT, WIDTH))
    shifts_m = np.random.default_rng(0).normal(0, 0.03, (POSES, 3))
    np.savez(
        file,
        vertices=mesh.vertices,
        faces=mesh.faces,
        world_from_mesh=[affine(translation=shift_m) for shift_m in shifts_m],
        intrinsics=INTRINSICS,
        camera_from_world=poses,
        depth_m=np.nan_to_num(depth_m, posinf=6),
        support=np.isfinite(depth_m),
    )
    return np.isfinite(depth_m).sum(axis=(1, 2))


def _counted(
    file: Path, rounds: int, backend: str, threads: int = 1, source: Path = ROOT / "src"
) -> dict[str, Any]:
    script = Path(__file__).with_name("gpu_counting.py")
    search_path = os.pathsep.join(filter(None, [str(source), os.environ.get("PYTHONPATH")]))
    run = subprocess.run(
        [sys.executable, script, file, backend, str(threads), str(rounds)],
        env=os.environ | {"PYTHONPATH": search_path},
        stdout=subprocess.PIPE,
        check=True,
    )
    told = json.loads(run.stdout.splitlines()[-1])
    if not Path(told["code"]).is_relative_to(source):
        raise SystemExit(f"Error: {told['code']} was imported in place of {source}.")
    return told
