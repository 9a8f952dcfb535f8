"""A small benchmark of furnished scenes, with two made-up methods' predictions."""

import json
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from objecttwin.demo import furniture
from objecttwin.demo.shapes import Shape
from objecttwin.errors import InputError
from objecttwin.files import write_json
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose, yaw
from objecttwin.scene_bench.blender import GLTF_FROM_BLENDER
from objecttwin.scene_bench.dataset import METADATA, TRUTH
from objecttwin.store.digests import file_digest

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


def ensure_example(root: Path, n_samples: int = 6) -> Path:
    """Returns the track manifest. Every third scene moves."""
    if (root / _MARKER).exists() and (root / _MANIFEST).exists():
        return root / _MANIFEST
    if root.exists() and any(root.iterdir()) and not (root / _MARKER).exists():
        raise InputError(f"{root} is not empty. Give the example a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    (root / _MARKER).touch()
    lines = []
    for number in range(n_samples):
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
    """Five pieces in a rough ring."""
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
    """Each piece a little off, and the whole in other axes and units."""
    frame = compose(
        affine(np.eye(3) * rng.uniform(0.4, 2), rng.normal(size=3)), yaw(rng.uniform(0, 6))
    )
    found = []
    for name, shape, travel in things[: len(things) - is_careless]:
        middle = np.mean(shape.bounds(), axis=0)
        off = affine(np.diag(rng.normal(1, error, 3)), middle + rng.normal(0, error, 3) * (1, 1, 0))
        pose = compose(frame, off, yaw(rng.normal(0, 2 * error)), affine(translation=-middle))
        travel = (frame[:3, :3] * travel).sum(axis=1) * (not is_careless)
        found.append(Thing(name, shape.transformed(pose), travel))
    return found[::-1]


def write_scene(folder: Path, things: Sequence[Thing]) -> Path:
    """A GLB, written here since trimesh writes no animation."""
    parts: dict[str, list[Any]] = {
        key: [] for key in ("nodes", "meshes", "accessors", "bufferViews")
    }
    binary, channels, samplers = bytearray(), [], []

    def add(kind: str, **item: Any) -> int:
        parts[kind].append(item)
        return len(parts[kind]) - 1

    def accessor(values: Any, dtype: str = "<f4") -> int:
        rows = np.asarray(values, dtype)
        view = add("bufferViews", buffer=0, byteOffset=len(binary), byteLength=rows.nbytes)
        binary.extend(rows.tobytes())
        ends = {"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()}
        kinds = {"type": "VEC3" if rows.shape[1] == 3 else "SCALAR", "count": len(rows)}
        component = 5126 if dtype == "<f4" else 5125
        return add("accessors", bufferView=view, componentType=component, **kinds, **ends)

    materials: list[Any] = []
    for name, shape, travel in things:
        primitives = []
        for piece in shape.transformed(GLTF_FROM_BLENDER).by_color():
            mesh, linear = piece.mesh(), ((piece.colors[0] / 255) ** 2.2).tolist()
            indices = accessor(mesh.faces.reshape(-1, 1), "<u4")
            points = {"POSITION": accessor(mesh.vertices)}
            primitives.append(
                {"attributes": points, "indices": indices, "material": len(materials)}
            )
            matte = {"baseColorFactor": [*linear, 1], "metallicFactor": 0}
            materials.append({"pbrMetallicRoughness": matte})
        node = add("nodes", name=name, mesh=add("meshes", primitives=primitives))
        if travel.any():
            path = [np.zeros(3), (GLTF_FROM_BLENDER[:3, :3] * travel).sum(axis=1)]
            channels.append(
                {"sampler": len(samplers), "target": {"node": node, "path": "translation"}}
            )
            samplers.append({"input": accessor([[0], [1]]), "output": accessor(path)})
    described = parts | {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(range(len(things)))}],
        "materials": materials,
        "buffers": [{"byteLength": len(binary)}],
        **({"animations": [{"channels": channels, "samplers": samplers}]} if channels else {}),
    }
    text = json.dumps(described).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(binary), b"BIN\0") + binary
    folder.mkdir(parents=True, exist_ok=True)
    (path_out := folder / "scene.glb").write_bytes(
        struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
    )
    return path_out
