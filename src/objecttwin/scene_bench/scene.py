"""A scene as objects at some moments, in glTF's axes (y up) whichever file it came from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from objecttwin.base.limits import MAX_SCENE_OBJECTS
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.meshes import check_surface, refuse_placeholder
from objecttwin.meshes.appearance import Appearance, join_surfaces
from objecttwin.meshes.faults import BadMeshFile, blaming
from objecttwin.meshes.gltf.document import refusing_malformed
from objecttwin.meshes.gltf.paint import materials
from objecttwin.meshes.gltf.stage import Stage
from objecttwin.scene_bench.settings import Settings

ORTHOGRAPHIC = "has a camera that is not a perspective one. Change it, or use --metrics geometry."


class View(NamedTuple):
    """A camera that looks along its -z, with y up. A shift is a share of the picture's side."""

    world_from_camera: Floats
    yfov_rad: float
    aspect: float
    shift: tuple[float, float] = (0, 0)


@dataclass(frozen=True, eq=False)
class Scene:
    path: Path
    names: list[str]
    times_s: list[float]  # a still scene has one
    moments: list[list[Mesh]]  # by time, then object
    painted: Callable[[int], Appearance]  # a moment's objects as one surface, in the same order
    view_at: Callable[[float], View | None]  # the file's own camera, by the time

    def __post_init__(self) -> None:
        for whole in self.wholes:  # a reader makes its scene inside `blaming`, which names the file
            check_surface(whole)

    def moment(self, number: int) -> int:
        """Gives the moment for a time's number. A still scene's one serves for every time."""
        return min(number, len(self.moments) - 1)

    @cached_property
    def wholes(self) -> list[Mesh]:
        return [join(objects) for objects in self.moments]

    @cached_property
    def size(self) -> float:
        """The diagonal of the axis-aligned box round the scene, at its largest."""
        sides = np.array([[np.ptp(axis) for axis in one.vertices.T] for one in self.wholes])
        return float(np.sqrt((sides * sides).sum(axis=1)).max())


def group_nodes(
    with_mesh: Collection[int], parents: Mapping[int, int], settings: Settings
) -> dict[int, list[int]]:
    """Gives each object's top node, and its nodes that have a mesh.

    Only nodes with a mesh on or below them count, so a camera or a light is no object. A lone
    top node with no mesh of its own is a wrapper, and its children take its place.
    """
    if settings.objects == "meshes":
        groups = {node: [node] for node in with_mesh}
    else:
        lines = {node: [node] for node in with_mesh}
        for line in lines.values():
            while line[-1] in parents:
                line.append(parents[line[-1]])
        while len(tops := {line[-1] for line in lines.values()}) == 1 and tops.isdisjoint(lines):
            for line in lines.values():
                line.pop()
        groups = defaultdict(list)
        for node, line in lines.items():
            groups[line[-1]].append(node)
    if len(groups) > MAX_SCENE_OBJECTS:
        raise BadMeshFile(
            f"has more than the {MAX_SCENE_OBJECTS:,} objects allowed. Group its nodes."
        )
    return groups


def read_gltf(path: Path, settings: Settings, times_s: Sequence[float] | None) -> Scene:
    """Reads a scene. An animated one is sampled at `times_s`, or else evenly over its own clip."""

    @contextmanager
    def reading() -> Iterator[None]:
        with blaming(path), refusing_malformed():
            yield

    @reading()
    def painted(moment: int) -> Appearance:
        surfaces = stage.surfaces(times[moment], painted=True)
        whole = join_surfaces([surfaces[node] for nodes in groups.values() for node in nodes])
        return replace(whole, materials=materials(stage.document))

    @reading()
    def view_at(time_s: float) -> View | None:
        if (camera := stage.camera(time_s)) is None:
            return None
        if (lens := camera[0].get("perspective")) is None:
            raise BadMeshFile(ORTHOGRAPHIC)
        return View(camera[1], float(lens["yfov"]), float(lens.get("aspectRatio", 1)))

    with reading():
        refuse_placeholder(path)
        stage = Stage(path)
        groups = group_nodes(stage.primitives, stage.at_rest.parents(), settings)
        start_s, end_s = stage.animation.span_s
        times = [start_s]
        if end_s > start_s:
            times = list(times_s or np.linspace(start_s, end_s, settings.frames).tolist())
        moments = []
        for time_s in times:
            surfaces = stage.surfaces(time_s, painted=False)
            moments.append([join([surfaces[at].mesh for at in one]) for one in groups.values()])
        names = [str(stage.at_rest.nodes[at].get("name") or f"node {at}") for at in groups]
        return Scene(path, names, times, moments, painted, view_at)
