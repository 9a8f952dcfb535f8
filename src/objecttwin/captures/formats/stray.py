"""`stray`: Stray Scanner's recordings. The world is y-up, and the cameras have OpenCV's axes."""

from array import array
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.base.sheets import stream_sheet
from objecttwin.captures.cameras import (
    checked_intrinsics,
    pinhole,
    quaternion_poses,
    read_intrinsics,
)
from objecttwin.captures.capture import Frame, Scan, Source, blank_depth, whole_files
from objecttwin.captures.domains import Domain
from objecttwin.captures.files.images import image_shape
from objecttwin.captures.files.video import EXTRAS, Video, require_decoder
from objecttwin.captures.folders import (
    by_number,
    find_one,
    matches,
    scene_folder,
    scenes_in,
    subfolders,
)
from objecttwin.captures.formats.phones import confident_depth, depth_intrinsics, rendered_shape
from objecttwin.captures.labels import NO_INSTANCES, NoInstances
from objecttwin.captures.pairing import complete_frames, tracked_cameras
from objecttwin.captures.reader import Deferred, Format, Reader, Recognized, Stream
from objecttwin.formats.fields import AnyCase, WorldUp
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage

_ODOMETRY, _VIDEO, _MATRIX = "odometry.csv", "rgb.mp4", "camera_matrix.csv"
_POSE, _LENS = ("x", "y", "z", "qx", "qy", "qz", "qw"), ("fx", "fy", "cx", "cy")
_CONFIDENCE = {"low": 0, "medium": 1, "high": 2}
_FIX = "Copy the recording's whole folder from the phone again."
_NO_LIDAR = "as when the phone has no LiDAR. Record with an iPhone Pro or iPad Pro that has one"


def _is_recording(folder: Path) -> bool:
    marks = (_ODOMETRY, _VIDEO, _MATRIX, "depth")
    return sum((folder / name).exists() for name in marks) > 1


def _recordings(folder: Path) -> list[Path]:
    """Finds the recording in a scene's folder, which unzipping may have put one level down."""
    if _is_recording(folder) or not folder.is_dir():
        return [folder]
    return [*filter(_is_recording, (folder / name for name in subfolders(folder)))] or [folder]


def _holds_recording(folder: Path) -> bool:
    return _is_recording(_recordings(folder)[0])


class StrayDomain(Domain):
    """Stray Scanner's recordings, unzipped: one in `root`, or one in each folder of it."""

    up: WorldUp = (0.0, 1.0, 0.0)
    """The world's up direction, or `auto` to find it from the floor and walls."""
    min_confidence: Annotated[Literal["low", "medium", "high"], AnyCase] = "medium"
    """Depth of lower confidence counts as not measured."""


class _Odometry(NamedTuple):
    ids: list[int]
    world_from_camera: Floats  # (n, 4, 4)
    lenses: Floats | None  # (n, 4), where the app's version stores one a frame


class _Depth(NamedTuple):
    files: tuple[Source, ...]
    read: Callable[[], DepthImage]


