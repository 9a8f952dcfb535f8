"""What the frozen views saw besides the instances. Here z is up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from objecttwin.captures.capture import evenly_spaced
from objecttwin.geometry.arrays import Floats, Integers
from objecttwin.geometry.camera import Camera, DepthImage, pixels_hit, unproject
from objecttwin.geometry.mesh import Mesh, join
from objecttwin.geometry.transforms import compose, invert, transform_points, unit
from objecttwin.protocol.instance import FrozenInstance
from objecttwin.protocol.room.points import NO_MESH, without

_MOST_VIEWS = 24
_PIXELS_A_VIEW = 20_000
# A triangle that is seen more nearly edge-on spans the gap behind an outline.
_GRAZING_COSINE = 0.15
# In tolerances. Farther off, a sensor's noise passes the tolerance.
_RANGE = 100


class Views(NamedTuple):
    cameras: list[Camera]
    depths: list[DepthImage]
    tolerance_m: float

    @classmethod
    def of(cls, instances: Sequence[FrozenInstance], upright_from_world: Floats) -> "Views":
        by_frame = {view.frame: view for one in instances for view in one.views}
        views = evenly_spaced([by_frame[frame] for frame in sorted(by_frame)], _MOST_VIEWS)
        cameras = [
            Camera(
                view.camera.intrinsics,
                compose(view.camera.camera_from_world, invert(upright_from_world)),
                *view.depth.values.shape,
            )
            for view in views
        ]
        return cls(cameras, [view.depth for view in views], instances[0].tolerance_m)

    def sightings(self, points_m: Floats) -> tuple[Integers, Integers]:
        """Counts, for each point, the views that saw a surface there, and those that saw past."""
        at, past = np.zeros((2, len(points_m)), np.int64)
        for camera, depth in zip(self.cameras, self.depths, strict=True):
            in_camera_m = transform_points(camera.camera_from_world, points_m)
            hit, u, v = pixels_hit(camera.intrinsics, in_camera_m, depth.values.shape)
            recorded_m = depth.metres((v, u))
            beyond_m = recorded_m - in_camera_m[hit, 2]
            at[hit] += (recorded_m > 0) & (np.abs(beyond_m) <= self.tolerance_m)
            past[hit] += beyond_m > self.tolerance_m
        return at, past

    def surface(self) -> Mesh:
        """Meshes the depth, less what most views saw past: stray pixels, and whatever moved."""
        sheets = map(self._sheet, self.cameras, self.depths)
        merged = _merged(join([NO_MESH, *sheets]), self.tolerance_m)
        at, past = self.sightings(merged.vertices)
        return without(merged, at <= past, 1)

    def _sheet(self, camera: Camera, depth: DepthImage) -> Mesh:
        step = max(1, round((depth.values.size / _PIXELS_A_VIEW) ** 0.5))
        v, u = np.mgrid[step // 2 : camera.height : step, step // 2 : camera.width : step]
        depth_m = depth.metres((v, u)).astype(np.float64).ravel()
        points_m = unproject(camera, u.ravel(), v.ravel(), depth_m)
        grid = np.arange(u.size).reshape(u.shape)
        a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
        faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
        is_measured = (depth_m > 0) & (depth_m < _RANGE * self.tolerance_m)
        sheet = Mesh(points_m, faces[is_measured[faces].all(axis=1)])
        toward = unit(camera.position_m - points_m[sheet.faces[:, 0]])
        return sheet.select((unit(sheet.area_normals()) * toward).sum(axis=1) > _GRAZING_COSINE)


def _merged(mesh: Mesh, cube_m: float) -> Mesh:
    """Merges the vertices in each cube of a grid, which averages the views and joins them."""
    if not len(mesh.faces):
        return NO_MESH
    # Off the round numbers, where floors and walls would straddle two layers of cubes.
    cubes = np.floor(mesh.vertices / cube_m + 0.37).astype(np.int64)
    cubes -= cubes.min(axis=0)
    keys = np.ravel_multi_index(tuple(cubes.T), cubes.max(axis=0) + 1)
    _, cube_of, counts = np.unique(keys, return_inverse=True, return_counts=True)
    sums_m = np.column_stack([np.bincount(cube_of, axis) for axis in mesh.vertices.T])
    faces = cube_of[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    first = np.unique(np.sort(faces, axis=1), axis=0, return_index=True)[1]
    return Mesh(sums_m / counts[:, None], faces).select(first.astype(np.int32))
