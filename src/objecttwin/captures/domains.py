"""The study keys that capture formats share: where a capture is, and how to read it."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from objecttwin.base.limits import MAX_FRAMES
from objecttwin.formats.fields import AnyCase, Positive, Section, StudyPath, WorldUp


def _affine(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if len(numbers) != 16 or numbers[12:] != (0, 0, 0, 1):
        raise ValueError("a transform is 16 numbers, row by row, that end in 0, 0, 0, 1")
    return numbers


def _beside(numbers: tuple[float, ...]) -> tuple[float, ...]:
    x, y, z, shift_m = np.reshape(numbers, (4, 4))[:3].T.clip(-9, 9)
    axes = np.array([x, y, z])
    if not np.allclose([axes @ x, axes @ y, np.cross(x, y) - z], np.diag([1, 1, 0]), atol=0.02):
        raise ValueError("a camera's pose may not scale, shear or mirror")
    if np.linalg.norm(shift_m) > 1:
        raise ValueError("the cameras would be over 1 m apart; give the translation in metres")
    if z[2] < 0.5 or x[0] < 0.5:
        raise ValueError("the cameras would be turned apart; give OpenCV's axes, after any turn")
    return numbers


def _quarter_turns(angle_deg: int) -> int:
    if angle_deg % 90:
        raise ValueError("a turn is 0, 90, 180 or 270")
    return angle_deg % 360


Lens = tuple[Positive, Positive, float, float]
Matrix = Annotated[tuple[float, ...], AfterValidator(_affine)]
PoseDirection = Annotated[Literal["world_from_camera", "camera_from_world"], AnyCase]
CameraAxes = Annotated[Literal["opencv", "opengl"], AnyCase]


class Fusion(Section):
    """How a capture that has no mesh gets one, to draw boxes on."""

    voxel_m: Positive | None = None
    """The voxel's side. By default, 0.4 times `tolerance_m`."""
    max_depth_m: Positive = 5
    """Depth beyond this is not fused."""
    max_frames: int = Field(default=300, ge=1, le=MAX_FRAMES)
    """At most this many evenly spaced frames are fused."""


class Domain(Section):
    """Keys that every format takes."""

    format: str
    root: StudyPath
    """The capture's folder."""
    scenes: list[str] | StudyPath | None = None
    """The scenes to use, or a split file with one a line. By default, all that `root` holds."""
    exclude: dict[str, str] = Field(default_factory=dict)
    """Scenes to leave out, each with its reason, which is printed under the verdict."""
    scene_groups: dict[str, str] = Field(default_factory=dict)
    """Scene to group. The statistics count the scenes of a group, such as rescans, as one."""
    up: WorldUp | None = None
    """The world's up direction, or `auto` to find it from the floor and walls."""
    tolerance_m: Positive = 0.05
    """How far a surface may lie from the recorded depth and still agree with it."""
    whole_scans: bool = False
    """Each scan is an entire object. Adds `whole_chamfer_m` and `whole_fscore`."""
    depth_along: Annotated[Literal["z", "ray"], AnyCase] = "z"
    """What depth measures: camera `z`, or the distance along each pixel's `ray`."""
    color_turn_deg: Annotated[int, AfterValidator(_quarter_turns)] | None = None
    """The counter-clockwise turn, 0, 90, 180 or 270, that lays the colour as the depth lies."""
    color_intrinsics: Lens | None = None
    """The colour camera after that turn, as `[fx, fy, cx, cy]`, in place of the format's own."""
    color_from_depth: Annotated[Matrix, AfterValidator(_beside)] | None = None
    """That camera's pose, if not the depth camera's: 16 numbers, row-major, that carry points from
    the depth camera into it, in metres and OpenCV's axes."""
    instances: StudyPath | None = None
    """A sheet that names the instances to keep."""
    skip_unpaired: bool = False
    """Pass over a depth image that has no pose or no colour image, rather than stop at it."""
    mesh: str | None = None
    """The whole scene's mesh, from the scene's folder, in place of the format's own; may hold
    `{scene}`."""
    mesh_units_per_m: Positive = 1
    """What the scan's coordinates are divided by to give metres: 1000 for millimetres."""
    world_from_mesh: dict[str, Matrix] = Field(default_factory=dict)
    """Scene to 16 numbers, row-major, that carry its scan (in metres) into the cameras' world."""
    class_names: dict[int, str] = Field(default_factory=dict)
    """Class number to label, for predictions and `class_property`. By default, 5 is `class_5`."""
    fusion: Fusion = Fusion()
    """How a capture that has no mesh gets one."""

    def named(self, name: str) -> Self:
        """Gives the domain as it is read under this name in the study."""
        return self


class DatasetDomain(Domain):
    """A format with conventions of its own, which a converted copy may not have kept."""

    depth_units_per_m: Positive | None = None
    """What a stored depth value is divided by to give metres, in place of the format's own."""
    intrinsics_size: tuple[PositiveInt, PositiveInt] | None = None
    """The `[width, height]` that the depth camera's matrix is for, if not the depth image's."""


class TrackedDomain(DatasetDomain):
    """Such a format whose frames each have a camera pose."""

    pose_direction: PoseDirection = "world_from_camera"
    """What a stored pose is. The default is the format's own."""
    camera_axes: CameraAxes = "opencv"
    """The axes of the stored poses. The default is the format's own."""
    pose_offset: int = 0
    """Frame n takes the pose of frame n plus this."""
