"""A small benchmark of furnished scenes, with two made-up methods' predictions."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.digests import file_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import write_json
from objecttwin.demo import furniture
from objecttwin.demo.shapes import Shape
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose, transform_points, yaw
from objecttwin.meshes.appearance import Appearance, Material, linear_from_srgb
from objecttwin.meshes.gltf.writing import Node, write_glb
from objecttwin.scene_bench.blender import GLTF_FROM_BLENDER
from objecttwin.scene_bench.dataset import METADATA, TRUTH

_MARKER, _MANIFEST = ".objecttwin-example", "track.jsonl"
_KINDS = (
    *(furniture.ARMCHAIR, furniture.CHAIR, furniture.ROUND_TABLE, furniture.FLOOR_LAMP),
    *(furniture.CABINET, furniture.STOOL, furniture.SHELF, furniture.COFFEE_TABLE),
)
_CAMERA = {"position": [0, 4.2, 6], "look_at": [0, 0.4, 0], "yfov_deg": 34, "aspect": 4 / 3}
# How far each method errs, and whether it misses an object and all motion.
METHODS = {"careful": (0.04, False), "hasty": (0.15, True)}


class Thing(NamedTuple):
    name: str
    shape: Shape  # in the scene's axes, z up
    travel: Floats  # over one second


def ensure_example(root: Path) -> Path:
    """Writes the example unless it is there, and gives its manifest. Every third scene moves."""
    if (root / _MARKER).exists() and (root / _MANIFEST).exists():
        return root / _MANIFEST
    if root.exists() and any(root.iterdir()) and not (root / _MARKER).exists():
        raise InputError(f"{root} is not empty. Give the example a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    (root / _MARKER).touch()
    lines = []
    for number in range(6):
        rng, moves = np.random.default_rng(number), number % 3 == 2
        sample = f"{'moving' if moves else 'still'}_{number}"
        things = furnish(rng, moves)
        scene = write_scene(root / TRUTH / sample, things)
        write_json(scene.with_name(METADATA), {"camera": _CAMERA}, indent=1)
        lines.append(json.dumps({"sample_id": sample, "sha256": file_digest(scene)}) + "\n")
        for method, (error, is_careless) in METHODS.items():
            write_scene(root / method / sample, reconstruct(things, rng, error, is_careless))
    (root / _MANIFEST).write_text("".join(lines))
    return root / _MANIFEST


def furnish(rng: np.random.Generator, moves: bool = False) -> list[Thing]:
    """Sets five pieces in a rough ring."""
    things = []
    for place, at in enumerate(rng.choice(len(_KINDS), 5, replace=False)):
        kind, angle = _KINDS[at], (place + rng.uniform(-0.15, 0.15)) * 2 * math.pi / 5
        outward = affine(translation=(rng.uniform(1.3, 1.8), 0, 0))
        pose = compose(yaw(angle), outward, yaw(rng.uniform(0, 2 * math.pi)))
        travel = -0.9 * pose[:3, 3] * (moves and place == 0)
        things.append(
            Thing(kind.label, kind.build(kind.draw_size(rng), rng).transformed(pose), travel)
        )
    return things


def reconstruct(
    things: Sequence[Thing], rng: np.random.Generator, error: float, is_careless: bool
) -> list[Thing]:
    """Copies the things with each piece a little off, and the whole in other axes and units."""
    frame = compose(
        affine(np.eye(3) * rng.uniform(0.4, 2), rng.normal(size=3)), yaw(rng.uniform(0, 6))
    )
    found = []
    for name, shape, travel in things[: len(things) - is_careless]:
        middle = np.mean(shape.extent(), axis=0)
        off = affine(np.diag(rng.normal(1, error, 3)), middle + rng.normal(0, error, 3) * (1, 1, 0))
        pose = compose(frame, off, yaw(rng.normal(0, 2 * error)), affine(translation=-middle))
        travel = (frame[:3, :3] * travel).sum(axis=1) * (not is_careless)
        found.append(Thing(name, shape.transformed(pose), travel))
    return found[::-1]


def write_scene(folder: Path, things: Sequence[Thing]) -> Path:
    nodes = []
    for name, shape, travel in things:
        colours, numbers = np.unique(shape.colors, axis=0, return_inverse=True)
        surface = Appearance(
            shape.mesh().transformed(GLTF_FROM_BLENDER),
            face_materials=numbers.repeat(2).astype(np.int32),
            materials=tuple(Material(tuple(one)) for one in linear_from_srgb(colours).tolist()),
        )
        travel_m = tuple(transform_points(GLTF_FROM_BLENDER, travel[None])[0])
        nodes.append(Node(name, surface, travel_m=travel_m if travel.any() else None))
    write_glb(folder / "scene.glb", nodes)
    return folder / "scene.glb"
