"""Reading frozen instances back. It imports no scoring, so that freezing's code holds none."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.formats.frozen.files import read_arrays
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.settings import Protocol
from objecttwin.geometry.camera import Camera, DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.instance import FrozenInstance, FrozenView

# Now, since building a deferred model on several threads at once fails in older pydantic.
Protocol.model_rebuild()


class StoredInstances:
    def __init__(self, index: SceneIndex, with_evidence: bool = True) -> None:
        self._index, self._with_evidence = index, with_evidence
        self._settings = Protocol(**index.record["protocol"], occlusion=index.study["occlusion"])
        self._arrays = lru_cache(64)(self._read_arrays)  # instances share frames

    def read(self, name: str, with_views: bool = True) -> FrozenInstance:
        # Not at the top: a job that finds all its results in the store needs no compiled kernel.
        from objecttwin.protocol.anchor import Anchor, Shape

        scene, record = self._index.record, self._index.instances[name]
        arrays = self._read_arrays(record["arrays"])
        anchor, shape = record["anchor"], Shape.from_json(record["anchor"]["scan"])
        views = record["views"] if with_views else []
        views = [one for one in views if self._with_evidence or one["role"] != "evidence"]
        return FrozenInstance(
            name,
            self._index.labels[name],
            Mesh(arrays["vertices"], arrays["faces"]),
            Anchor(np.array(scene["up"]), shape, anchor["toward_camera_rad"]),
            [self._view(view, arrays[f"support_{view['frame']}"]) for view in views],
            scene["tolerance_m"],
            self._settings,
            np.array(pose) if (pose := record["crop"].get("color_from_depth")) else None,
        )

    def _view(self, record: dict[str, Any], support_bits: NDArray[Any]) -> FrozenView:
        values = self._arrays(record["depth"])["values"]
        intrinsics, pose = np.array(record["intrinsics"]), np.array(record["camera_from_world"])
        camera = Camera(intrinsics, pose, *values.shape)
        depth = DepthImage(values, record["depth_units_per_m"])
        support = np.unpackbits(support_bits, count=values.size).view(bool).reshape(values.shape)
        return FrozenView(record["frame"], record["role"], camera, depth, support)

    def _read_arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return read_arrays(self._index.read(name))
