"""Blender, headless and with the scripts inside a file disabled."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.programs import run_to_end
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import affine, compose
from objecttwin.meshes import refuse_placeholder
from objecttwin.meshes.appearance import Appearance, join_surfaces
from objecttwin.meshes.faults import NO_TRIANGLES, BadMeshFile, blaming, check_counts
from objecttwin.scene_bench import blender_worker
from objecttwin.scene_bench.scene import ORTHOGRAPHIC, Scene, View, group_nodes
from objecttwin.scene_bench.settings import Settings

GLTF_FROM_BLENDER = affine([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
_FLAGS = ("--background", "--factory-startup", "--disable-autoexec", "-noaudio")
_TIMEOUT_S = 3600


@dataclass(frozen=True)
class Blender:
    program: str
    version: str
    threads: int = 1

    @contextmanager
    def asked(self, path: Path, **order: Any) -> Iterator[tuple[dict[str, Any], Path]]:
        """Gives the worker's answer about a scene file, and the folder of what else it wrote."""
        with TemporaryDirectory() as scratch, blaming(path):
            refuse_placeholder(path)
            order_file, answer_file = Path(scratch, "order.json"), Path(scratch, "answer.json")
            order_file.write_text(json.dumps({"path": str(path.absolute()), **order}))
            flags = [*_FLAGS, "--threads", str(self.threads), "--python", blender_worker.__file__]
            said = _run([self.program, *flags, "--", str(order_file)], scratch)
            if not answer_file.exists():
                last = " | ".join(line for line in said.splitlines()[-6:] if line.strip())
                raise BadMeshFile(f"stopped Blender, whose last words were: {last}")
            answer = json.loads(answer_file.read_text())
            if "refusal" in answer:
                raise BadMeshFile(answer["refusal"])
            yield answer, Path(scratch)

    def read(self, path: Path, settings: Settings, times_s: Sequence[float] | None) -> Scene:
        """Reads a scene as Blender evaluates it, with modifiers, constraints and instances."""
        with self.asked(path, times_s=times_s, frames=settings.frames) as (answer, folder):
            with np.load(folder / "arrays.npz") as arrays:
                moments = [_by_node(parts, arrays) for parts in answer["moments"]]
            if not moments[0]:
                raise BadMeshFile(NO_TRIANGLES)
            if any(one.keys() != moments[0].keys() for one in moments):
                raise BadMeshFile("has objects that come and go. Keep each for the whole clip.")
            groups = group_nodes(moments[0], dict(answer["parents"]), settings)

            def painted(moment: int) -> Appearance:
                return join_surfaces([moments[moment][at] for one in groups.values() for at in one])

            def view_at(time_s: float) -> View | None:
                times = answer["times_s"]
                if (view := answer["views"][times.index(time_s) if len(times) > 1 else 0]) is None:
                    return None
                if not view["is_perspective"]:
                    raise InputError(f"{path}: {ORTHOGRAPHIC}")
                pose = compose(GLTF_FROM_BLENDER, np.array(view["world_from_camera"]))
                return View(pose, *view["lens"])

            meshes = [
                [join([surfaces[at].mesh for at in one]) for one in groups.values()]
                for surfaces in moments
            ]
            names = [answer["names"][at] for at in groups]
            return Scene(path, names, answer["times_s"], meshes, painted, view_at)


def find_blender(typed: str) -> Blender:
    fix = "Give --blender_bin the path of Blender's program."
    if (program := shutil.which(Path(typed).expanduser())) is None:
        raise InputError(f"{typed}: is not a program that can be run. {fix}")
    program = str(Path(program).absolute())
    for line in _run([program, "--version"]).splitlines():
        if line.startswith("Blender "):
            return Blender(program, line.strip())
    raise InputError(f"{typed}: does not answer --version as Blender does. {fix}")


def _run(command: list[str], folder: str | None = None) -> str:
    status, said = run_to_end(command, _TIMEOUT_S, folder)
    return f"nothing, for {_TIMEOUT_S} seconds" if status is None else said


def _by_node(parts: list[dict[str, Any]], arrays: Any) -> dict[int, Appearance]:
    """Joins the parts by node, each in one plain colour: enough to break an alignment's ties."""
    nodes: dict[int, list[Appearance]] = {}
    triangles = 0
    for part in parts:
        mesh = Mesh(*(arrays[f"{name}_{part['key']}"] for name in ("vertices", "faces")))
        check_counts(triangles=(triangles := triangles + len(mesh.faces)))
        mesh = mesh.transformed(compose(GLTF_FROM_BLENDER, np.array(part["world_from_part"])))
        colours = np.tile(np.float32(part["colour"]), (len(mesh.vertices), 1))
        nodes.setdefault(part["node"], []).append(
            Appearance(mesh, colours).without_unused_vertices()
        )
    return {node: join_surfaces(nodes[node]) for node in sorted(nodes)}
