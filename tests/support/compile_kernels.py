"""Compiles numba's kernels before the tests, shared between two cores.

In a new checkout, every worker and job that needed one at the same time would compile it.
"""

from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory


def of_studies(folder):
    from support.tiny_study import TinyStudy

    study = TinyStudy(folder, ["a"])
    del study.content["scoring"]
    study.run("score", "room", "a", "made")


def of_the_scene_benchmark(folder):
    from support.box_scenes import THREE, save, scores

    scene = save(folder, THREE)
    scores(scene, scene)


def of_scenes_and_twins(_):
    from support.tiny_study import block

    from objecttwin.geometry.mesh import Mesh
    from objecttwin.meshes.mass import solid_of

    cube = block((1, 1, 1), (0, 0, 0))
    solid_of(Mesh(cube.vertices, cube.faces))
    for kernels in (
        "protocol.contacts.grounding",
        "assets.scenes.solving",
        "controls.reshaping.search",
    ):
        import_module(f"objecttwin.{kernels}")


if __name__ == "__main__":
    with TemporaryDirectory() as name, ProcessPoolExecutor(2) as pool:
        parts = of_studies, of_the_scene_benchmark, of_scenes_and_twins
        for done in [pool.submit(part, Path(name, part.__name__)) for part in parts]:
            done.result()
