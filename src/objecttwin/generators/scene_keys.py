"""The keys of a generator that writes whole scenes."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from objecttwin.formats.fields import Section

SHEET_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
# By `frame`: the signs that take such a camera's x, y and z to OpenCV's.
CAMERA_SIGNS = {
    "opencv_camera": (1, 1, 1),
    "opengl_camera": (1, -1, -1),
    "pytorch3d_camera": (-1, -1, 1),
}


def frame_id(typed: Any) -> int:
    """Reads a frame's id, which a spreadsheet may have written as `12.0`. `12,000` is refused."""
    if not (number := re.fullmatch(r"(\d{1,20})(?:[.,]0{0,2})?", str(typed).strip())):
        raise ValueError(f"{str(typed)[:40]!r} is no frame's id, which is a whole number")
    return int(number[1])


def _frames(typed: Any) -> Any:
    if isinstance(typed, dict):
        return {str(scene): frame_id(frame) for scene, frame in typed.items()}
    is_sheet = isinstance(typed, str) and typed.strip().lower().endswith(SHEET_SUFFIXES)
    return typed.strip() if is_sheet else frame_id(typed)


def _matrix(typed: Any) -> Any:
    if isinstance(typed, str):
        return typed
    try:
        numbers = [float(x) for row in typed for x in (row if isinstance(row, list) else [row])]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != 16:
        raise ValueError("give a file's path, or the 16 numbers of a 4x4 matrix, row by row")
    return numbers


Frames = Annotated[int | dict[str, int] | str, BeforeValidator(_frames)]
Matrix = Annotated[
    list[float] | str,
    BeforeValidator(_matrix, json_schema_input_type=list[float] | list[list[float]] | str),
]


class SceneKeys(Section):
    scene: str | None = None
    """A whole scene's file, or a glob of one file a part, with `{domain}` and `{scene}`. Adds the
    endpoint `as_given`."""
    seen_frame: Frames | None = None
    """For a `scene` made from one image: that frame's id. Give one id, a mapping from scene to id,
    or a `.csv` sheet of `scene` and `frame`."""
    camera_frame: Frames | None = None
    """The frame whose camera a `scene` is posed in, given likewise. By default `seen_frame`."""
    world_from_scene: Matrix | None = None
    """A `scene`'s pose, in place of `frame`: 16 numbers, or the path of a text, `.npy` or
    MonoSDF `.npz` file, with `{domain}` and `{scene}`."""
    metric: bool | None = None
    """Whether a posed `scene` is in metres; if not, its scale is estimated. By default it is,
    unless it is in a camera's frame."""
    part_poses: str | None = None
    """SAM 3D's poses of a `scene`'s files: a sheet of `scene`, `part`, `scale`, `rotation` and
    `translation`."""
    matches: str | None = None
    """An edited copy of `matches.csv`, whose rows override what is found for a `scene`."""

    def check_scene_keys(self, frame: str | None) -> None:
        """Refuses the keys that contradict one another, or the generator's `frame`."""
        is_in_camera = frame in CAMERA_SIGNS
        if not self.scene:
            given = [key for key in SceneKeys.model_fields if getattr(self, key) is not None]
            if given or is_in_camera:
                raise ValueError(f"`{given[0] if given else f'frame: {frame}'}` goes with `scene`")
        elif frame == "source_camera":
            raise ValueError(
                "each instance has its own source camera, so a `scene` cannot be in it. Use "
                "`frame: opencv_camera`, and name the frame in `seen_frame`"
            )
        elif frame and self.world_from_scene:
            raise ValueError("give either `frame` or `world_from_scene`")
        elif is_in_camera and self.seen_frame is None and self.camera_frame is None:
            raise ValueError(
                f"`frame: {frame}` needs the frame's id: in `seen_frame` if the method saw only "
                "that image, or else in `camera_frame`"
            )
        elif self.camera_frame is not None and not is_in_camera:
            raise ValueError(f"`camera_frame` needs `frame`, as one of {', '.join(CAMERA_SIGNS)}")
        elif self.metric and not (frame or self.world_from_scene):
            raise ValueError(
                "`metric` goes with `frame` or `world_from_scene`: with neither, the scale is "
                "estimated with the pose"
            )
        elif self.part_poses and frame not in (None, "pytorch3d_camera"):
            raise ValueError("`part_poses` puts the parts in `frame: pytorch3d_camera`; say that")
