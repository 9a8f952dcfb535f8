"""A study small enough to run in a fraction of a second, and a way to run it without Snakemake."""

import logging
import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.parquet as pq
import trimesh
import yaml
from PIL import Image
from support.recalling import recalling

from objecttwin import render_depth
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.jobs.job import Job
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_job
from objecttwin.steps.tidying import Tidier
from objecttwin.workflow.batching import Batcher

SHAPE = (120, 160)
INTRINSICS = np.array([[150.0, 0, 79.5], [0, 150.0, 59.5], [0, 0, 1]])
# Takes a z-up mesh to glTF's y-up.
Y_UP_FROM_Z_UP = trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0])


def block(size, centre):
    return trimesh.creation.box(size).apply_translation(centre)


def chair(back=0.5):
    """No symmetry: a seat, a back and one arm. It stands on z = 0."""
    return trimesh.util.concatenate(
        [
            block((0.6, 0.4, 0.4), (0, 0, 0.2)),
            block((0.6, 0.1, back), (0, 0.15, 0.4 + back / 2)),
            block((0.1, 0.3, 0.2), (0.25, -0.05, 0.5)),
        ]
    )


def posed(mesh, yaw_rad=0.0, at=(0, 0, 0), scale=1.0):
    turn = trimesh.transformations.rotation_matrix(yaw_rad, [0, 0, 1])
    return mesh.copy().apply_scale(scale).apply_transform(turn).apply_translation(at)


def furniture(variant=0):
    return {
        "chair_1": posed(chair(0.5 + 0.1 * variant), 0.4 + variant, (-0.55, 0.1, 0)),
        "crate_1": posed(block((0.7, 0.4, 0.3), (0, 0, 0.15)), 1.1 - variant, (0.55, -0.1, 0)),
    }


def looking_at(eye, target):
    """`camera_from_world`, in OpenCV axes, for a z-up world."""
    forward = np.subtract(target, eye) / np.linalg.norm(np.subtract(target, eye))
    right = np.cross(forward, [0, 0, 1])
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    pose[:3, 3] = -pose[:3, :3] @ eye
    return pose


def ring(count=8, radius=2.4):
    angles = 0.2 + np.arange(count) * 2 * np.pi / count
    return [looking_at((radius * np.cos(a), radius * np.sin(a), 1.5), (0, 0, 0.3)) for a in angles]


