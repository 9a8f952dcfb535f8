"""An asset as a rigid body."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.moments import face_areas
from objecttwin.geometry.transforms import affine, compose, transform_points
from objecttwin.meshes.appearance import Appearance
from objecttwin.meshes.mass import solid_of
from objecttwin.twin.physics.hulls import hull_of
from objecttwin.twin.physics.model import Body
from objecttwin.twin.physics.pieces import pieces_of

# With no density given, an object is of wood, and hollow behind walls of this thickness.
_WOOD_KG_M3, _WALL_M = 600.0, 0.015
# Simulators refuse what is thinner or lighter.
_LEAST_WIDTH_M, _LEAST_KG = 1e-3, 1e-6


@dataclass(frozen=True)
class BodyMaker:
    densities_kg_m3: Mapping[str | None, float]  # by label; None's is for all the others
    limit_s: float  # for decomposing one mesh

    def body(
        self,
        instance: str,
        label: str | None,
        asset: Appearance,
        scene_from_asset: Floats,
        is_fixed: bool,
    ) -> Body:
        asset = asset.select(face_areas(asset.mesh) > 0)
        placed_m = transform_points(scene_from_asset, asset.mesh.vertices)
        low_m, high_m = placed_m.min(axis=0), placed_m.max(axis=0)
        origin_m = np.append((low_m + high_m)[:2] / 2, low_m[2])
        body_from_asset = compose(affine(translation=-origin_m), scene_from_asset)
        surface = asset.transformed(body_from_asset)
        corners, fallback = pieces_of(asset.mesh, self.limit_s)
        pieces = [hull_of(transform_points(body_from_asset, c), _LEAST_WIDTH_M) for c in corners]
        solid = solid_of(asset.mesh).transformed(body_from_asset)
        if density := self.densities_kg_m3.get(label, self.densities_kg_m3.get(None)):
            mass_kg = density * solid.volume
        else:
            mass_kg = _WOOD_KG_M3 * min(solid.volume, face_areas(surface.mesh).sum() * _WALL_M)
        mass_kg = max(float(mass_kg), _LEAST_KG)
        # A sheet's moments are on the edge of what is possible, and rounding would push them over.
        padding = _LEAST_WIDTH_M**2 / 6 + 1e-5 * np.trace(solid.inertia)
        inertia = mass_kg * (solid.inertia + padding * np.eye(3))
        return Body(
            *(instance, label, origin_m, is_fixed, surface, pieces, fallback),
            *(solid.volume, mass_kg, solid.centre, inertia),
        )
