"""How alike DINOv2 finds the asset's render and the photograph, on the overlap."""

from typing import TYPE_CHECKING

from objecttwin.measures.interface import Measure, Placed

if TYPE_CHECKING:
    from objecttwin.geometry.arrays import Mask, Pixels

MODEL = "facebook/dinov2-small"
_GREY = 128


def dinov2_similarity(placed: Placed) -> float | None:
    if not (placed.pictures and placed.embed):
        return None
    *both, overlap = placed.pictures
    first, second = placed.embed([on_grey_square(one, overlap) for one in both]).astype(float)
    return (first * second).sum().clip(-1, 1)


def on_grey_square(picture: "Pixels", overlap: "Mask") -> "Pixels":
    """Lays the overlap's pixels in the middle of a square, since the encoder would cut to one."""
    import numpy as np

    (height, width), side = overlap.shape, max(overlap.shape)
    square = np.full((side, side, 3), _GREY, np.uint8)
    inner = square[(side - height) // 2 :, (side - width) // 2 :][:height, :width]
    inner[overlap] = picture[overlap]
    return square


MEASURE = Measure(
    name="dinov2_similarity",
    title="DINOv2 similarity",
    short_title="DINOv2",
    description="Cosine of the same two pictures' DINOv2 class tokens; null without colour.",
    function=dinov2_similarity,
    higher_is_better=True,
    lost=None,
    valid=(-1, 1),
    tolerance=0.02,  # a few pixels of the outline can move it by that
    group="dinov2",
    is_by_view=False,
    has_gap=False,
)
