"""The images behind a score's pixel counts."""

from dataclasses import dataclass, replace

import numpy as np

from objecttwin.geometry.arrays import Floats, Floats32, Mask
from objecttwin.geometry.mesh import Mesh
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.render import open_renderer


@dataclass(frozen=True, eq=False)
class Render:
    """One scoring view. Its images are (h, w), and the caller's to change."""

    frame: int
    role: str
    intrinsics: Floats
    camera_from_world: Floats
    depth_m: Floats32  # the mesh's; inf where empty
    recorded_depth_m: Floats32  # 0 where not measured
    support: Mask
    mask: Mask  # the mesh's pixels that the recorded depth does not hide


def renders_of(
    instance: FrozenInstance, mesh: Mesh, world_from_asset: Floats | None, backend: str
) -> list[Render]:
    """Renders each scoring view, and masks it as `Renderer.count` does. No placement is empty."""
    renderer = None if world_from_asset is None else open_renderer(mesh, backend)
    support_tolerance_m = instance.support_tolerance_m(instance.settings.occlusion)
    renders = []
    for view in instance.scoring_views:
        camera, recorded_m = view.camera, view.depth.metres().copy()
        depth_m = np.full(recorded_m.shape, np.inf, np.float32)
        if renderer and world_from_asset is not None:
            # Not `@`, which may round otherwise than the renderer does when it counts.
            pose = np.einsum("ij,jk->ik", camera.camera_from_world, world_from_asset)
            (depth_m,) = renderer.depth([replace(camera, camera_from_world=pose)])
        allowed_m = np.where(view.support, support_tolerance_m, instance.tolerance_m)
        mask = (recorded_m > 0) & (np.subtract(depth_m, recorded_m, dtype=float) <= allowed_m)
        matrices = camera.intrinsics.copy(), camera.camera_from_world.copy()
        renders.append(
            Render(view.frame, view.role, *matrices, depth_m, recorded_m, view.support.copy(), mask)
        )
    return renders
