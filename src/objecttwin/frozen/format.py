"""The frozen scene's files. `docs/results.md` describes them."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
SCENE_FILE = "scene.json"
# What the study adds to a scene. It is apart, so that changing it freezes nothing again.
STUDY_FILE = "study.json"


def write_arrays(path: Path, **arrays: NDArray[Any]) -> None:
    """An .npz, compressed four times as fast as numpy's own, and with no time in it."""
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
