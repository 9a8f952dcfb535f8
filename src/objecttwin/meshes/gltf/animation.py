"""A glTF file's node and morph animations, all played together on one clock."""

import math
import re
from dataclasses import dataclass

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import unit
from objecttwin.meshes.faults import BadMeshFile, damaged
from objecttwin.meshes.gltf import accessors
from objecttwin.meshes.gltf.document import Document, Json, extension, natural

_PATHS = ("translation", "rotation", "scale", "weights")


@dataclass(frozen=True)
class _Channel:
    times_s: Floats  # (k,)
    values: Floats  # (k, 1, width); a spline's is (k, 3, width): in-tangent, value, out-tangent
    interpolation: str
    is_rotation: bool

    def at(self, time_s: float) -> Floats:
        """Before the first key and after the last, the value is held."""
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
    """Along the shorter arc. The result is not of unit length."""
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
    """None for what moves no node, such as a material's colour."""
    if pointer := extension(target, "KHR_animation_pointer"):
        found = re.fullmatch(r"/nodes/(\d+)/(.*)", pointer["pointer"])
        if found and found[2] not in _PATHS:
            raise BadMeshFile(f"animates a node's {found[2][:80]!r}, which is not supported.")
        return (int(found[1]), found[2]) if found else None
    is_ours = "node" in target and target["path"] in _PATHS
    return (natural(target["node"]), target["path"]) if is_ours else None


def _read(document: Document, sampler: Json, path: str) -> _Channel:
    times_s = accessors.real(document, sampler["input"], 1)[:, 0]
    if not (len(times_s) and np.isfinite(times_s).all() and (np.diff(times_s) >= 0).all()):
        raise damaged("an animation's times are not in order")
    interpolation = sampler.get("interpolation", "LINEAR")
    per_key = {"STEP": 1, "LINEAR": 1, "CUBICSPLINE": 3}[interpolation]
    width = {"weights": 1, "rotation": 4}.get(path, 3)
    values = accessors.real(document, sampler["output"], width).reshape(len(times_s), per_key, -1)
    return _Channel(times_s, values, interpolation, path == "rotation")
