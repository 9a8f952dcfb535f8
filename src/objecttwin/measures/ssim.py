"""SSIM between the asset's render and the photograph, on the overlap."""

from typing import TYPE_CHECKING

from objecttwin.measures.interface import Measure, Pictures, Placed

if TYPE_CHECKING:
    from objecttwin.geometry.arrays import Floats

# As in Wang, Bovik, Sheikh and Simoncelli (2004).
_SIGMA_PX, _RADIUS_PX = 1.5, 5
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


def ssim(placed: Placed) -> float | None:
    return ssim_by_pixel(placed.pictures).mean() if placed.pictures else None


def ssim_by_pixel(pictures: Pictures) -> "Floats":
    """Gives (n, 3), for the overlap's pixels. Each window weighs only pixels of the overlap."""
    from scipy.ndimage import gaussian_filter

    overlap = pictures.overlap
    inside = overlap[..., None].astype(float)

    def windowed(values: "Floats") -> "Floats":
        sigma_px, reach = (_SIGMA_PX, _SIGMA_PX, 0), _RADIUS_PX / _SIGMA_PX
        return gaussian_filter(values, sigma_px, mode="constant", truncate=reach)[overlap]

    x, y, weight = pictures.render * inside, pictures.photograph * inside, windowed(inside)
    mean_x, mean_y, mean_squares, mean_xy = (
        windowed(values) / weight for values in (x, y, x * x + y * y, x * y)
    )
    product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + _C1) / (squares + _C1)
    structure = (2 * (mean_xy - product) + _C2) / (mean_squares - squares + _C2)
    return (luminance * structure).clip(-1, 1)


MEASURE = Measure(
    name="ssim",
    title="SSIM",
    short_title="SSIM",
    description="SSIM against the source photograph, on the overlap; null without colour.",
    function=ssim,
    higher_is_better=True,
    lost=None,
    valid=(-1, 1),
    tolerance=0.002,
    group="color",
    is_by_view=False,
    has_gap=False,
)
