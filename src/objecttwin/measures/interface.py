"""What a measure declares, and what its function is given.

Every command reads the declarations. So a measure's module imports numpy and its like, and our
modules that do, only inside its function.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from objecttwin.geometry.arrays import Floats, Floats32, Mask, Pixels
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


class Nearest(NamedTuple):
    """For each point of one surface, the nearest point of the other. Neither is empty."""

    distance_m: "Floats"
    cosine: "Floats"  # absolute, between the two points' normals

    def share_within(self, threshold_m: float) -> float:
        return float((self.distance_m <= threshold_m).mean())


class Matches(NamedTuple):
    """Two surfaces' points, matched both ways."""

    from_asset: Nearest
    from_scan: Nearest

    @property
    def chamfer_m(self) -> float:
        return (self.from_asset.distance_m.mean() + self.from_scan.distance_m.mean()) / 2

    def fscore(self, threshold_m: float) -> float:
        precision, recall = (side.share_within(threshold_m) for side in self)
        return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


class Surfaces(Protocol):
    """The placed asset beside the scan. Each comparison is made when it is first asked for."""

    def seen(self, frames: frozenset[int]) -> Matches | None:
        """Matches what these scoring views show. None if they show nothing of the asset."""

    def whole(self) -> Matches:
        """Matches the entire surfaces."""


class Pictures(NamedTuple):
    """The asset and the object in the source view, pixel for pixel. Only the overlap counts."""

    render: "Pixels"  # (h, w, 3) sRGB, unlit
    photograph: "Pixels"
    overlap: "Mask"  # (h, w); never empty


@dataclass(frozen=True, eq=False)
class Placed:
    """An asset at one endpoint, where at least one of the instance's scoring views sees it."""

    views: Sequence[ViewScore]  # all the scoring views, or those of one role; never empty
    asset: "Mesh"
    world_from_asset: "Floats"  # (4, 4), affine
    scan: "Mesh"  # in the world
    tolerance_m: float
    surfaces: Surfaces | None = None
    pictures: Pictures | None = None  # None without colour, or without overlap in the source view
    embed: "Callable[[Sequence[Pixels]], Floats32] | None" = None  # DINOv2's unit vectors

    @property
    def seen(self) -> Matches | None:
        """What `views` show of both surfaces. None if that is nothing of the asset."""
        assert self.surfaces
        return self.surfaces.seen(frozenset(view.frame for view in self.views))

    @property
    def whole(self) -> Matches:
        assert self.surfaces
        return self.surfaces.whole()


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
    group: str | None = None
    """It is taken only if a study asks for this group, and is otherwise null. With None, always."""
    is_by_view: bool = True
    """Whether it can be taken on the source view and on the novel views apart."""
    has_gap: bool = True
    """Whether the scan has a value. If not, the measure is compared but is in no table of gaps."""

    @property
    def columns(self) -> tuple[str, ...]:
        """Its columns of `instances`: on all views, then on the source view and the novel views."""
        roles = ("source", "novel") if self.is_by_view else ()
        return self.name, *(f"{role}_{self.name}" for role in roles)

    @property
    def heading(self) -> str:
        return self.with_unit(self.title)

    def with_unit(self, text: str) -> str:
        return f"{text} ({self.unit})" if self.unit else text

    def lead(self, first: Any, second: Any) -> Any:
        """Gives how much better `first` is than `second`, for numbers or arrays."""
        return first - second if self.higher_is_better else second - first
