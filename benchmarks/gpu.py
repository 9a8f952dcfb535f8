"""Tests and times each GPU back end that runs here; exits 1 on a miss, or if `cuda` does not."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import gpu_study
import numpy as np
import psutil
from gpu_views import RELEASE, ROOT, count, draw, extract_release, verdict
from render_scenes import bumpy_sphere, room

from objecttwin import InputError
from objecttwin.geometry.mesh import Mesh
from objecttwin.render import open_renderer

TRIANGLES, FEW_TRIANGLES, ROOM_TRIANGLES = 500_000, 40_000, 2_000_000


def describe(backend: str) -> str:
    if backend == "cuda":
        import cupy

        name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
        return f"{name}, CuPy {cupy.__version__}"
    import torch

    libraries = f"torch {torch.__version__}, nvdiffrast {version('nvdiffrast')}"
    return f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}, {libraries}"


def running_backends() -> Iterator[str]:
    for backend in ("cuda", "nvdiffrast"):
        try:
            open_renderer(Mesh(np.eye(3), np.array([[0, 1, 2]])), backend)
        except InputError as error:
            print(f"NOT MEASURED: {error}")
        else:
            print(f"{backend}: {describe(backend)}")
            yield backend


def tests_pass() -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "-rfEs", "tests/gpu"]
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def views(
    backends: list[str], cores: int, rounds: int, folder: Path, release: Path | None
) -> Iterator[bool]:
    release = (release or extract_release(folder)) if "nvdiffrast" in backends else None
    if not release:
        needs = f"nvdiffrast, and git's {RELEASE} or --release"
        print(f"NOT MEASURED: the lead over the release, which needs {needs}.")
    for scene in (bumpy_sphere(TRIANGLES), room(ROOM_TRIANGLES)):
        yield from draw(scene, backends, cores, 3 * rounds)
    for triangles in (TRIANGLES, FEW_TRIANGLES):
        arguments = backends, cores, 3 * rounds, folder, release
        yield from count(bumpy_sphere(triangles), *arguments, has_target=triangles == TRIANGLES)


def claims(backends: list[str], options: argparse.Namespace, folder: Path) -> Iterator[bool]:
    cores = min(len(psutil.Process().cpu_affinity()), gpu_study.CORES)
    yield verdict("cuda runs here", "cuda" in backends)
    if options.only in (None, "tests"):
        yield verdict("the tests pass", tests_pass())
    if options.only in (None, "views"):
        yield from views(backends, cores, options.rounds, folder, options.release)
    if options.only in (None, "study"):
        (folder / "study").mkdir()
        yield from gpu_study.race(folder / "study", backends, cores, options.rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="each time is the best of this many")
    parser.add_argument("--only", choices=["tests", "views", "study"], help="run only this part")
    parser.add_argument(
        "--release",
        type=lambda path: Path(path).resolve(),
        help="release 0.1.0's `src` folder, for a checkout with no history",
    )
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    if not (backends := [*running_backends()]):
        sys.exit("Error: no renderer can use a GPU here.")
    with TemporaryDirectory() as scratch:
        if missed := [*claims(backends, options, Path(scratch))].count(False):
            sys.exit(f"Error: {missed} of the checks above missed.")


if __name__ == "__main__":
    main()
