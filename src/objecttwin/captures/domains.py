"""A study's domains: where each capture is, and how to read it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from objecttwin.base.limits import MAX_FRAMES
from objecttwin.formats.fields import AnyCase, Axis, Positive, Section, StudyPath


def _affine(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if len(numbers) != 16 or numbers[12:] != (0, 0, 0, 1):
        raise ValueError("a transform is 16 numbers, row by row, that end in 0, 0, 0, 1")
    return numbers


Matrix = Annotated[tuple[float, ...], AfterValidator(_affine)]


class Fusion(Section):
    """How a capture that has no mesh gets one, to draw boxes on."""

    voxel_m: Positive | None = None
    """The voxel's side. By default, 0.4 times `tolerance_m`."""
    max_depth_m: Positive = 5
    """Depth beyond this is not fused."""
    max_frames: int = Field(default=300, ge=1, le=MAX_FRAMES)
    """At most this many evenly spaced frames are fused."""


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
    mesh: str | None = None
    """The whole scene's mesh, from the scene's folder, in place of the format's own; may hold
    `{scene}`."""
    mesh_units_per_m: Positive = 1
    """What the scan's coordinates are divided by to give metres: 1000 for millimetres."""
    world_from_mesh: dict[str, Matrix] = Field(default_factory=dict)
    """Scene to 16 numbers, row-major, that carry its scan (in metres) into the cameras' world."""
    predictions: StudyPath | None = None
    """A folder of a front end's instances, as `SCENE.txt` or `SCENE.npy`, in place of labels."""
    min_score: float = 0.5
    """Predictions that score less are dropped."""
    min_vertices: PositiveInt = 100
    """Predictions that are left with fewer vertices, once overlaps are settled, are dropped."""
    class_names: dict[int, str] = Field(default_factory=dict)
    """Class number to label, for predictions and `class_property`. By default, 5 is `class_5`."""
    boxes: StudyPath | None = None
    """A folder of named boxes, as `SCENE.glb`, `.gltf` or `.obj`, in place of labels."""
    support_clearance_m: Positive | None = None
    """What lies this near the floor or bench under a box is cut away with it. By default, 0.3
    times `tolerance_m`."""
    fusion: Fusion = Fusion()
    """How a capture that has no mesh gets one."""

    @model_validator(mode="after")
    def _one_source_of_instances(self) -> Self:
        if self.predictions and self.boxes:
            raise ValueError("instances come from `predictions` or from `boxes`; remove one")
        return self


class DatasetDomain(BaseDomain):
    """A format with conventions of its own, which a converted copy may not have kept."""

    depth_units_per_m: Positive | None = None
    """What a stored depth value is divided by to give metres, in place of the format's own."""
    intrinsics_size: tuple[PositiveInt, PositiveInt] | None = None
    """The `[width, height]` that the depth camera's matrix is for, if not the depth image's."""


class TrackedDomain(DatasetDomain):
    """Such a format whose frames each have a camera pose."""

    pose_direction: Annotated[Literal["world_from_camera", "camera_from_world"], AnyCase] = (
        "world_from_camera"
    )
    """What a stored pose is. The default is the format's own."""
    camera_axes: Annotated[Literal["opencv", "opengl"], AnyCase] = "opencv"
    """The axes of the stored poses. The default is the format's own."""
    pose_offset: int = 0
    """Frame n takes the pose of frame n plus this."""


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
    pose_units_per_m: Positive = 1
    """What a pose's translation is divided by to give metres: 1000 for millimetres."""
    objects: str | None = None
    """Glob of the scans, one mesh an instance, in the world frame. A file's stem is its id."""
    instance_property: str | None = None
    """In place of `objects`: the vertex or face property of the PLY `mesh` that holds ids."""
    class_property: str | None = None
    """The vertex or face property of the PLY `mesh` that holds class numbers."""

    @model_validator(mode="after")
    def _one_kind_of_labels(self) -> Self:
        if self.instance_property and (self.objects or not self.mesh):
            raise ValueError("`instance_property` needs `mesh`, and takes the place of `objects`")
        if self.class_property and not self.instance_property:
            raise ValueError("`class_property` needs `instance_property`")
        return self


class BopDomain(DatasetDomain):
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


class ScannetDomain(TrackedDomain):
    """ScanNet v2. `root` is the download's `scans` folder, or the one that holds it."""

    format: Literal["scannet"]
    up: Axis = (0.0, 0.0, 1.0)
    """The world's up direction."""
    frames_root: StudyPath | None = None
    """A folder of each scene's exported frames, where they are not in or beside `scans`."""
    resolution: Annotated[Literal["decimated", "full"], AnyCase] = "decimated"
    """Which mesh and labels: `_vh_clean_2.ply`, which front ends index, or `_vh_clean.ply`."""


class ReplicaDomain(TrackedDomain):
    """Replica's official release in `root`, with frames that others rendered of it."""

    format: Literal["replica"]
    up: Axis = (0.0, 0.0, 1.0)
    """The world's up direction."""
    frames_root: StudyPath
    """The folder of NICE-SLAM's or vMAP's scenes. A scene is one that has frames here."""
    sequence: str = "imap/00"
    """For vMAP's layout, the folder under each scene that holds the frames."""


class PolycamDomain(BaseDomain):
    """Polycam's raw export, unzipped: one in `root`, or one in each folder of it."""

    format: Literal["polycam"]
    up: Axis = (0.0, 1.0, 0.0)
    """The world's up direction."""
    skip_unpaired: bool = True
    """Pass over a depth image that has no camera or no colour image, rather than stop at it."""
    cameras: Annotated[Literal["auto", "corrected", "raw"], AnyCase] = "auto"
    """Which poses. `auto` is `corrected` if at least half the frames have one. They never mix."""
    min_confidence: Annotated[Literal["low", "medium", "high"], AnyCase] = "medium"
    """Depth of lower confidence counts as not measured."""


class FrozenDomain(BaseDomain):
    """Scenes that were frozen elsewhere. `root` is a copy of `frozen/DOMAIN`, or of `frozen`.

    It takes `scenes`, `exclude` and `scene_groups`. Whatever else the study says must be as it
    was frozen, but for `protocol.occlusion`.
    """

    format: Literal["frozen"]

    @model_validator(mode="after")
    def _nothing_to_read(self) -> Self:
        kept = {"format", "root", "scenes", "exclude", "scene_groups", "up", "tolerance_m"}
        if extra := sorted(self.model_fields_set - kept):
            raise ValueError(f"freezing has settled {', '.join(extra)}; remove that here")
        return self


Domain = Annotated[
    FramesDomain | BopDomain | ScannetDomain | ReplicaDomain | PolycamDomain | FrozenDomain,
    Field(discriminator="format"),
]
