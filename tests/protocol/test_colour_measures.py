"""PSNR and SSIM against their definitions."""

import numpy as np
import pytest

from objecttwin.measures.dinov2_similarity import dinov2_similarity
from objecttwin.measures.interface import Pictures, Placed
from objecttwin.measures.psnr_db import psnr_db
from objecttwin.measures.ssim import ssim

RNG = np.random.default_rng(0)
RENDER = RNG.integers(40, 200, (16, 20, 3), np.uint8)
PHOTOGRAPH = RENDER + RNG.integers(0, 50, RENDER.shape, np.uint8)
OVERLAP = RNG.random(RENDER.shape[:2]) < 0.7


def placed(render, photograph, overlap=OVERLAP):
    def embed(images):
        flat = np.reshape(images, (len(images), -1)) - 128.0
        return flat / np.linalg.norm(flat, axis=1, keepdims=True)

    return Placed((), None, None, None, 0, None, Pictures(render, photograph, overlap), embed)


def test_psnr_of_an_even_error_and_of_none():
    assert psnr_db(placed(RENDER, RENDER + 51)) == pytest.approx(20 * np.log10(5))
    assert psnr_db(placed(RENDER, RENDER)) == pytest.approx(58.92, abs=0.005)


def test_ssim_is_the_papers_with_each_window_cut_to_the_overlap():
    points, expected = np.argwhere(OVERLAP), []
    for point in points:
        near = points[(abs(points - point) <= 5).all(axis=1)]
        weights = np.exp(-((near - point) ** 2).sum(axis=1) / (2 * 1.5**2))
        for channel in range(3):
            pair = [one[*near.T, channel] for one in (RENDER, PHOTOGRAPH)]
            x, y = np.average(pair, axis=1, weights=weights)
            (xx, xy), (_, yy) = np.cov(pair, aweights=weights, ddof=0)
            above = (2 * x * y + 2.55**2) * (2 * xy + 7.65**2)
            expected.append(above / ((x * x + y * y + 2.55**2) * (xx + yy + 7.65**2)))
    assert ssim(placed(RENDER, PHOTOGRAPH)) == pytest.approx(np.mean(expected), abs=1e-9)
    assert ssim(placed(RENDER, RENDER)) == pytest.approx(1)


@pytest.mark.parametrize("measure", [psnr_db, ssim, dinov2_similarity])
def test_no_pixel_outside_the_overlap_counts(measure):
    render, photograph = RENDER.copy(), PHOTOGRAPH.copy()
    render[~OVERLAP], photograph[~OVERLAP] = 255, 0
    assert measure(placed(render, photograph)) == measure(placed(RENDER, PHOTOGRAPH))
