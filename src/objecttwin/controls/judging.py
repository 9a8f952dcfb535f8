"""Scoring many placements of one mesh, in full or on thinned images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.protocol.instance import FrozenView
from objecttwin.render.interface import Renderer, Target


class Fit(NamedTuple):
    """Each is (poses,)."""

    mask_iou: Floats
    depth_l1_m: Floats  # inf without overlap

    def merit(self, scale_m: float, depth_weight: float) -> Floats:
        """MaskIoU, less a share for depth error: an outline alone leaves the distance open."""
        return self.mask_iou * (1 - depth_weight * (1 - 1 / (1 + self.depth_l1_m / scale_m)))


class Judge:
    """Scores placements of one mesh in some views, always under `occlusion: recorded`."""

    def __init__(
        self,
        renderer: Renderer,
        views: Sequence[FrozenView],
        tolerance_m: float,
        support_px: int | None = None,
    ) -> None:
        """Each image is thinned until its support has about `support_px`, if that is given."""
        self._renderer, self._tolerance_m = renderer, tolerance_m
        self._targets = [_target(view, support_px) for view in views]
        self._support_px = np.array([np.count_nonzero(one.support) for one in self._targets])

    def __call__(self, world_from_mesh: Floats) -> Fit:
        render_px, overlap_px, error_m = self._renderer.count(
            self._targets, world_from_mesh, self._tolerance_m, self._tolerance_m
        )
        union_px = np.maximum(self._support_px + render_px - overlap_px, 1)
        pooled_px = overlap_px.sum(axis=1)
        # Rounded, since the order of a view's sum depends on the number of threads.
        depth_l1_m = (error_m.sum(axis=1) / np.maximum(pooled_px, 1)).round(7)
        return Fit((overlap_px / union_px).mean(axis=1), np.where(pooled_px, depth_l1_m, np.inf))


def _target(view: FrozenView, support_px: int | None) -> Target:
    """Every so many pixels of the view, so that each one left is exactly as recorded."""
    step = max(1, round((np.count_nonzero(view.support) / support_px) ** 0.5)) if support_px else 1
    kept = np.s_[step // 2 :: step, step // 2 :: step]
    support = np.ascontiguousarray(view.support[kept])
    intrinsics = view.camera.intrinsics.astype(np.float64)
    intrinsics[:2, 2] -= step // 2
    intrinsics[:2] /= step
    height, width = support.shape
    camera = replace(view.camera, intrinsics=intrinsics, height=height, width=width)
    return Target(camera, replace(view.depth, values=view.depth.values[kept]).metres(), support)
