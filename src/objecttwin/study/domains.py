"""A study's domains: where each capture is, and how to read it."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from objecttwin.study.fields import AnyCase, Axis, Positive, Section, StudyPath

Matrix = Annotated[tuple[float, ...], Field(min_length=16, max_length=16)]


class BaseDomain(Section):
    """Keys that every format takes."""

    root: StudyPath
    """The capture's folder."""
    scenes: list[str] | StudyPath | None = None
    """The scenes to use, or a split file with one a line. By default, all that `root` holds."""
    exclude: dict[str, str] = Field(default_factory=dict)
    """Scenes to leave out, each with its reason, which is printed under the gap table."""
    scene_groups: dict[str, str] = Field(default_factory=dict)
    """Scene to group. The statistics count the scenes of a group, such as rescans, as one."""
    up: Axis | None = None
    """The world's up direction."""
    tolerance_m: Positive = 0.05
    """How far a surface may lie from the recorded depth and still agree with it."""
    instances: StudyPath | None = None
    """A sheet that names the instances to keep."""
    skip_unpaired: bool = False
    """Pass over a depth image that has no pose or no colour image, rather than stop at it."""
    mesh_units_per_m: Positive = 1
    """What the scan's coordinates are divided by to give metres: 1000 for millimetres."""
    world_from_mesh: dict[str, Matrix] = Field(default_factory=dict)
    """Scene to 16 numbers, row-major, that carry its scan (in metres) into the cameras' world."""


class FramesDomain(BaseDomain):
    """Any posed RGB-D folder. Globs and file names start at each scene's folder."""

    format: Literal["frames"]
    up: Axis
    """The world's up direction."""
    color: str
    """Glob of the colour images."""
    depth: str
    """Glob of the depth images. The last integer in a file's name is its frame id."""
    depth_units_per_m: Positive
    """What a stored depth value is divided by to give metres: 1000 for millimetres."""
    intrinsics: str | tuple[Positive, Positive, float, float]
    """The depth camera: a 3x3 or 4x4 file, a glob of one file a frame, or `[fx, fy, cx, cy]`."""
    intrinsics_size: tuple[PositiveInt, PositiveInt] | None = None
    """The `[width, height]` that `intrinsics` is for, if that is not the depth image's."""
    color_intrinsics: str | tuple[Positive, Positive, float, float] | None = None
    """The colour camera's matrix. By default the depth camera's, scaled to the colour image."""
    poses: str
    """A glob of one 4x4 or 3x4 file a frame, or one trajectory file."""
    pose_direction: Annotated[Literal["world_from_camera", "camera_from_world"], AnyCase] = (
        "world_from_camera"
    )
    """What a pose is. `world_from_camera` is also called camera-to-world."""
    camera_axes: Annotated[Literal["opencv", "opengl"], AnyCase] = "opencv"
    """`opencv` is x right, y down, z forward; `opengl` is x right, y up, z backward."""
    pair_by: Annotated[Literal["id", "order", "time"], AnyCase] = "id"
    """Join colour, depth and poses by the number in their names, in sorted order, or by time."""
    max_time_gap_s: Positive = 0.02
    """With `pair_by: time`, how far in time a depth image may be from its colour and its pose."""
    pose_offset: int | None = None
    """Frame n takes pose n plus this. A trajectory's first pose is pose 0."""
    objects: str
    """Glob of the scans, one mesh an instance, in the world frame. A file's stem is its id."""


class BopDomain(BaseDomain):
    """A data set in the BOP layout."""

    format: Literal["bop"]
    up: Axis | None = None
    """The world's up direction. By default, the normal of the plane that the objects stand on."""
    tolerance_m: Positive = 0.015
    """How far a surface may lie from the recorded depth and still agree with it."""
    split: str = "test"
    """The folder under `root` that holds the scenes."""
    models: str = "models"
    """The folder under `root` that holds the scans."""
    mesh_units_per_m: Positive = 1000
    """What the scan's coordinates are divided by to give metres."""


Domain = Annotated[FramesDomain | BopDomain, Field(discriminator="format")]
