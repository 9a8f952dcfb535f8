"""The pictures that the colour measures compare: an asset's render, and the source photograph."""

import numpy as np

from objecttwin.geometry.arrays import Floats, Integers, Mask
from objecttwin.geometry.camera import Camera, project, rays
from objecttwin.measures.interface import Pictures
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance, FrozenView, SourceImages
from objecttwin.protocol.parallax import DepthFromColor
from objecttwin.render.shading import ShadedRenderer

# Or a fine texture would alias, where a camera's pixel averages it.
_SUPERSAMPLE = 2


class ColourView:
    """One coloured asset in its instance's source view, at any number of placements."""

    def __init__(self, instance: FrozenInstance, images: SourceImages, asset: Appearance) -> None:
        self._instance, self._images = instance, images
        self._renderer = ShadedRenderer(asset, is_lit=False)
        self._depth_pixels = _depth_pixels(images, instance.source_view)

    def pictures(self, world_from_asset: Floats) -> Pictures | None:
        """Gives both, upright and cut to the overlap's box. None if there is no overlap."""
        overlap = np.pad(self._overlap(world_from_asset), 1)[self._depth_pixels]
        if not overlap.any():
            return None
        box = _box(overlap)
        overlap, camera = overlap[box], self._images.camera
        intrinsics = camera.intrinsics.copy()
        intrinsics[:2, 2] -= box[1].start, box[0].start
        window = Camera(intrinsics, camera.camera_from_world, *overlap.shape)
        rgba = self._renderer.render(window, world_from_asset, _SUPERSAMPLE).rgba
        # On the asset's outline, the photograph's pixel also shows what the asset does not cover.
        overlap = overlap & (rgba[..., 3] == 255)
        if not overlap.any():
            return None
        parts = rgba[..., :3], self._images.photograph[box], overlap
        inner, turns = _box(overlap), self._images.crop["quarter_turns"]
        return Pictures._make(np.rot90(part[inner], turns) for part in parts)

    def _overlap(self, world_from_asset: Floats) -> Mask:
        """Gives the depth image's pixels that the source view's `overlap_px` counts."""
        instance, view = self._instance, self._instance.source_view
        seen = self._renderer.depth_renderer.window(view.camera, world_from_asset)
        window = seen.rows, seen.columns
        behind_m = seen.depth_m.astype(float) - view.depth.metres()[window]
        allowed_m = instance.support_tolerance_m(instance.settings.occlusion)
        overlap = np.zeros_like(view.support)
        overlap[window] = view.support[window] & (behind_m <= allowed_m)
        return overlap


def _depth_pixels(images: SourceImages, view: FrozenView) -> tuple[Integers, Integers]:
    """Gives the depth image's row and column that each photograph pixel shows.

    They are for the image with a border of one pixel, on which the rays fall that miss it.
    """
    camera, depth_camera = images.camera, view.camera
    rows, columns = np.indices((camera.height, camera.width))
    color_rays = rays(camera.intrinsics, columns.ravel(), rows.ravel())
    if images.color_from_depth is None:
        u, v = np.rint(project(depth_camera.intrinsics, color_rays))
    else:
        moved = DepthFromColor(view.depth, depth_camera.intrinsics, images.color_from_depth)
        v, u = np.divmod(moved.along(color_rays)[0], depth_camera.width)
    v, u = v.clip(-1, depth_camera.height), u.clip(-1, depth_camera.width)
    return v.astype(np.intp).reshape(rows.shape) + 1, u.astype(np.intp).reshape(rows.shape) + 1


def _box(mask: Mask) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