def write_scene(folder, objects, poses=None, new_from_world=None, occluders=()):
    """A `frames` scene of these scans on a floor, optionally stored in another world frame."""
    poses = ring() if poses is None else poses
    new_from_world = np.eye(4) if new_from_world is None else new_from_world
    objects = objects | {"floor": block((8, 8, 0.1), (0, 0, -0.05))}
    for part in ("color", "depth", "poses", "objects"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    np.savetxt(folder / "intrinsics.txt", INTRINSICS)
    for name, mesh in objects.items():
        moved = mesh.copy().apply_transform(new_from_world)
        moved.export(folder / "objects" / f"{name}.obj", digits=12)
    everything = trimesh.util.concatenate([*objects.values(), *occluders])
    depths = render_depth(everything.vertices, everything.faces, INTRINSICS, np.array(poses), SHAPE)
    for frame, (pose, depth_m) in enumerate(zip(poses, depths, strict=True)):
        depth_mm = np.rint(np.nan_to_num(depth_m, posinf=0) * 1000).astype(np.uint16)
        Image.fromarray(depth_mm).save(folder / "depth" / f"{frame}.png")
        stripes = np.stack([depth_mm // step % 256 for step in (1, 3, 11)], axis=2)
        Image.fromarray(stripes.astype(np.uint8)).save(folder / "color" / f"{frame}.png")
        np.savetxt(folder / "poses" / f"{frame}.txt", pose @ np.linalg.inv(new_from_world))


@cache
def _scene_files(variant):
    with TemporaryDirectory() as name:
        write_scene(Path(name), furniture(variant))
        return file_bytes(Path(name))


def write_asset(path, z_up_mesh):
    path.parent.mkdir(parents=True, exist_ok=True)
    z_up_mesh.copy().apply_transform(Y_UP_FROM_Z_UP).export(path)


def frames_domain(root="captures", **more):
    return {
        "format": "frames",
        "root": str(root),
        "color": "color/*.png",
        "depth": "depth/*.png",
        "depth_units_per_m": 1000,
        "intrinsics": "intrinsics.txt",
        "poses": "poses/*.txt",
        "pose_direction": "camera_from_world",
        "objects": "objects/*.obj",
        "up": "z",
    } | more


class TinyStudy:
    """Domain `room`: scenes with a `chair_1` and a `crate_1`. Generator `made`: near misses.

    Change `content`, then `run`. Results go to `folder/results`. To be quick, it has neither
    `fitted` nor the surface measures until `scoring` is removed, and no pictures until `report` is.
    If it `recalls`, it copies what other tests have computed: see `support/recalling.py`.
    """

    recalls = False

    def __init__(self, folder, scenes=("a", "b")):
        self.folder, self.file, self.results = folder, folder / "study.yaml", folder / "results"
        self.content = {
            "domains": {"room": frames_domain()},
            "generators": {"made": {"assets": "assets/{scene}/{instance}.glb"}},
            "statistics": {"replicates": 200},
            "scoring": {"fitted": False, "surface": False},
            "report": {"pictures": 0},
        }
        for variant, scene in enumerate(scenes):
            self.add_scene(scene, variant)
        self.save()

    def add_scene(self, scene, variant):
        for name, content in _scene_files(variant).items():
            path = self.folder / "captures" / scene / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        write_asset(self.asset(scene, "chair_1"), chair(0.3 + 0.01 * variant))
        write_asset(self.asset(scene, "crate_1"), block((0.7, 0.5, 0.4 + variant / 50), (0, 0, 0)))

    def asset(self, scene, instance):
        return self.folder / "assets" / scene / f"{instance}.glb"

    def save(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file.write_text(yaml.safe_dump(self.content, allow_unicode=True), encoding="utf-8")
        return self.file

    def run(self, *target, **options):
        with recalling() if self.recalls else nullcontext():
            return run_in_process(self.save(), self.results, *target, **options)

    def fill_store(self, *steps, results=None):
        """Computes ahead for a command, whose jobs then all run but load no heavy library."""
        store = (results or self.results) / "store"
        with TemporaryDirectory() as elsewhere, recalling():
            for step in steps:
                run_in_process(self.save(), Path(elsewhere), step, store=store)

    def table(self, name, **where):
        return read_rows(self.results / "tables" / f"{name}.parquet", **where)


def read_rows(path, **where):
    rows = pq.read_table(path).to_pylist()
    return [row for row in rows if all(row[column] == value for column, value in where.items())]


def file_bytes(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


class Run(logging.Handler):
    """The jobs that `started`, and what they `computed`, such as "score room/a/made chair_1".

    The findings that they computed, such as "freeze room/a (level)", are `tested`.
    """

    def __init__(self):
        super().__init__()
        self.started, self.computed, self.tested = [], set(), set()

    def emit(self, record):
        verb, _, what = record.getMessage().partition(" ")
        if verb == "computed":
            (self.tested if what.endswith(")") else self.computed).add(what.replace("/", " ", 1))


def pending(planner):
    """The planned jobs that have to run, in an order in which they can."""
    return [plan for name, plan in planner.plans.items() if not planner.is_done(name)]


def run_in_process(study_file, results, step="tables", *ids, store=None, forced=(), threads=1):
    """Plans a job and runs all that it needs, in order. An InputError comes straight out."""
    layout, run, logger = Layout(results), Run(), logging.getLogger("objecttwin")
    results.mkdir(parents=True, exist_ok=True)
    planner = Planner(study_file, layout, store, forced=forced)
    planner.plan(job_name(step, *ids))
    logger.setLevel(logging.INFO)
    logger.addHandler(run)
    try:
        plans, tidier = pending(planner), Tidier(planner)
        for plan in plans:
            tidier.withdraw(plan.name)
        for plan in plans:
            run.started.append(plan.name)
            run_job(Job(layout, plan, threads))
        run.told = tidier.finish({name for name in planner.plans if layout.receipt(name).exists()})
    finally:
        logger.removeHandler(run)
    return run


def batch_command(planner, job):
    """Writes the plan of the job's batch, and gives the command that Snakemake would run."""
    batch = Batcher(planner).named(job)
    batch.write(planner.layout)
    return [sys.executable, "-m", "objecttwin.steps", planner.layout.root, batch.name, "1"]
