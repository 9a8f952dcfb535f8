"""A `frames` scene's images by number: a file each, or all in one video or NumPy stack."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.files.exr import require_exr
from objecttwin.captures.files.images import (
    depth_stack,
    image_shape,
    measured_depth,
    read_color,
    read_depth,
)
from objecttwin.captures.files.npy import DepthStack
from objecttwin.captures.files.video import SUFFIXES, Video, require_decoder
from objecttwin.captures.folders import by_number, find
from objecttwin.captures.formats.frames.keys import FramesDomain
from objecttwin.geometry.arrays import Pixels
from objecttwin.geometry.camera import DepthImage


@dataclass(frozen=True)
class Series:
    """The images that one key names."""

    key: str
    files: dict[int, Path]  # by number, sorted
    only_file: Path | None = None  # where one holds them all, numbered from 0
    video: Video | None = None
    turn_deg: int = 0
    stack: DepthStack | None = None

    @property
    def kind(self) -> str:
        return "colour" if self.key == "color" else self.key

    def shape(self, number: int) -> tuple[int, int]:
        """Reads an image's (height, width) from its header, after any turn."""
        height, width = self.video.shape if self.video else image_shape(self.files[number])
        return (width, height) if self.turn_deg % 180 else (height, width)

    def color_reader(self, number: int) -> Callable[[], Pixels]:
        if self.video is not None:
            return partial(self.video.read, number)
        return partial(read_color, self.files[number])

    def depth_reader(self, number: int, units_per_m: float) -> Callable[[], DepthImage]:
        if stack := self.stack:
            return lambda: measured_depth(stack.read(number), units_per_m)
        return partial(read_depth, self.files[number], units_per_m)


def require_extras(domain: FramesDomain) -> None:
    """Refuses, by the globs alone, files that need an extra which is not installed."""
    if domain.color.lower().endswith(SUFFIXES):
        require_decoder(domain.color)
    if domain.depth and domain.depth.lower().endswith(".exr"):
        require_exr(domain.depth)


def depth_series(folder: Path, domain: FramesDomain) -> Series:
    paths = find(folder, domain.depth or "", "Check `depth`.")
    if paths[0].suffix.lower() in SUFFIXES:
        raise InputError(f"{paths[0]}: depth is not read from a video. Save an image a frame.")
    if len(paths) == 1 and (stack := depth_stack(paths[0])) and stack.length != 1:
        return Series("depth", _counted(paths[0], stack.length), paths[0], stack=stack)
    return Series("depth", by_number(paths, timed=domain.pair_by == "time"))


def color_series(folder: Path, domain: FramesDomain) -> Series:
    paths, turn_deg = find(folder, domain.color, "Check `color`."), domain.color_turn_deg or 0
    if not any(path.suffix.lower() in SUFFIXES for path in paths):
        return Series("color", by_number(paths, timed=domain.pair_by == "time"), turn_deg=turn_deg)
    if len(paths) > 1:
        raise InputError(
            f"{paths[0]} and {paths[1]} both match {domain.color}, but a video must be its only "
            "match. Narrow `color`."
        )
    video = Video(paths[0])
    return Series("color", _counted(paths[0], len(video)), paths[0], video, turn_deg)


def _counted(path: Path, count: int) -> dict[int, Path]:
    if not 0 < count <= MAX_FRAMES:
        raise InputError(f"{path}: holds {count:,} frames; from 1 to {MAX_FRAMES:,} are allowed.")
    return dict.fromkeys(range(count), path)
