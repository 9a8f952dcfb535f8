"""A glTF file's default scene node by node, with its camera, at any moment."""

from functools import cache, partial
from pathlib import Path

from objecttwin.geometry.arrays import Floats
from objecttwin.meshes.appearance import Appearance, join_surfaces
from objecttwin.meshes.gltf.animation import Animation
from objecttwin.meshes.gltf.document import Document, Json
from objecttwin.meshes.gltf.nodes import Hierarchy
from objecttwin.meshes.gltf.scene import check_declared, place, primitives_of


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
        """By node, in the world's axes. They lack their list of materials."""
        posed = self._posed(time_s)
        return {
            at: join_surfaces([place(self.document, posed, at, one, painted) for one in primitives])
            for at, primitives in self.primitives.items()
        }

    def camera(self, time_s: float) -> tuple[Json, Floats] | None:
        """The scene's first camera, and `world_from_camera`."""
        for at, _ in self.at_rest.shown("camera"):
            lens = self.document.item("cameras", self.at_rest.nodes[at]["camera"])
            return lens, self._posed(time_s).world_from_node[at]
        return None

    def _posed(self, time_s: float) -> Hierarchy:
        return Hierarchy(self.document, self.animation.nodes_at(time_s))
