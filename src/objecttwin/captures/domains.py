"""The study keys that capture formats share: where a capture is, and how to read it."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.distortion import TypedDistortion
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
DepthOrigin = Annotated[Literal["sensor", "predicted", "rendered"], AnyCase]
CameraAxes = Annotated[Literal["opencv", "opengl"], AnyCase]


class Fusion(Section):
    """How a capture that has no mesh gets one, to draw boxes on."""

    voxel_m: Positive | None = None
    """The voxel's side. By default, 0.4 times `tolerance_m`."""
    max_depth_m: Positive = 5
    """Depth beyond this is not fused."""
    max_frames: int = Field(default=300, ge=1, le=MAX_FRAMES)
    """At most this many evenly spaced frames are fused."""


class Scale(Section):
    """How long the unit of a scene is. A plain number stands for `m_per_unit`."""

    m_per_unit: Positive | None = None
    """The metres in one unit of the poses, the depth and the scan."""
    instance: str | None = None
    """In place of that: the id of an object whose height is known."""
    height_m: Positive | None = None
    """Its real height, from the surface that it stands on to its top."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if not bool(self.instance) == bool(self.height_m) != bool(self.m_per_unit):
            raise ValueError("give the metres in one unit, or else `instance` and `height_m`")
        return self


def _by_scene(typed: Any) -> Any:
    """Takes plain numbers, and scenes with nothing after them yet."""
    if not isinstance(typed, dict) or typed.keys() & {"instance", "height_m"}:
        raise ValueError(
            "each scene has its own, so name the scene: `{SCENE: 2.5}`, or "
            "`{SCENE: {instance: chair_1, height_m: 0.82}}`"
        )
    # YAML reads `{hall: 2,5}` as 2, and a scene `5` with nothing after it.
    for (_, before), (scene, one) in pairwise(typed.items()):
        if one is None and str(scene).isdigit() and str(before).isdigit():
            raise ValueError(f"write decimals with a point, as in {before}.{scene}")
    return {
        scene: one if isinstance(one, dict | Scale) else {"m_per_unit": one}
        for scene, one in typed.items()
        if one is not None
    }


_Scales = BeforeValidator(_by_scene, json_schema_input_type=dict[str, Scale | Positive | None])
_Id = Annotated[str, Field(min_length=1)]


def _no_list(typed: Any) -> Any:
    if isinstance(typed, list):
        raise ValueError("give one glob, or each id with its file: `{chair_1: chair.ply}`")
    return typed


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
    depth_origin: DepthOrigin | None = None
    """Whether a `sensor` measured the depth, a network or stereo `predicted` it, or there is none
    and it is to be `rendered` from the scan. By default, what the format says, or `sensor`."""
    scale: Annotated[dict[str, Scale], _Scales] | None = None
    """For a capture that is not in metres: scene to the metres in one unit, or to an object's known
    height. With this key, even as `{}`, every scene needs one."""
    distortion: TypedDistortion | None = None
    """The lens's distortion, in place of the format's own. The images are undistorted."""
    color_distortion: TypedDistortion | None = None
    """The colour camera's, after any turn, if it is not `distortion`."""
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
    objects: Annotated[str | dict[_Id, str], BeforeValidator(_no_list)] | None = None
    """Glob of the scans, from the scene's folder, in place of labels: one mesh an instance, in the
    world frame. A file's stem is its id; or map each id to its file. May hold `{scene}`."""
    instance_property: str | None = None
    """In place of `objects`: the vertex or face property of the PLY `mesh` that holds ids."""
    class_property: str | None = None
    """The vertex or face property of the PLY `mesh` that holds class numbers."""
    class_names: dict[int, str] = Field(default_factory=dict)
    """Class number to label, for predictions and `class_property`. By default, 5 is `class_5`."""
    fusion: Fusion = Fusion()
    """How a capture that has no mesh gets one."""

    @model_validator(mode="after")
    def _one_kind_of_labels(self) -> Self:
        if self.instance_property and (self.objects or not self.mesh):
            raise ValueError("`instance_property` needs `mesh`, and takes the place of `objects`")
        if self.class_property and not self.instance_property:
            raise ValueError("`class_property` needs `instance_property`")
        return self

    @property
    def is_rendered(self) -> bool:
        """Whether the depth is drawn from the scan, so that no depth file is needed."""
        return self.depth_origin == "rendered"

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
