"""From pixel counts to MaskIoU, coverage and depth L1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from objecttwin.geometry.arrays import Floats


@dataclass(frozen=True)
class ViewScore:
    frame: int
    role: str
    support_px: int
    render_px: int = 0
    overlap_px: int = 0
    depth_error_sum_m: float = 0.0

    @property
    def mask_iou(self) -> float:
        return self.overlap_px / (self.support_px + self.render_px - self.overlap_px)


@dataclass(frozen=True, eq=False)
class Score:
    """One mesh at one endpoint, over an instance's scoring views."""

    status: str
    views: tuple[ViewScore, ...]
    world_from_asset: Floats | None = None
    yaw_ambiguous: bool | None = None
    note: str | None = None

    @property
    def mask_iou(self) -> float:
        return math.fsum(view.mask_iou for view in self.views) / len(self.views)

    @property
    def coverage(self) -> float:
        return self._overlap_px / sum(view.support_px for view in self.views)

    @property
    def depth_l1_m(self) -> float | None:
        """None without overlap."""
        error_m = math.fsum(view.depth_error_sum_m for view in self.views)
        return error_m / self._overlap_px if self._overlap_px else None

    @property
    def _overlap_px(self) -> int:
        return sum(view.overlap_px for view in self.views)


def status_of(views: Sequence[ViewScore]) -> str:
    return "visible" if any(view.render_px for view in views) else "out_of_view"


def measures_by_role(score: Score) -> dict[str, float | None]:
    """The `instances` table's measure columns: on all views, the source view, the novel views."""
    columns = {}
    for role in ("", "source", "novel"):
        part = Score(score.status, tuple(view for view in score.views if role in ("", view.role)))
        for measure in ("mask_iou", "coverage", "depth_l1_m"):
            name = f"{role}_{measure}" if role else measure
            columns[name] = getattr(part, measure) if part.views else None
    return columns
