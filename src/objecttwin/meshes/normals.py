"""How normals and tangents follow a surface that is stretched, sheared, mirrored or bent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from objecttwin.geometry.arrays import Floats, Floats32, Indices


def directions(vectors: NDArray[Any]) -> Floats32:
    """Scales (..., 3) vectors to length 1. One with no direction becomes 0."""
    with np.errstate(all="ignore"):
        scaled = vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    scaled[~np.isfinite(scaled).all(axis=-1)] = 0
    return np.asarray(scaled, np.float32)


def carry(
    normals: Floats32 | None, tangents: Floats32 | None, jacobians: Floats, faces: Indices
) -> tuple[Floats32 | None, Floats32 | None]:
    """Carries the corners' directions by a (3, 3) Jacobian, or by (n, 3, 3), one a vertex."""
    if normals is None:  # without which glTF ignores tangents
        return None, None
    x, y, z = np.moveaxis(jacobians, -2, 0)
    cofactors = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=-2)
    sign = np.where((cofactors[..., 0, :] * x).sum(axis=-1) < 0, -1, 1)

    def by_corner(matrices: Floats, vectors: Floats32) -> Floats32:
        own = matrices if matrices.ndim == 2 else matrices[faces]
        return directions(np.einsum("...ij,...j->...i", own, vectors))

    # The inverse transpose, up to a positive factor.
    normals = by_corner(cofactors * sign[..., None, None], normals)
    if tangents is not None:
        signs = tangents[..., 3] * (sign[faces] if sign.ndim else sign)
        along = by_corner(jacobians, tangents[..., :3])
        tangents = np.concatenate([along, signs[..., None]], axis=-1, dtype=np.float32)
    return normals, tangents
