"""Where a glTF scene's nodes put their meshes: the hierarchy, GPU instances and skins."""

from itertools import count, takewhile
from typing import Any

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.rotations import from_quaternions
from objecttwin.geometry.transforms import affines, compose, transform_points
from objecttwin.meshes.faults import damaged
from objecttwin.meshes.gltf.document import (
    INSTANCING,
    VISIBILITY,
    Document,
    Json,
    extension,
    natural,
)
from objecttwin.meshes.gltf.primitives import Primitive

_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
_NOT_A_TREE = "its nodes form a cycle, or one has two parents"


class Hierarchy:
    """Every node's transform, since a skin's joints may lie outside the scene."""

    def __init__(self, document: Document, posed: list[Json] | None = None) -> None:
        """Places the nodes. `posed` stands for the file's, at one moment of an animation."""
        self._document = document
        self.nodes: list[Json] = posed or document.json.get("nodes", [])
        children = [child for at in range(len(self.nodes)) for child in self._children(at)]
        if len(set(children)) != len(children):
            raise damaged(_NOT_A_TREE)
        self._roots = sorted(set(range(len(self.nodes))) - set(children))
        self.world_from_node: dict[int, Floats] = {}
        pending = [(root, np.eye(4)) for root in self._roots]
        while pending:
            at, world_from_parent = pending.pop()
            world = compose(world_from_parent, _parent_from_node(self.nodes[at]))
            self.world_from_node[at] = world
            pending += [(child, world) for child in self._children(at)]
        if len(self.world_from_node) != len(self.nodes):
            raise damaged(_NOT_A_TREE)

    def shown(self, holding: str = "mesh") -> list[tuple[int, int]]:
        """Lists the default scene's unhidden nodes with a mesh or camera, and which names each.

        Optimizers move a named node's mesh to an unnamed child.
        """
        roots = self._roots
        if self._document.json.get("scenes"):
            scene = self._document.item("scenes", self._document.json.get("scene", 0))
            roots = self._existing(scene.get("nodes", []))
        pending: list[tuple[int, int | None]] = [(root, None) for root in reversed(roots)]
        seen, shown = set(), []
        while pending:
            at, named = pending.pop()
            node = self.nodes[at]
            if at in seen or (extension(node, VISIBILITY) or {}).get("visible") is False:
                continue
            seen.add(at)
            named = at if node.get("name") else named
            if holding in node:
                shown.append((at, at if named is None else named))
            pending += [(child, named) for child in reversed(self._children(at))]
        return shown

    def parents(self) -> dict[int, int]:
        return {child: at for at in range(len(self.nodes)) for child in self._children(at)}

    def copies(self, at: int) -> int:
        counts = {self._document.declared_count(i) for i in self._instanced(at).values()}
        if len(counts) > 1 or 0 in counts:
            raise damaged("its instances' attributes are empty or differ in length")
        return counts.pop() if counts else 1

    def world_from_copies(self, at: int) -> Floats:
        """Gives (k, 4, 4) transforms: one for each GPU instance, or the node's own."""
        instanced = self._instanced(at)
        if not instanced:
            return self.world_from_node[at][None]
        copies = self.copies(at)
        self._document.inflate(2 * copies * np.eye(4).nbytes)
        parts = [
            self._document.real(instanced[key.upper()], len(rest))
            if key.upper() in instanced
            else np.broadcast_to(np.array(rest, float), (copies, len(rest)))
            for key, rest in _AT_REST.items()
        ]
        return np.einsum("ij,njk->nik", self.world_from_node[at], _matrices(*parts))

    def skinned(self, skin_index: Any, primitive: Primitive, positions: Floats) -> Floats:
        """Gives world positions. Joints alone place a skinned mesh: its own node is ignored."""
        skin = self._document.item("skins", skin_index)
        joints = np.stack([self.world_from_node[at] for at in self._existing(skin["joints"])])
        if "inverseBindMatrices" in skin:
            stored = self._document.real(skin["inverseBindMatrices"], 16)
            joints = np.einsum("nij,nkj->nik", joints, stored.reshape(-1, 4, 4)[: len(joints)])
        moved, total = np.zeros_like(positions), np.zeros((len(positions), 1))
        for number in takewhile(lambda number: primitive.has(f"JOINTS_{number}"), count()):
            self._document.inflate(positions.nbytes)
            weights = primitive.attribute(f"WEIGHTS_{number}", 4)
            # Beside a weight of zero, exporters leave any joint number.
            chosen = np.where(weights != 0, primitive.attribute(f"JOINTS_{number}", 4), 0)
            for joint, weight in zip(chosen.T.astype(np.uint32), weights.T[..., None], strict=True):
                moved += weight * transform_points(joints[joint], positions)
                total += weight
        # Quantized weights do not quite sum to one; viewers give a vertex with none to joint 0.
        return np.where(total != 0, moved / total, transform_points(joints[0], positions))

    def _instanced(self, at: int) -> Json:
        return (extension(self.nodes[at], INSTANCING) or {}).get("attributes", {})

    def _children(self, at: int) -> list[int]:
        return self._existing(self.nodes[at].get("children", []))

    def _existing(self, indices: list[Any]) -> list[int]:
        for index in indices:
            self._document.item("nodes", index)
        return [natural(index) for index in indices]


def _parent_from_node(node: Json) -> Floats:
    if "matrix" in node:
        matrix = np.array(node["matrix"], float).reshape(4, 4).T
        if (np.abs(matrix[3] - (0, 0, 0, 1)) > 1e-4).any():
            raise damaged("a node's matrix is not an affine transform listed by columns")
        # Beside a matrix that does nothing, some exporters also write the real transform.
        if (matrix != np.eye(4)).any():
            return matrix
    if node.keys().isdisjoint(_AT_REST):
        return np.eye(4)
    parts = [
        np.array(node.get(k, rest), float).reshape(1, len(rest)) for k, rest in _AT_REST.items()
    ]
    return _matrices(*parts)[0]


def _matrices(translation: Floats, rotation_xyzw: Floats, scale: Floats) -> Floats:
    """Builds the (k, 4, 4) transforms that scale, then rotate, then translate."""
    x, y, z, w = rotation_xyzw.T
    norm = x * x + y * y + z * z + w * w
    rotation = from_quaternions(w, x, y, z, np.where(norm == 0, 0, 2 / norm))
    return affines(rotation * scale[:, None, :], translation)
