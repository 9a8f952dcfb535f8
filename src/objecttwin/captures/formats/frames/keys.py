"""The study keys of the `frames` format."""

from typing import Annotated, Any, Literal, Self

from pydantic import PositiveInt, SerializerFunctionWrapHandler, model_serializer, model_validator

from objecttwin.captures.domains import CameraAxes, Domain, Lens, PoseDirection
from objecttwin.formats.fields import AnyCase, Positive, WorldUp


class FramesDomain(Domain):
    """Any posed RGB-D folder. Globs and file names start at each scene's folder."""

    up: WorldUp
    """The world's up direction, or `auto` to find it from the floor and walls."""
    color: str
    """Glob of the colour images, or one video."""
    depth: str | None = None
    """Glob of the depth images, or one NumPy stack. The last integer in a file's name is its frame
    id. Needed, with its unit, unless `depth_origin` is `rendered`."""
    depth_units_per_m: Positive | None = None
    """What a stored depth value is divided by to give metres: 1000 for millimetres."""
    intrinsics: str | Lens
    """The depth camera: a text, JSON or NumPy file, a glob of one file a frame, or
    `[fx, fy, cx, cy]`."""
    intrinsics_size: tuple[PositiveInt, PositiveInt] | None = None
    """The `[width, height]` that `intrinsics` is for, if that is not the depth image's."""
    color_intrinsics: str | Lens | None = None  # type: ignore[assignment]
    """The colour camera, after any `color_turn_deg`. By default the depth camera's, scaled."""
    poses: str
    """A glob of one text, JSON or NumPy file a frame, or one such file of all the poses."""
    pose_direction: PoseDirection = "world_from_camera"
    """What a pose is; if unset, a file may say. `world_from_camera` is camera-to-world."""
    camera_axes: CameraAxes = "opencv"
    """`opencv` is x right, y down, z forward; `opengl` is x right, y up, z backward."""
    pair_by: Annotated[Literal["id", "order", "time"], AnyCase] = "id"
    """Join colour, depth and poses by the number in their names, in sorted order, or by time."""
    max_time_gap_s: Positive = 0.02
    """With `pair_by: time`, how far in time a depth image may be from its colour and its pose."""
    pose_offset: int | None = None
    """Frame n takes pose n plus this. A trajectory's first pose is pose 0."""
    pose_units_per_m: Positive = 1
    """What a pose's translation is divided by to give metres: 1000 for millimetres."""

    @model_validator(mode="after")
    def _depth_is_given_or_rendered(self) -> Self:
        if self.is_rendered:
            return self
        if self.depth is None:
            raise ValueError(
                "`depth` is required. If the capture has none, set `depth_origin: rendered`"
            )
        if self.depth_units_per_m is None:
            raise ValueError("`depth_units_per_m` is required: 1000 for millimetres, 1 for metres")
        return self

    @property
    def left_to_file(self) -> set[str]:
        """The keys that are unset, and that the file of `poses` may state for itself."""
        may_state = self.poses.lower().endswith((".json", ".npz"))
        return {"pose_direction", "camera_axes"} - self.model_fields_set if may_state else set()

    @model_serializer(mode="wrap")
    def _leaving_those_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leaves those keys out, so that a job can tell them from typed defaults."""
        return {key: value for key, value in dump(self).items() if key not in self.left_to_file}
