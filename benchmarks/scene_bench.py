"""The scene benchmark's geometry metrics, against only starting Blender and importing each pair.

    python benchmarks/scene_bench.py [--blender_bin blender] [--blender_pairs N]

Ours is the whole command from an empty store, Snakemake included. Both sides have one core.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from timing import report

from objecttwin.demo.shapes import Shape
from objecttwin.scene_bench.example import furnish, reconstruct, write_scene

SAMPLES = 120
TARGET = 0.2
CELL_M = 0.07
IMPORT_BOTH = """
import sys, bpy, numpy
vars(numpy).setdefault("bool", bool)
for path in sys.argv[-2:]:
    bpy.ops.import_scene.gltf(filepath=path)
"""


def write_samples(root, count):
    """Predictions are inexact, and in other axes, so that every pair needs the whole search."""
    triangles = 0
    for number in range(count):
        rng = np.random.default_rng(number)
        things = [one._replace(shape=uneven(one.shape, rng)) for one in furnish(rng)]
        triangles += sum(2 * len(one.shape.quads) for one in things)
        write_scene(root / "gt" / f"{number:03d}", things)
        write_scene(root / "method" / f"{number:03d}", reconstruct(things, rng, 0.08, False))
    return triangles / count


def uneven(shape, rng):
    """Finely meshed and gently curved, so that its hull is no simple box."""
    fine = shape.subdivided(CELL_M)
    waves = np.sin(np.einsum("nck,kj->ncj", fine.quads, rng.normal(0, 4, (3, 3))))
    return Shape(fine.quads + 0.01 * waves, fine.colors)


def seconds(commands):
    """Wall and CPU time."""
    start, before = time.perf_counter(), os.times()
    for command in commands:
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
    used = sum(os.times()[2:4]) - sum(before[2:4])
    return np.array([time.perf_counter() - start, used])


def ours(root, out):
    flags = ["--data_root", root, "--out_root", out, "--metrics", "geometry", "--cores", "1"]
    return seconds([[sys.executable, "-m", "objecttwin", "scene-bench", *flags]])


def blender(program, root, numbers):
    flags = ["-b", "--factory-startup", "-noaudio", "-t", "1", "--python-exit-code", "1"]
    start = [program, *flags, "--python-expr", IMPORT_BOTH, "--"]
    return seconds(
        [*start, *(root / side / f"{number:03d}" / "scene.glb" for side in ("gt", "method"))]
        for number in numbers
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blender_bin", default="blender")
    parser.add_argument("--blender_pairs", type=int, default=SAMPLES, help="time only so many")
    asked = parser.parse_args()
    numbers = np.linspace(0, SAMPLES - 1, asked.blender_pairs).round().astype(int)
    with TemporaryDirectory() as scratch:
        root, small = Path(scratch, "data"), Path(scratch, "small")
        triangles = write_samples(root, SAMPLES)
        write_samples(small, 1)  # to compile the kernels, and fill the file cache
        ours(small, Path(scratch, "warm"))
        blender(asked.blender_bin, small, [0])
        # Ours runs between Blender's halves, so that other load slows both alike.
        theirs = blender(asked.blender_bin, root, numbers[::2])
        own = ours(root, Path(scratch, "results"))
        theirs += blender(asked.blender_bin, root, numbers[1::2])
    theirs *= SAMPLES / len(numbers)
    print(f"{SAMPLES} pairs of five-object scenes, {triangles:,.0f} triangles a scene")
    print(f"  scene-bench: {own[0]:.1f} s, and {own[1]:.1f} s of CPU")
    print(f"  Blender, from {len(numbers)} pairs: {theirs[0]:.1f} s, and {theirs[1]:.1f} s of CPU")
    ratios = zip(("wall time", "CPU time"), own / theirs, strict=True)
    met = [report(f"{name} over Blender's", ratio, TARGET, at_most=True) for name, ratio in ratios]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
