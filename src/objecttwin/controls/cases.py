"""Making a control's `Case` from a frozen instance and what the score job recorded."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.assets.files import load_appearance, load_mesh
from objecttwin.assets.files.appearance import Appearance
from objecttwin.controls.interface import Case, SourceImages
from objecttwin.frozen.index import SceneIndex
from objecttwin.frozen.instance import FrozenInstance
from objecttwin.geometry.arrays import Floats, Mask, Pixels
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose, invert, unit

# Any reflection would do, since the placement takes up the rest; this one loses no bit.
_FLIP = np.diag([-1.0, 1.0, 1.0, 1.0])


def make_case(
    instance: FrozenInstance,
    surface: Appearance,
    placed: Mapping[str, Floats],
    is_bound: bool,
    images: SourceImages | None = None,
) -> tuple[Case, Floats]:
    """The case, and its `asset_from_file`. `surface` and `placed` are in the file's coordinates."""
    asset_from_file = np.eye(4)
    x, y, z = placed["anchor"][:3, :3]
    if (np.cross(x, y) * z).sum() < 0:
        asset_from_file, surface = _FLIP, _flipped(surface)
    hidden = "evidence" if is_bound else "novel"
    case = Case(
        instance.id,
        surface.mesh,
        {endpoint: compose(matrix, asset_from_file) for endpoint, matrix in placed.items()},
        instance.scan,
        instance.anchor,
        tuple(view for view in instance.views if view.role != hidden),
        instance.tolerance_m,
        images,
        surface if images else None,
    )
    return case, asset_from_file


def scored_surface(
    instance: FrozenInstance, asset: Path | str, row: Mapping[str, Any], with_colour: bool
) -> Appearance:
    """What the anchor's `row` scored. `asset` is a file, or a baseline's name."""
    if isinstance(asset, str):
        from objecttwin.assets.baselines import BASELINES

        return Appearance(BASELINES[asset](instance))
    surface = load_appearance(asset) if with_colour else Appearance(load_mesh(asset))
    if not (row.get("debris") or "").startswith("removed"):
        return surface
    from objecttwin.assets.debris import find_debris

    asset_from_world = invert(np.reshape(row["world_from_asset"], (4, 4)))
    up = unit((asset_from_world[:3, :3] * instance.anchor.up).sum(axis=1)).round(9) + 0.0
    found = find_debris(surface.mesh, up)
    if row["debris"] != f"removed: {found.note}":
        raise RuntimeError(f"{asset}: found {found.note!r}, but the anchor's had {row['debris']!r}")
    return _selected(surface, ~found.faces)


def source_images(index: SceneIndex, instance: FrozenInstance) -> SourceImages:
    crop = dict(index.instances[instance.id]["crop"])
    photograph, cutout = (_read_image(index, crop.pop(key)) for key in ("photograph", "file"))
    camera = replace(
        instance.source_view.camera,
        intrinsics=np.array(crop.pop("color_intrinsics")),
        height=photograph.shape[0],
        width=photograph.shape[1],
    )
    return SourceImages(photograph, camera, cutout, crop)


def _read_image(index: SceneIndex, name: str) -> Pixels:
    from PIL import Image

    return np.array(Image.open(io.BytesIO(index.read(name))))


def _selected(surface: Appearance, faces: Mask) -> Appearance:
    return replace(
        surface,
        mesh=Mesh(surface.mesh.vertices, surface.mesh.faces[faces]),
        corner_uvs=None if surface.corner_uvs is None else surface.corner_uvs[faces],
        face_materials=None if surface.face_materials is None else surface.face_materials[faces],
    ).without_unused_vertices()


def _flipped(surface: Appearance) -> Appearance:
    return replace(surface, mesh=surface.mesh.transformed(_FLIP))
