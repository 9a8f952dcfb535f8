"""A glTF file's default scene node by node, with its camera, at any moment.

Its node and morph animations are all played together, on one clock.
"""

import math
import re
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import unit
from objecttwin.meshes.appearance import Appearance, join_surfaces
from objecttwin.meshes.faults import BadMeshFile, damaged
from objecttwin.meshes.gltf.document import Document, Json, extension, natural
from objecttwin.meshes.gltf.nodes import Hierarchy
from objecttwin.meshes.gltf.scene import check_declared, place, primitives_of

_PATHS = ("translation", "rotation", "scale", "weights")


@dataclass(frozen=True)
class _Channel:
    times_s: Floats  # (k,)
    values: Floats  # (k, 1, width); a spline's is (k, 3, width): in-tangent, value, out-tangent
    interpolation: str
    is_rotation: bool

    def at(self, time_s: float) -> Floats:
        """Gives the value at a time. Before the first key and after the last, it is held."""
        keys = self.values[:, self.values.shape[1] // 2]
        later = int(np.searchsorted(self.times_s, time_s, side="right"))
        earlier = max(later - 1, 0)
        if later in (0, len(keys)) or self.interpolation == "STEP":
            return keys[earlier]
        gap_s = self.times_s[later] - self.times_s[earlier]
        t = (time_s - self.times_s[earlier]) / gap_s
        start, end = keys[earlier], keys[later]
        if self.interpolation == "CUBICSPLINE":
            leaving, arriving = self.values[earlier, 2], self.values[later, 0]
            bend = gap_s * t * (1 - t) * ((1 - t) * leaving - t * arriving)
            return start + t * t * (3 - 2 * t) * (end - start) + bend
        return _slerp(unit(start), unit(end), t) if self.is_rotation else start + t * (end - start)


def _slerp(start: Floats, end: Floats, t: float) -> Floats:
    """Interpolates along the shorter arc. The result is not of unit length."""
    cos = float((start * end).sum())
    turns = math.acos(min(abs(cos), 1)) / math.pi
    first, second = (share * np.sinc(share * turns) for share in (1 - t, t))
    return first * start + math.copysign(second, cos) * end


class Animation:
    """Where several animations drive one property of a node, the first in the file does."""

    def __init__(self, document: Document) -> None:
        self._nodes: list[Json] = document.json.get("nodes", [])
        self._channels: dict[tuple[int, str], _Channel] = {}
        for animation in document.json.get("animations", []):
            for channel in animation["channels"]:
                target = _target(channel["target"])
                if target and target not in self._channels:
                    document.item("nodes", target[0])
                    sampler = animation["samplers"][natural(channel["sampler"])]
                    self._channels[target] = _read(document, sampler, target[1])
        ends = [float(one.times_s[end]) for one in self._channels.values() for end in (0, -1)]
        self.span_s = (min(ends, default=0.0), max(ends, default=0.0))

    def nodes_at(self, time_s: float) -> list[Json]:
        nodes = [dict(node) for node in self._nodes]
        for (at, path), channel in self._channels.items():
            nodes[at][path] = channel.at(time_s).tolist()
            if path != "weights":
                nodes[at].pop("matrix", None)
        return nodes


def _target(target: Json) -> tuple[int, str] | None:
    """Gives the node and property that a channel drives; None for a material's colour, say."""
    if pointer := extension(target, "KHR_animation_pointer"):
        found = re.fullmatch(r"/nodes/(\d+)/(.*)", pointer["pointer"])
        if found and found[2] not in _PATHS:
            raise BadMeshFile(f"animates a node's {found[2][:80]!r}, which is not supported.")
        return (int(found[1]), found[2]) if found else None
    is_ours = "node" in target and target["path"] in _PATHS
    return (natural(target["node"]), target["path"]) if is_ours else None


def _read(document: Document, sampler: Json, path: str) -> _Channel:
    times_s = document.real(sampler["input"], 1)[:, 0]
    if not (len(times_s) and np.isfinite(times_s).all() and (np.diff(times_s) >= 0).all()):
        raise damaged("an animation's times are not in order")
    interpolation = sampler.get("interpolation", "LINEAR")
    per_key = {"STEP": 1, "LINEAR": 1, "CUBICSPLINE": 3}[interpolation]
    width = {"weights": 1, "rotation": 4}.get(path, 3)
    values = document.real(sampler["output"], width).reshape(len(times_s), per_key, -1)
    return _Channel(times_s, values, interpolation, path == "rotation")


class Stage:
    """Use it inside `refusing_malformed`."""

    def __init__(self, path: Path) -> None:
        self.document = document = Document(path)
        self.animation = Animation(document)
        self.at_rest = Hierarchy(document)
        shown = [at for at, _ in self.at_rest.shown()]
        check_declared(document, self.at_rest, shown)
        primitives = cache(partial(primitives_of, document))
        self.primitives = {
            at: found for at in shown if (found := primitives(self.at_rest.nodes[at]["mesh"]))
        }

    def surfaces(self, time_s: float, *, painted: bool) -> dict[int, Appearance]:
        """Gives each node's surface, in the world's axes. They lack their list of materials."""
        posed = self._posed(time_s)
        return {
            at: join_surfaces([place(self.document, posed, at, one, painted) for one in primitives])
            for at, primitives in self.primitives.items()
        }

    def camera(self, time_s: float) -> tuple[Json, Floats] | None:
        """Gives the scene's first camera, and `world_from_camera`."""
        for at, _ in self.at_rest.shown("camera"):
            lens = self.document.item("cameras", self.at_rest.nodes[at]["camera"])
            return lens, self._posed(time_s).world_from_node[at]
        return None

    def _posed(self, time_s: float) -> Hierarchy:
        return Hierarchy(self.document, self.animation.nodes_at(time_s))
