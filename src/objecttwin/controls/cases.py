"""Making a control's `Case` from a frozen instance and what the score job recorded."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from objecttwin.controls.interface import Case
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import compose, mirrors
from objecttwin.meshes.appearance import Appearance
from objecttwin.protocol.instance import FrozenInstance, SourceImages

# Any reflection would do, since the placement takes up the rest; this one loses no bit.
_FLIP = np.diag([-1.0, 1.0, 1.0, 1.0])


def make_case(
    instance: FrozenInstance,
    surface: Appearance,
    placed: Mapping[str, Floats],
    is_bound: bool,
    images: SourceImages | None = None,
) -> tuple[Case, Floats]:
    """Gives the case and its `asset_from_file`. `surface` and `placed` are in the file's axes."""
    asset_from_file = np.eye(4)
    if mirrors(placed["anchor"][None])[0]:
        asset_from_file, surface = _FLIP, replace(surface, mesh=surface.mesh.transformed(_FLIP))
    hidden = "evidence" if is_bound else "novel"
    case = Case(
        instance.id,
        surface.mesh,
        {endpoint: compose(matrix, asset_from_file) for endpoint, matrix in placed.items()},
        instance.scan,
        instance.anchor,
        tuple(view for view in instance.views if view.role != hidden),
        instance.tolerance_m,
        images,
        surface if images else None,
    )
    return case, asset_from_file
