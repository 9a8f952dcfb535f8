"""Opening a frozen scene to score meshes against it."""

import io
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from objecttwin.base.names import Names
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.geometry.camera import Camera
from objecttwin.protocol.instance import FrozenInstance, SourceImages
from objecttwin.protocol.stored import StoredInstances

if TYPE_CHECKING:
    from objecttwin.protocol.scoring import Scorer


class FrozenScene(Mapping[str, "Scorer"]):
    """A scene's included instances by id, each read from disk when it is asked for."""

    def __init__(
        self, index: SceneIndex, with_evidence: bool = True, groups: Collection[str] = ()
    ) -> None:
        """Opens a scene, to score with these groups of measures.

        Only `fitted` and controls need the evidence views, whose depth takes time to read.
        """
        self._index, self._with_evidence, self._groups = index, with_evidence, groups
        self._stored = StoredInstances(index, with_evidence)
        # Only the last: a scorer that has fitted can hold 20 bytes for each pixel of its views.
        self._scorer = lru_cache(1)(self._read_scorer)

    def __iter__(self) -> Iterator[str]:
        return iter(self._index.instances)

    def __len__(self) -> int:
        return len(self._index.instances)

    def __getitem__(self, instance: str) -> "Scorer":
        if instance not in self._index.instances:
            raise KeyError(f"no frozen instance {instance!r}. {Names(self).hint(str(instance))}")
        return self._scorer(instance)

    def __reduce__(self) -> tuple[type["FrozenScene"], tuple[SceneIndex, bool, Collection[str]]]:
        """Pickles the scene unread, so that a data loader can hand it to its workers."""
        return FrozenScene, (self._index, self._with_evidence, self._groups)

    def _read_scorer(self, name: str) -> "Scorer":
        # Not at the top: a job that finds all its results in the store needs no compiled kernel.
        from objecttwin.protocol.scoring import Scorer

        instance = self._stored.read(name)
        return Scorer(instance, instance.settings.occlusion, self._groups)


def source_images(index: SceneIndex, instance: FrozenInstance) -> SourceImages:
    """Reads an instance's photograph and cut-out."""
    crop = dict(index.instances[instance.id]["crop"])
    files = (io.BytesIO(index.read(crop.pop(key))) for key in ("photograph", "file"))
    photograph, cutout = (np.array(Image.open(file)) for file in files)
    intrinsics = np.array(crop.pop("color_intrinsics"))
    camera = Camera(intrinsics, instance.color_from_world, *photograph.shape[:2])
    return SourceImages(photograph, camera, cutout, crop, instance.color_from_depth)
