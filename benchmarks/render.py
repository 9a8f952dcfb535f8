"""Times `render_depth` against Open3D's ray caster and Mesa's llvmpipe, and exits 1 on a miss."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from render_peers import Llvmpipe, open3d_depth
from render_scenes import HEIGHT, INTRINSICS, VIEWS, WIDTH, Scene, bumpy_sphere, room
from timing import best_seconds, report

from objecttwin import render_depth
from objecttwin.geometry.arrays import Floats32

# A scene, its triangles, and how many times faster than each peer we must be.
CASES = [
    (bumpy_sphere, 500_000, {"Open3D": 15, "llvmpipe": 12}),
    (bumpy_sphere, 40_000, {"Open3D": 5, "llvmpipe": 5}),
    (bumpy_sphere, 2_000_000, {"Open3D": 5, "llvmpipe": 5}),
    (room, 2_000_000, {"Open3D": 5, "llvmpipe": 5}),
]
TWO_THREADS_TARGET = 1.7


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


def against_peers(rounds: int) -> Iterator[bool]:
    peers = {"Open3D": open3d_depth, "llvmpipe": Llvmpipe().depth}
    for make, triangles, targets in CASES:
        scene = mesh, poses = make(triangles)
        native = mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32), poses
        work = {name: partial(peer, *native) for name, peer in peers.items()}
        depth_m = ours(scene)
        for name, run in work.items():
            require_agreement(name, np.asarray(run()), depth_m)
        seconds = best_seconds({"ours": partial(ours, scene), **work}, rounds)
        print(
            f"{make.__name__}, {len(mesh.faces):,} triangles over {np.isfinite(depth_m).mean():.1%}"
            f" of {VIEWS} {WIDTH}x{HEIGHT} views: {_milliseconds(seconds)}"
        )
        for name, target in targets.items():
            yield report(f"against {name}", seconds[name] / seconds["ours"], target)


def two_threads(rounds: int) -> bool:
    make, triangles, _ = CASES[0]
    scene = make(triangles)
    if not np.array_equal(ours(scene, 1), ours(scene, 2)):
        raise SystemExit("two threads drew something else than one")
    work = {"one thread": partial(ours, scene, 1), "two": partial(ours, scene, 2)}
    # Many more, since a shared machine can go seconds without both cores undisturbed.
    seconds = best_seconds(work, 100 * rounds)
    print(f"{make.__name__}, {len(scene.mesh.faces):,} triangles: {_milliseconds(seconds)}")
    return report("two against one", seconds["one thread"] / seconds["two"], TWO_THREADS_TARGET)


def _milliseconds(seconds: dict[str, float]) -> str:
    return ", ".join(f"{name} {1000 * taken:.1f} ms" for name, taken in seconds.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="each time is the best of this many")
    rounds = parser.parse_args().rounds
    sys.exit(0 if all([*against_peers(rounds), two_threads(rounds)]) else 1)
