"""What a measure declares, and what its function is given.

Every command reads the declarations. So a measure's module imports numpy and its like, and our
modules that do, only inside its function.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from objecttwin.geometry.arrays import Floats
    from objecttwin.geometry.mesh import Mesh


@dataclass(frozen=True)
class ViewScore:
    """One scoring view's pixel counts, as in the `views` table."""

    frame: int
    role: str
    support_px: int
    render_px: int = 0
    overlap_px: int = 0
    depth_error_sum_m: float = 0.0

    @property
    def mask_iou(self) -> float:
        return self.overlap_px / (self.support_px + self.render_px - self.overlap_px)

    @property
    def row(self) -> dict[str, Any]:
        return asdict(self) | {"mask_iou": self.mask_iou}


@dataclass(frozen=True, eq=False)
class Placed:
    """An asset at one endpoint, where at least one of the instance's scoring views sees it."""

    views: Sequence[ViewScore]  # all the scoring views, or those of one role; never empty
    asset: "Mesh"
    world_from_asset: "Floats"  # (4, 4), affine
    scan: "Mesh"  # in the world
    tolerance_m: float


@dataclass(frozen=True, kw_only=True)
class Measure:
    name: str  # of its module, its column and its attribute of a score
    title: str
    short_title: str  # where there is little room
    unit: str = ""  # none for a share
    description: str  # of its column
    function: Callable[[Placed], float | None]
    higher_is_better: bool
    lost: float | None
    """The value of an asset that is missing, invalid or out of view. If there is one, `function`
    must give a number too. With None, lost assets are left out, and no gap is `complete`."""
    valid: tuple[float, float]
    """The least and the most that a user's own table may hold."""
    tolerance: float
    """How far `audit --recompute` lets a value differ on another machine."""
    digits: int = 3
    is_required: bool = False
    """Whether every table must have it. Tables that were written before it was added do not."""

    @property
    def columns(self) -> tuple[str, str, str]:
        """Its columns of `instances`: on all views, on the source view, on the novel views."""
        return self.name, f"source_{self.name}", f"novel_{self.name}"

    @property
    def heading(self) -> str:
        return self.with_unit(self.title)

    def with_unit(self, text: str) -> str:
        return f"{text} ({self.unit})" if self.unit else text

    def lead(self, first: Any, second: Any) -> Any:
        """Gives how much better `first` is than `second`, for numbers or arrays."""
        return first - second if self.higher_is_better else second - first
