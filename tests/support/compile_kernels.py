"""Compiles numba's kernels before the tests, half on each of two cores.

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
    import_module("objecttwin.assets.scenes.solving")


if __name__ == "__main__":
    with TemporaryDirectory() as name, ProcessPoolExecutor(2) as pool:
        parts = of_studies, of_the_scene_benchmark
        for done in [pool.submit(part, Path(name, part.__name__)) for part in parts]:
            done.result()
