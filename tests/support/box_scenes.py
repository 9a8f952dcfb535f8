"""Scenes of plain boxes for the scene benchmark, and running it in this process."""

import csv
import json

import numpy as np
from scipy.spatial.transform import Rotation
from support.mesh_files import Gltf
from support.tiny_study import pending

from objecttwin.formats.job_names import BENCH
from objecttwin.formats.layout import Layout
from objecttwin.geometry.transforms import affine
from objecttwin.scene_bench.geometry import score_geometry
from objecttwin.scene_bench.request import Flags, Request
from objecttwin.scene_bench.scene import read_gltf
from objecttwin.scene_bench.settings import Settings
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_batch
from objecttwin.workflow.batching import Batcher

CUBE = np.array(list(np.ndindex(2, 2, 2)), np.float32) - 0.5
_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
CUBE_FACES = np.array([t for a, b, c, d in _QUADS for t in ((a, b, c), (a, c, d))], np.uint32)
COLOURS = [(0.8, 0.05, 0.05), (0.05, 0.6, 0.05), (0.05, 0.05, 0.8), (0.7, 0.6, 0.05)]
GEOMETRY = ("scene_iou_aabb", "scene_iou_obb", "object_iou_aabb", "object_iou_obb")


def box(at, sides=(1, 1, 1), yaw_deg=0, colour=0, to=None):
    """`to` is where it is after one second."""
    turn = Rotation.from_euler("y", yaw_deg, degrees=True).as_quat().tolist()
    node = {"translation": list(at), "scale": list(sides), "rotation": turn}
    return {"node": node, "colour": COLOURS[colour], "to": to}


THREE = [
    box((-2, 0, 0), (1, 2, 1), 20, 0),
    box((1, 0, 1), (1.5, 1, 0.5), 50, 1),
    box((2, 1, -2), (1, 0.5, 2), 0, 2),
]


def similarity(seed, scale=None):
    rng = np.random.default_rng(seed)
    scale = scale or np.exp(rng.uniform(-2, 2))
    return affine(scale * Rotation.random(random_state=seed).as_matrix(), rng.normal(size=3) * 3)


def save(folder, boxes, wrapper=None, camera=False):
    """`wrapper` is the (4, 4) of a node round them all. The camera looks down -z from z = 10."""
    gltf, roots = Gltf(), []
    for one in boxes:
        paint = {"baseColorFactor": [*one["colour"], 1], "metallicFactor": 0}
        material = gltf.add("materials", pbrMetallicRoughness=paint)
        mesh = gltf.mesh(CUBE, CUBE_FACES, material=material)
        roots.append(gltf.add("nodes", mesh=mesh, **one["node"]))
        if one["to"]:
            animate(gltf, roots[-1], "translation", [0, 1], [one["node"]["translation"], one["to"]])
    if wrapper is not None:
        roots = [gltf.add("nodes", children=roots, matrix=wrapper.T.ravel().tolist())]
    if camera:
        lens = {"yfov": 2 * np.arctan(0.4), "aspectRatio": 1.5, "znear": 0.1}
        number = gltf.add("cameras", type="perspective", perspective=lens)
        roots.append(gltf.add("nodes", camera=number, translation=[0, 0, 10]))
    gltf.json["scenes"] = [{"nodes": roots}]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scene.glb").write_bytes(gltf.glb())
    return folder / "scene.glb"


def animate(gltf, node, path, times_s, values, **more):
    sampler = {"input": gltf.accessor(times_s), "output": gltf.accessor(values), **more}
    channel = {"sampler": 0, "target": {"node": node, "path": path}}
    gltf.add("animations", channels=[channel], samplers=[sampler])


def scores(true_file, predicted_file, **settings):
    settings = Settings(**settings)
    truth = read_gltf(true_file, settings, None)
    times_s = truth.times_s if len(truth.times_s) > 1 else None
    return score_geometry(truth, read_gltf(predicted_file, settings, times_s), settings)["metrics"]


class Bench:
    """Plans and does the jobs as Snakemake would."""

    def __init__(self, folder):
        self.root, self.out = folder / "data", folder / "out"
        self.protocol = folder / "protocol.json"

    def run(self, settings=(), metrics=("geometry",), **flags):
        """The last job's message if it fails, else None."""
        self.protocol.write_text(json.dumps({"resolution": 60, "frames": 3, **dict(settings)}))
        layout = Layout(self.out)
        request = Request(Flags(self.root, protocol=self.protocol, metrics=metrics, **flags))
        planner = Planner(request.write(layout, None), layout, is_bench=True)
        planner.plan(BENCH)
        self.started = [plan.name for plan in pending(planner)]
        for name in self.started:
            Batcher(planner).named(name).write(layout)
            layout.receipt(name).unlink(missing_ok=True)
            if run_batch(str(self.out), name, "1"):
                return layout.failure(name).read_text()
        return None

    def rows(self):
        with (self.out / "results_per_sample.csv").open(encoding="utf-8") as file:
            return {(row["model"], row["sample_id"]): row for row in csv.DictReader(file)}

    def value(self, metric, model="m", sample="a"):
        return float(self.rows()[model, sample][metric])

    def json(self, name="results_summary.json"):
        return json.loads((self.out / name).read_text())
