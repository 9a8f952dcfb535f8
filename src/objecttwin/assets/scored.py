"""The surface that a row of the instances table scored, for controls, pictures and the twin."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.geometry.arrays import Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import invert, unit
from objecttwin.meshes import load_appearance, load_mesh
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance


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


def _selected(surface: Appearance, faces: Mask) -> Appearance:
    return replace(
        surface,
        mesh=Mesh(surface.mesh.vertices, surface.mesh.faces[faces]),
        corner_uvs=None if surface.corner_uvs is None else surface.corner_uvs[faces],
        face_materials=None if surface.face_materials is None else surface.face_materials[faces],
    ).without_unused_vertices()
