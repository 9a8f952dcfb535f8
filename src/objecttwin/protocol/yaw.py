"""The anchor's yaw: PCA proposes, the moments' mismatch decides, and the camera breaks ties."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.formats.settings import Protocol
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import yaw
from objecttwin.protocol.anchor import Shape

# The upright frame's front is -y.
_FRONT_RAD = -np.pi / 2
_GRID_RAD = np.linspace(0, 2 * np.pi, 2049)


class Yaw(NamedTuple):
    angle_rad: float
    ambiguous: bool


def _phases(angles_rad: Floats, count: int) -> NDArray[np.complex128]:
    return np.exp(1j * angles_rad[:, None] * np.arange(count))


_grid_phases = cache(partial(_phases, _GRID_RAD))


class _Wave(NamedTuple):
    """The function of an angle: the real part of the sum of `terms[m] * exp(i m angle)`."""

    terms: NDArray[np.complex128]

    def __call__(self, angles_rad: Floats) -> Floats:
        return (self.terms * _phases(angles_rad, len(self.terms))).real.sum(axis=1)

    def on_grid(self) -> Floats:
        return (self.terms * _grid_phases(len(self.terms))).real.sum(axis=1)

    def swing(self) -> float:
        return float(np.ptp(self.on_grid()))

    def minima_rad(self) -> Floats:
        slope = _Wave(self.terms * 1j * np.arange(len(self.terms)))
        falling = slope.on_grid()[:-1] < 0
        turns = falling & ~np.roll(falling, -1)
        low, high = _GRID_RAD[:-1][turns], _GRID_RAD[1:][turns]
        for _ in range(44):
            middle = (low + high) / 2
            before = slope(middle) < 0
            low, high = np.where(before, middle, low), np.where(before, high, middle)
        return high

    def least(self, candidates_rad: Floats, tie: float) -> Floats:
        values = self(candidates_rad)
        return candidates_rad[values <= values.min() + tie]


def _rotate(tensor: Floats, rotation: Floats) -> Floats:
    for _ in range(tensor.ndim):
        tensor = np.einsum("i...,ji->...j", tensor, rotation)
    return tensor


def _mismatch(asset: Shape, scan: Shape) -> _Wave:
    """Gives the moments' mismatch by yaw. Its fastest wave is the fourth: nine samples fix it."""
    samples = [
        sum(
            ((_rotate(ours, yaw(angle)[:3, :3]) - theirs) ** 2).sum()
            for ours, theirs in zip(asset.moments, scan.moments, strict=True)
        )
        for angle in np.arange(9) * 2 * np.pi / 9
    ]
    return _Wave(np.fft.rfft(samples) / 9 * np.array([1, 2, 2, 2, 2]))


def _symmetry_candidates_rad(asset: Shape, scan: Shape, tie: float) -> Floats | None:
    """Finds where two copies of a shape of five-fold symmetry or more, like a hexagon, line up."""
    if not (len(asset.harmonics) and len(scan.harmonics)):
        return None
    ours, theirs = (shape.harmonics[:, 0] + 1j * shape.harmonics[:, 1] for shape in (asset, scan))
    power = (np.abs(ours) ** 2 + np.abs(theirs) ** 2).sum()
    if power <= tie:
        return None
    mismatch = _Wave(np.concatenate([[1], -2 * ours * theirs.conj() / power]))
    return mismatch.least(mismatch.minima_rad(), tie) if mismatch.swing() > tie else None


def choose_yaw(asset: Shape, scan: Shape, toward_camera_rad: float, settings: Protocol) -> Yaw:
    """Chooses the turn about z that takes the upright asset to the upright scan."""
    tie = settings.mismatch_tie
    facing_rad = toward_camera_rad - _FRONT_RAD
    mismatch = _mismatch(asset, scan)
    no_axis = max(asset.roundness, scan.roundness) >= settings.round_eigenvalue_ratio
    best_rad: Floats | None
    if not no_axis:
        best_rad = mismatch.least(scan.axis_rad - asset.axis_rad + np.arange(4) * np.pi / 2, tie)
    elif mismatch.swing() > tie:
        best_rad = mismatch.least(mismatch.minima_rad(), tie)
    else:
        same_moments = mismatch.on_grid().min() <= tie
        best_rad = _symmetry_candidates_rad(asset, scan, tie) if same_moments else None
    if best_rad is None:
        return Yaw(facing_rad, ambiguous=True)
    # The slight bias settles a camera midway between two candidates, alike in every world frame.
    nearest = np.cos(best_rad - facing_rad - 1e-5).argmax()
    return Yaw(float(best_rad[nearest]), ambiguous=no_axis or len(best_rad) > 1)
