"""PSNR between the asset's render and the photograph, on the overlap."""

import math

from objecttwin.measures.interface import Measure, Placed

# What rounding to 8 bits leaves. It gives equal pictures 58.9 dB, so that means stay finite.
_LEAST_SQUARED_ERROR = 1 / 12


def psnr_db(placed: Placed) -> float | None:
    if not (pictures := placed.pictures):
        return None
    render, photograph, overlap = pictures
    errors = render[overlap].astype(int) - photograph[overlap]
    return 10 * math.log10(255**2 / max((errors**2).mean(), _LEAST_SQUARED_ERROR))


MEASURE = Measure(
    name="psnr_db",
    title="PSNR",
    short_title="PSNR",
    unit="dB",
    description="PSNR against the source photograph, on the overlap; null without colour.",
    function=psnr_db,
    higher_is_better=True,
    lost=None,
    valid=(0, 100),
    tolerance=0.05,
    digits=2,
    group="color",
    is_by_view=False,
    has_gap=False,
)
