"""A scene's surface from its depth images, by Open3D's TSDF fusion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FUSED_VOXELS
from objecttwin.captures.capture import Frame
from objecttwin.geometry.mesh import Mesh

_BLOCK_VOXELS = 8
_TRUNCATION_VOXELS = 4.0


def fuse(folder: Path, frames: Sequence[Frame], voxel_m: float, max_depth_m: float) -> Mesh:
    """Fuses the frames into a mesh: the same, to the byte, however many threads do it."""
    try:
        import open3d
    except ImportError as error:
        raise InputError(
            f"{folder}: has no mesh, and fusing one needs Open3D ({error}). In a checkout, run: "
            'pip install ".[open3d]"'
        ) from error
    o3d: Any = open3d  # its stubs lack the forms that are used here
    tensor, float32 = o3d.core.Tensor, o3d.core.float32
    grid = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight"), (float32, float32), (1, 1), voxel_m, _BLOCK_VOXELS, 10_000
    )
    for frame in frames:
        depth_m = frame.read_depth().metres()
        # Open3D looks for new blocks at every fourth pixel, and raises if it finds none.
        height, width = (side // 4 * 4 for side in depth_m.shape)
        sampled = depth_m[:height:4, :width:4]
        if not ((sampled > 0) & (sampled < max_depth_m)).any():
            continue
        intrinsics = frame.intrinsics.copy()
        intrinsics[:2, 2] += 0.5  # Open3D truncates to a pixel, where we round
        view = (
            o3d.t.geometry.Image(tensor(depth_m)),
            tensor(intrinsics),
            tensor(frame.camera_from_world),
        )
        settings = 1.0, float(max_depth_m), _TRUNCATION_VOXELS
        blocks = grid.compute_unique_block_coordinates(*view, *settings)
        if (grid.hashmap().size() + len(blocks)) * _BLOCK_VOXELS**3 > MAX_FUSED_VOXELS:
            raise InputError(
                f"{folder}: fusing it takes more than the {MAX_FUSED_VOXELS:,} voxels allowed. "
                f"Check the poses, or set `fusion: {{voxel_m: {2 * voxel_m:g}}}`."
            )
        grid.integrate(blocks, *view, *settings)
    fused = grid.extract_triangle_mesh(weight_threshold=0.5) if grid.hashmap().size() else None
    if fused is None or "indices" not in fused.triangle or not len(fused.triangle.indices):
        raise InputError(
            f"{folder}: no surface lies within {max_depth_m:g} m of the cameras. Check the depth "
            "unit, or raise `max_depth_m` under `fusion`."
        )
    return _in_order(Mesh(fused.vertex.positions.numpy(), fused.triangle.indices.numpy()))


def _in_order(mesh: Mesh) -> Mesh:
    """Sorts the vertices and triangles, which Open3D's threads number as they come."""
    vertices, renumbered = np.unique(mesh.vertices, axis=0, return_inverse=True)
    faces = renumbered.reshape(-1)[mesh.faces]
    return Mesh(vertices, faces[np.lexsort(faces.T)].astype(np.int32))
