"""What every reader gives: posed RGB-D frames and scanned instances, in metres and OpenCV axes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.distortion import Distortion
from objecttwin.geometry.arrays import Floats, Mask, Pixels
from objecttwin.geometry.camera import DepthImage, resize_intrinsics
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose

T = TypeVar("T")
Shape = tuple[int, ...]
MM_PER_M = 1000
# Rendered depth where the scan has nothing. As a hole, it would hide what an asset has too much.
EMPTY_M = 1000.0
# Of a scene's median distance from its cameras.
PLAUSIBLE_DEPTH_M = (0.1, 50)
# ScanNet's colour and depth, which show one view, differ in shape by 0.4%.
_SHAPE_TOLERANCE = 0.02


@dataclass(frozen=True)
class Source:
    """Bytes that a result depends on: a whole file, or `size` bytes of it from `offset`."""

    path: Path
    offset: int = 0
    size: int | None = None


def whole_files(paths: Iterable[Path]) -> tuple[Source, ...]:
    return tuple(map(Source, paths))


def is_same_shape(first: Sequence[int], second: Sequence[int], slack: float = 0) -> bool:
    """Tells whether one (height, width) may be the other resized. `slack` widens the tolerance."""
    stretch = first[1] * second[0] / (first[0] * second[1])
    return bool(abs(np.log(stretch)) <= _SHAPE_TOLERANCE + slack)


def is_plausible(depth_m: float) -> bool:
    return PLAUSIBLE_DEPTH_M[0] < depth_m < PLAUSIBLE_DEPTH_M[1]


def in_units(read_depth: Callable[[], DepthImage], units_per_m: float) -> DepthImage:
    return replace(read_depth(), units_per_m=units_per_m)


def blank_depth(shape: tuple[int, int]) -> DepthImage:
    """Stands for the depth of a frame that has none, until it is rendered at this shape."""
    return DepthImage(np.zeros(shape, np.float32), 1)


@dataclass(frozen=True, eq=False)
class Frame:
    """One posed frame. Its images are decoded only when asked for."""

    id: int
    camera_from_world: Floats  # (4, 4), finite
    intrinsics: Floats  # (3, 3), of the depth image
    color_intrinsics: Floats | None  # None: the depth camera's, scaled to the colour image
    sources: tuple[Source, ...]  # all that the two functions below read, and its own pose file
    read_depth: Callable[[], DepthImage]
    read_color: Callable[[], Pixels]  # (h, w, 3) RGB
    is_color_turn_stated: bool = False
    color_from_depth: Floats | None = None  # (4, 4); None: the two cameras share a pose
    # A format states these. In `Reader.stream` they have been taken out of the images.
    distortion: Distortion | None = None
    color_distortion: Distortion | None = None
    # The depth image's pixels that are to count in nothing. `Reader.stream` clears their depth.
    read_ignored: Callable[[], Mask] | None = None
    color_id: int | None = None  # its colour image's number, where a format pairs by other means
    photograph: Path | None = None  # its colour image, where a format knows frames by name

    @property
    def color_from_world(self) -> Floats:
        """The colour camera's (4, 4) pose."""
        if self.color_from_depth is None:
            return self.camera_from_world
        return compose(self.color_from_depth, self.camera_from_world)

    def color_fault(self, depth_shape: Shape, color_shape: Shape) -> str | None:
        """Says why a colour image of this shape cannot be laid over the depth, if it cannot."""
        (height, width), (rows, columns) = color_shape[:2], depth_shape
        sizes = f"frame {self.id}'s colour is {width} x {height} and its depth {columns} x {rows}"
        if (width - height) * (columns - rows) < 0 and not self.is_color_turn_stated:
            return (
                f"{sizes}, so one is turned. Set `color_turn_deg` to the colour's "
                "counter-clockwise turn, 90 or 270, and `color_intrinsics` if it has its own view"
            )
        if self.color_intrinsics is None and not is_same_shape(color_shape, depth_shape):
            return (
                f"{sizes}, so they cannot share a camera. Set `color_intrinsics` to the colour "
                "camera's `[fx, fy, cx, cy]`, and check `color_turn_deg`"
            )
        return None

    def intrinsics_of_color(self, depth_shape: Shape, color_shape: Shape) -> Floats:
        """Gives the (3, 3) intrinsics of the colour image."""
        if fault := self.color_fault(depth_shape, color_shape):
            raise InputError(f"{fault}. `objecttwin check` looks for the values.")
        if self.color_intrinsics is None:
            return resize_intrinsics(self.intrinsics, depth_shape, color_shape)
        return self.color_intrinsics


@dataclass(frozen=True, eq=False)
class Instance:
    """A persistent id with a piece of scan geometry, in the world frame."""

    id: str
    label: str
    mesh: Mesh
    # For an object with poses of its own: by frame id, the camera relative to where `mesh` stands.
    # These replace the frames' poses, and the object is absent from a frame that has none.
    camera_from_world: Mapping[int, Floats] | None = None
    # Why the reader would leave it out; an `instances` sheet can still keep it.
    left_out: str | None = None
    # By frame id, its 2D mask over that frame's colour image, at any size; None where it has none.
    mask_in: Callable[[int], Mask | None] | None = None


@dataclass(frozen=True, eq=False)
class Scan:
    instances: list[Instance]
    up: Floats  # (3,), unit
    # The whole scene's surface, where the capture has one.
    scene_mesh: Mesh | None = None
    # Rows and files that were passed over in making the instances, for the user to be told.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Capture:
    """One scene. Opening it reads poses and intrinsics, and images or meshes only for a scale.

    A frozen scene is cached under the content of `sources` and of its candidate frames' own, so
    whatever else a reader reads would go stale unnoticed.
    """

    frames: list[Frame]  # those with a finite pose, by id
    sources: tuple[Source, ...]  # all else that gave the cameras, and all that `read_scan` reads
    read_scan: Callable[[], Scan]
    # What the reader passed over, such as frames with no pose, for the user to be told.
    notes: tuple[str, ...] = ()
    corrections: tuple[str, ...] = ()  # those of `CORRECTIONS` that the reader applied
    depth_origin: str = "sensor"
    # Where the study gives one: `m_per_unit`, and any `instance` and `height_m` that it is from.
    scale: dict[str, Any] | None = None


def evenly_spaced(frames: Sequence[T], most: int) -> list[T]:
    if len(frames) <= most:
        return list(frames)
    return [frames[round(at)] for at in np.linspace(0, len(frames) - 1, most)]
