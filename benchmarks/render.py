"""Times the CPU renderer against Open3D's ray caster and Mesa's llvmpipe, and exits 1 on a miss.

The renderer was tuned on the sphere, the room, and other generated meshes than these.
"""

import argparse
import platform
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from render_meshes import procedural, real, shuffled, subdivided
from render_peers import Llvmpipe, open3d_depth
from render_scenes import (
    HEIGHT,
    INTRINSICS,
    VIEWS,
    WIDTH,
    Scene,
    bumpy_sphere,
    from_all_round,
    room,
    smaller,
)
from timing import best_seconds, report

from objecttwin import render_depth
from objecttwin.geometry.arrays import Floats32
from objecttwin.geometry.camera import Camera
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import yaw
from objecttwin.meshes.simplifying import simplified
from objecttwin.render import open_renderer
from objecttwin.render.interface import Counts, Target

# Where the tests look for real data too.
ASSETS = Path(__file__).resolve().parents[2] / "shared" / "data" / "assets"
REAL = {
    "Tripo": "tripo/503d193a-1b9b-4685-b05f-00ac82f93d7b.glb",
    "SAM 3D": "sam3d/obj_000004/obj3.obj",
    "InstantMesh": "instantmesh/obj_000005.obj",
}
LARGE, SMALL = 500_000, 50_000
TWO_THREADS_TARGET = 1.7


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def cases(generated: dict[str, Mesh]) -> Iterator[tuple[str, Scene, dict[str, float]]]:
    """Gives each scene, with how many times faster than each peer we must be."""
    is_amd = "AMD" in processor()
    targets = {"Open3D": 20.0 if is_amd else 12.0, "llvmpipe": 10.0}
    large = {f"{name}, subdivided": subdivided(mesh, LARGE) for name, mesh in generated.items()}
    large["procedural"] = procedural(LARGE, seed=2)
    for name, mesh in large.items():
        yield name, from_all_round(mesh), targets
    name, mesh = next(iter(large.items()))
    yield f"{name}, shuffled", from_all_round(shuffled(mesh)), {"Open3D": 12} if is_amd else {}
    for name, mesh in generated.items():
        yield name, from_all_round(mesh), {"llvmpipe": 8}
    yield "bumpy sphere", bumpy_sphere(LARGE), targets
    yield "room", room(2_000_000), {"Open3D": 5, "llvmpipe": 5}


def ours(scene: Scene, threads: int = 1) -> Floats32:
    mesh, poses = scene
    shape = (HEIGHT, WIDTH)
    return render_depth(mesh.vertices, mesh.faces, INTRINSICS, poses, shape, threads=threads)


def require_agreement(peer: str, theirs_m: Floats32, ours_m: Floats32) -> None:
    """A ratio means nothing unless both drew the same picture."""
    hits = np.isfinite(theirs_m), np.isfinite(ours_m)
    both, either = hits[0] & hits[1], hits[0] | hits[1]
    iou, error_m = both.sum() / either.sum(), np.median(np.abs(theirs_m[both] - ours_m[both]))
    if not (iou >= 0.999 and error_m <= 1e-4):
        raise SystemExit(f"{peer} drew something else: IoU {iou:.5f}, median error {error_m:.2g} m")


def against_peers(generated: dict[str, Mesh], rounds: int) -> Iterator[bool]:
    peers = {"Open3D": open3d_depth, "llvmpipe": Llvmpipe().depth}
    for title, scene, targets in cases(generated):
        mesh, poses = scene
        native = mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32), poses
        work = {name: partial(peer, *native) for name, peer in peers.items()}
        depth_m = ours(scene)
        for name, run in work.items():
            require_agreement(name, np.asarray(run()), depth_m)
        seconds = best_seconds({"ours": partial(ours, scene), **work}, rounds)
        print(
            f"{title}, {len(mesh.faces):,} triangles over {np.isfinite(depth_m).mean():.1%}"
            f" of {VIEWS} {WIDTH}x{HEIGHT} views: {_milliseconds(seconds)}"
        )
        for name in peers:
            ratio = seconds[name] / seconds["ours"]
            if name in targets:
                yield report(f"against {name}", ratio, targets[name])
            else:
                print(f"  {f'against {name}':<28}{ratio:6.2f} times")


def many_poses(mesh: Mesh, poses: int, step: int, rounds: int) -> None:
    """Times `count` as the searches use it. Open3D only casts its rays, and counts nothing."""
    (intrinsics, *shape), views = smaller(step), from_all_round(mesh).camera_from_world
    recorded = np.full(shape, 9, np.float32), np.ones(shape, bool)
    targets = [Target(Camera(intrinsics, view, *shape), *recorded) for view in views]
    placements = np.array([yaw(angle) for angle in np.linspace(0, 1, poses)])

    def count() -> Counts:
        return open_renderer(mesh).count(targets, placements, 0.05, 0.05)

    native = mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32)
    cast = partial(open3d_depth, *native, (views @ placements[:, None]).reshape(-1, 4, 4), step)
    ours_px, theirs_px = count().render_px.ravel(), np.isfinite(cast()).sum(axis=(1, 2))
    if not np.allclose(ours_px, theirs_px, rtol=0.002, atol=2):
        raise SystemExit("Open3D covered other pixels than `count` did")
    seconds = best_seconds({"ours": count, "Open3D": cast}, rounds)
    print(
        f"{poses} poses of {len(mesh.faces):,} triangles in {VIEWS} {shape[1]}x{shape[0]} views:"
        f" {poses * VIEWS / seconds['ours']:,.0f} views a second,"
        f" {seconds['Open3D'] / seconds['ours']:.1f} times Open3D's"
    )


def two_threads(rounds: int) -> bool:
    scene = bumpy_sphere(LARGE)
    if not np.array_equal(ours(scene, 1), ours(scene, 2)):
        raise SystemExit("two threads drew something else than one")
    work = {"one thread": partial(ours, scene, 1), "two": partial(ours, scene, 2)}
    # Many more, since a shared machine can go seconds without both cores undisturbed.
    seconds = best_seconds(work, 50 * rounds)
    print(f"bumpy sphere, {len(scene.mesh.faces):,} triangles: {_milliseconds(seconds)}")
    return report("two against one", seconds["one thread"] / seconds["two"], TWO_THREADS_TARGET)


def _milliseconds(seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {1000 * taken:.1f} ms" for name, taken in seconds.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="each time is the best of this many")
    parser.add_argument("--assets", type=Path, default=ASSETS, help="the real meshes' folder")
    rounds, assets = (arguments := parser.parse_args()).rounds, arguments.assets
    print(f"On {processor()}" + ("" if assets.is_dir() else f", with no real meshes at {assets}"))
    generated = {name: real(assets / path) for name, path in REAL.items() if assets.is_dir()}
    generated["procedural"] = procedural(SMALL, seed=1)
    met = list(against_peers(generated, rounds))
    first = next(iter(generated.values()))
    many_poses(simplified(first, 1500), 100, 8, rounds)
    many_poses(subdivided(first, LARGE), 20, 4, rounds)
    sys.exit(0 if two_threads(rounds) and all(met) else 1)
