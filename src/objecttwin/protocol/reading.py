"""Opening a frozen scene to score meshes against it."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.formats.frozen.files import SCENE_FILE, read_arrays
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.layout import Layout
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.instance import FrozenInstance, FrozenView, SourceImages

if TYPE_CHECKING:
    from objecttwin.protocol.scoring import Scorer

# Now, since building a deferred model on several threads at once fails in older pydantic.
Protocol.model_rebuild()


class FrozenScene(Mapping[str, "Scorer"]):
    """A scene's included instances by id, each read from disk when it is asked for."""

    def __init__(self, index: SceneIndex, with_evidence: bool = True) -> None:
        """Opens a scene. Only controls need the evidence views, whose depth takes time to read."""
        self._index, self._with_evidence = index, with_evidence
        self._settings = Protocol(**index.record["protocol"], occlusion=index.study["occlusion"])
        # Instances share frames, and a loop asks for the same instance again and again.
        self._arrays = lru_cache(64)(self._read_arrays)
        self._scorer = lru_cache(4)(self._read_scorer)

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.instances)

    def __len__(self) -> int:
        return len(self._index.instances)

    def __getitem__(self, instance: str) -> "Scorer":
        if instance not in self._index.instances:
            raise KeyError(f"no frozen instance {instance!r}. {Names(self).hint(str(instance))}")
        return self._scorer(instance)

    def __reduce__(self) -> tuple[type["FrozenScene"], tuple[SceneIndex, bool]]:
        """Pickles the scene unread, so that a data loader can hand it to its workers."""
        return FrozenScene, (self._index, self._with_evidence)

    def _read_scorer(self, name: str) -> "Scorer":
        # Not at the top: a job that finds all its results in the store needs no compiled kernel.
        from objecttwin.protocol.anchor import Anchor, Shape
        from objecttwin.protocol.scoring import Scorer

        scene, record = self._index.record, self._index.instances[name]
        arrays = self._read_arrays(record["arrays"])
        anchor, shape = record["anchor"], Shape.from_json(record["anchor"]["scan"])
        views = [one for one in record["views"] if self._with_evidence or one["role"] != "evidence"]
        instance = FrozenInstance(
            name,
            self._index.labels[name],
            Mesh(arrays["vertices"], arrays["faces"]),
            Anchor(np.array(scene["up"]), shape, anchor["toward_camera_rad"]),
            [self._view(view, arrays[f"support_{view['frame']}"]) for view in views],
            scene["tolerance_m"],
            self._settings,
        )
        return Scorer(instance, self._settings.occlusion)

    def _view(self, record: dict[str, Any], support_bits: NDArray[Any]) -> FrozenView:
        values = self._arrays(record["depth"])["values"]
        intrinsics, pose = np.array(record["intrinsics"]), np.array(record["camera_from_world"])
        camera = Camera(intrinsics, pose, *values.shape)
        depth = DepthImage(values, record["depth_units_per_m"])
        support = np.unpackbits(support_bits, count=values.size).view(bool).reshape(values.shape)
        return FrozenView(record["frame"], record["role"], camera, depth, support)

    def _read_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return read_arrays(self._index.read(name))


def open_frozen(results: str | os.PathLike[str], domain: str, scene: str) -> FrozenScene:
    """Opens one scene that `objecttwin freeze` or `run` has frozen into `results`, by instance."""
    layout = Layout(Path(results))
    folder = layout.frozen(domain, scene)
    if not (folder / SCENE_FILE).is_file():
        found = sorted(folder.parents[1].glob(f"*/*/{SCENE_FILE}"))
        others = some_of("/".join(path.parts[-3:-1]) for path in found)
        fix = f"It holds {others}." if found else "Run `objecttwin freeze` first."
        raise InputError(f"{results} has no frozen scene {domain}/{scene}. {fix}")
    return FrozenScene(SceneIndex(folder))


def source_images(index: SceneIndex, instance: FrozenInstance) -> SourceImages:
    """Reads an instance's photograph and cut-out."""
    crop = dict(index.instances[instance.id]["crop"])
    files = (io.BytesIO(index.read(crop.pop(key))) for key in ("photograph", "file"))
    photograph, cutout = (np.array(Image.open(file)) for file in files)
    camera = replace(
        instance.source_view.camera,
        intrinsics=np.array(crop.pop("color_intrinsics")),
        height=photograph.shape[0],
        width=photograph.shape[1],
    )
    return SourceImages(photograph, camera, cutout, crop)