class StrayReader(Reader[StrayDomain]):
    @staticmethod
    def list_scenes(domain: StrayDomain) -> list[str]:
        require_decoder(domain.root)
        lack = f"holds no recording, with {_ODOMETRY} and {_VIDEO}. Check `root`."
        return scenes_in(domain.root, _is_recording, lack, _holds_recording)

    @cached_property
    def _candidates(self) -> list[Path]:
        return _recordings(scene_folder(self.domain.root, self.scene, _is_recording))

    @property
    def folder(self) -> Path:
        return self._candidates[0]

    def watched_paths(self) -> list[Path]:
        names = (_ODOMETRY, _VIDEO, _MATRIX, "depth", "confidence", "distortion")
        return [folder / name for folder in self._candidates for name in names]

    def _files(self, name: str) -> dict[int, Path]:
        paths = matches(self.folder, f"{name}/[0-9]*")
        return by_number([path for path in paths if path.suffix.lower() in (".png", ".npy")])

    def read_stream(self) -> Stream:
        if len(self._candidates) > 1:
            first, second, *_ = self._candidates
            raise InputError(
                f"{first} and {second} are two recordings. Give each a folder in `root`."
            )
        path, notes = find_one(self.folder, _ODOMETRY, _FIX), list[str]()
        odometry, video = _read_odometry(path), Video(find_one(self.folder, _VIDEO, _FIX))
        images = {} if self.domain.is_rendered else self._files("depth")
        _require_every_frame(video, path, max([*odometry.ids, *images]) + 1)
        cameras = tracked_cameras(
            odometry.ids, odometry.world_from_camera, lambda i: f"{path}, frame {i}", notes
        )
        sources = [path, video.path]
        if self.domain.is_rendered:
            shape = rendered_shape(video.shape)
            depths = dict.fromkeys(cameras, _Depth((), partial(blank_depth, shape)))
        else:
            ids = self._paired(images, odometry.ids, notes)
            shape = image_shape(images[ids[0]])
            depths = self._depths({i: images[i] for i in ids}, shape, notes)
            sources.append(images[ids[0]])
        if odometry.lenses is None:
            sources.append(place := find_one(self.folder, _MATRIX, _FIX))
            shared = depth_intrinsics(read_intrinsics(place), place.name, video, shape)
        frames, film = [], Source(video.path)
        for row, i in sorted(enumerate(odometry.ids), key=lambda pair: pair[1]):
            if i not in cameras or i not in depths:
                continue
            if odometry.lenses is None:
                intrinsics = shared
            else:
                stored = checked_intrinsics(pinhole(*odometry.lenses[row]), f"{path}, frame {i}")
                intrinsics = depth_intrinsics(stored, path.name, video, shape)
            (files, depth), color = depths[i], partial(video.read, i)
            frames.append(Frame(i, cameras[i], intrinsics, None, (*files, film), depth, color))
        if matches(self.folder, "distortion/*.bin"):
            notes.append("The tables in distortion/ are of a depth camera, and are not applied.")
        return Stream(frames, whole_files(sources), tuple(notes))

    def _paired(self, images: Mapping[int, Path], posed: list[int], notes: list[str]) -> list[int]:
        """Lists the depth images that have a row. The app itself leaves rows with no depth."""
        if not images:
            raise InputError(
                f"{self.folder / 'depth'}: holds no depth image, {_NO_LIDAR}, or give a `mesh` in "
                "the cameras' world and set `depth_origin: rendered`."
            )
        rows = {f"row in {_ODOMETRY}": set(posed)}
        ids = complete_frames(images, rows, notes, skip=self.domain.skip_unpaired)
        if lacking := len(posed) - len(ids):
            notes.append(f"{lacking} of {len(posed)} frames have no depth image and are not used.")
        return ids

    def _depths(
        self, images: Mapping[int, Path], shape: tuple[int, int], notes: list[str]
    ) -> dict[int, _Depth]:
        least, ids = _CONFIDENCE[self.domain.min_confidence], [*images]
        confidences = self._files("confidence") if least else {}
        if least:
            partner = {"confidence image (`min_confidence: low` needs none)": confidences}
            ids = complete_frames(images, partner, notes, skip=True)
        return {
            i: _Depth(
                whole_files(filter(None, (images[i], confidences.get(i)))),
                partial(confident_depth, images[i], shape, confidences.get(i), least, _FIX),
            )
            for i in ids
        }

    def labelled_scan(self) -> Deferred[Scan]:
        raise NoInstances(f"{self.folder}: a recording names no objects. {NO_INSTANCES}")


def _require_every_frame(video: Video, odometry: Path, count: int) -> None:
    """Refuses a video of another length, since nothing tells which of its frames is which."""
    if len(video) != count:
        raise InputError(
            f"{video.path}: has {len(video):,} frames, but {odometry.name} and the depth images "
            f"have {count:,}. One is cut short, or the video was edited or converted, which drops "
            f"its first frame. {_FIX}"
        )


def _read_odometry(path: Path) -> _Odometry:
    """Reads the columns by name. The first versions have neither `frame` nor a lens."""
    optional, numbers = ("frame", *_LENS), array("d")
    columns: tuple[str, ...] = _POSE
    for at, row in enumerate(stream_sheet(path, _POSE, optional, exact=optional)):
        columns = (*_POSE, *_LENS) if row.cells.keys() >= {*_LENS} else _POSE
        try:
            frame = int(row.cells.get("frame", at))
            if not 0 <= frame < MAX_FRAMES or at == MAX_FRAMES:
                raise InputError(
                    f"{path}, line {row.line}: past the {MAX_FRAMES:,} frames allowed."
                )
            numbers.extend([frame, *(float(row.cells[name]) for name in columns)])
        except ValueError:
            fault = "holds what is no number" if row.cells[columns[-1]] else "is cut short"
            raise InputError(f"{path}, line {row.line}: {fault}. {_FIX}") from None
    rows = np.array(numbers).reshape(-1, 1 + len(columns))
    if not len(rows):
        raise InputError(f"{path}: has no rows. {_FIX}")
    if not np.isfinite(rows[:, 1:8]).all(axis=1).any():
        raise InputError(f"{path}: holds no pose, {_NO_LIDAR}.")
    ids = rows[:, 0].astype(int)
    if (twice := np.bincount(ids)[ids] > 1).any():
        raise InputError(f"{path}: frame {ids[twice.argmax()]} is listed twice. {_FIX}")
    poses = quaternion_poses(
        rows[:, 4:8],
        "xyzw",
        rows[:, 1:4],
        lambda at: f"{path}: frame {ids[at]} has no unit quaternion. {_FIX}",
    )
    return _Odometry(ids.tolist(), poses, rows[:, 8:] if columns != _POSE else None)


def _recognize(folder: Path) -> Recognized | None:
    """Takes one recording, or a folder of them."""
    inner = (one for name in subfolders(folder) for one in _recordings(folder / name))
    for recording in (folder, *inner):
        has = {name for name in (_ODOMETRY, _VIDEO, _MATRIX) if (recording / name).is_file()}
        if len(has) > 1:
            keys: dict[str, Any] = {"root": folder}
            if matches(recording, "depth/*.npy") and not (recording / "confidence").exists():
                keys["min_confidence"] = "low"  # the first versions store none
            return Recognized(keys)
    return None


FORMAT = Format(StrayDomain, StrayReader, EXTRAS, takes_any_folder=True, recognize=_recognize)
