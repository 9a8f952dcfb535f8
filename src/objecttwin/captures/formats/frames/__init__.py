"""`frames`: any posed RGB-D folder, described by globs."""

from functools import cached_property, partial
from pathlib import Path

from objecttwin.captures.capture import Frame, Source, blank_depth, whole_files
from objecttwin.captures.files import exr, video
from objecttwin.captures.folders import MICROSECONDS_PER_S, matches, scene_folder, scenes_in
from objecttwin.captures.formats.frames.cameras import SceneCameras
from objecttwin.captures.formats.frames.images import (
    Series,
    color_series,
    depth_series,
    require_extras,
)
from objecttwin.captures.formats.frames.keys import FramesDomain
from objecttwin.captures.formats.frames.naming import recognize_frames
from objecttwin.captures.formats.frames.pairing import Pairing
from objecttwin.captures.reader import Format, Reader, Stream
from objecttwin.geometry.camera import DepthImage

_GLOB_KEYS = ("depth", "color", "poses", "intrinsics", "color_intrinsics")


def _marking_key(domain: FramesDomain) -> str:
    """Names the key whose files make a folder a scene."""
    return "color" if domain.is_rendered else "depth"


def _is_scene(domain: FramesDomain, folder: Path) -> bool:
    return bool(matches(folder, getattr(domain, _marking_key(domain))))


def _blank(images: Series, number: int) -> DepthImage:
    return blank_depth(images.shape(number))


class FramesReader(Reader[FramesDomain]):
    @staticmethod
    def list_scenes(domain: FramesDomain) -> list[str]:
        require_extras(domain)
        key = _marking_key(domain)
        lack = f"no file matches {getattr(domain, key)}, here or in a folder of it."
        return scenes_in(
            domain.root, partial(_is_scene, domain), f"{lack} Check `root` and `{key}`."
        )

    @cached_property
    def folder(self) -> Path:
        return scene_folder(self.domain.root, self.scene, partial(_is_scene, self.domain))

    def watched_paths(self) -> list[Path]:
        patterns = (getattr(self.domain, key) for key in _GLOB_KEYS)
        globs = (pattern for pattern in patterns if isinstance(pattern, str))
        return [path for pattern in globs for path in matches(self.folder, pattern)]

    def _series(self) -> tuple[Series, Series]:
        """Gives the images that number the frames and set their size, and the colour images."""
        domain, folder = self.domain, self.folder
        if not domain.is_rendered or (domain.depth and matches(folder, domain.depth)):
            return depth_series(folder, domain), color_series(folder, domain)
        colors = color_series(folder, domain)
        return colors, colors

    def read_stream(self) -> Stream:
        domain, (lead, colors) = self.domain, self._series()
        pairing = Pairing(domain, self.folder, lead, colors)
        cameras, color_of = SceneCameras(domain, self.folder, pairing), pairing.of_colors()
        lenses, color_lenses = cameras.lenses("intrinsics"), cameras.lenses("color_intrinsics")
        partners = {"colour image": color_of.keys(), "camera matrix": lenses.keys()}
        if domain.color_intrinsics is not None:
            partners["colour camera matrix"] = color_lenses.keys()
        poses = cameras.poses(partners)
        intrinsics = cameras.fitted("intrinsics", lenses, lead, {i: i for i in poses})
        numbers = {i: color_of[i] for i in poses if color_lenses}
        color_intrinsics = cameras.fitted("color_intrinsics", color_lenses, colors, numbers)
        if not isinstance(domain.color_intrinsics, str):
            color_lenses = lenses
        units = None if domain.is_rendered else domain.depth_units_per_m
        # Under `time`, the number in a mask's name is read as seconds.
        step = MICROSECONDS_PER_S if colors.video and domain.pair_by == "time" else 1
        frames = [
            Frame(
                i,
                camera_from_world,
                intrinsics[i],
                color_intrinsics.get(i),
                whole_files(dict.fromkeys([lead.files[i], colors.files[color_of[i]]])),
                lead.depth_reader(i, units) if units else partial(_blank, lead, i),
                colors.color_reader(color_of[i]),
                distortion=lenses[i].distortion,
                color_distortion=color_lenses[i].distortion,
                color_id=color_of[i] * step,
            )
            for i, camera_from_world in poses.items()
        ]
        files = filter(None, [*cameras.files, lead.only_file, colors.only_file])
        stream = Stream(frames, whole_files(files), tuple(pairing.notes))
        own = {frame: Source(path) for frame, path in cameras.pose_files.items()}
        return stream.posed_by(own) if own else stream


FORMAT = Format(
    FramesDomain,
    FramesReader,
    extras=(*exr.EXTRAS, *video.EXTRAS),
    takes_any_folder=True,
    recognize=recognize_frames,
)
