"""`nerfstudio`: a `transforms.json`. Its cameras have OpenGL's axes, and its depth millimetres."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import ImageCamera, corner_camera, finite_rigid, pose_matrices
from objecttwin.captures.capture import MM_PER_M, whole_files
from objecttwin.captures.distortion import MODELS, Distortion, distortion_of, unknown_model
from objecttwin.captures.domains import CameraAxes, PoseDirection
from objecttwin.captures.files.images import image_shape
from objecttwin.captures.files.numbers import blamed, json_fields
from objecttwin.captures.folders import is_file, matches, subfolders
from objecttwin.captures.formats.colmap import holds_own_depth
from objecttwin.captures.formats.colmap.model_files import LENS_MODELS
from objecttwin.captures.formats.reconstructions import (
    ReconstructionDomain,
    ReconstructionReader,
    View,
)
from objecttwin.captures.formats.reconstructions.naming import completed
from objecttwin.captures.formats.reconstructions.units import Units
from objecttwin.captures.pairing import tracked_cameras
from objecttwin.captures.reader import Format, Recognized, Stream
from objecttwin.formats.fields import AUTO, AnyCase, Positive
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import affine, compose

_EXPECTED = "nerfstudio's transforms.json"
_FILE_KEYS = ("file_path", "depth_file_path", "mask_path")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".PNG", ".JPG", ".JPEG", ".npy")
# Any of these at the top level hides all of a frame's.
_DISTORTION_KEYS = {"k1", "k2", "k3", "p1", "p2", "distortion_params"}
# What nerfstudio did to COLMAP's world before it began to record that.
_EARLY_TURN = affine(((0, 1, 0), (1, 0, 0), (0, 0, -1)))
_OWN_MODEL = "colmap/sparse/0/cameras.bin"


class NerfstudioDomain(ReconstructionDomain):
    """A folder with nerfstudio's `transforms.json`: `root`, or each folder of it."""

    transforms: str = "transforms.json"
    """The file of cameras, from the scene's folder."""
    depth_units_per_m: Positive | None = None
    """What a depth image's value is divided by to give metres. By default 1000, even for floats."""
    world: Annotated[Literal["original", "saved"], AnyCase] = "original"
    """The world of the scan, boxes and `up`: the `original` one, before `applied_transform`, or the
    one in which the file's poses are `saved`."""
    pose_direction: PoseDirection = "world_from_camera"
    """What a stored pose is. The default is the format's own."""
    camera_axes: CameraAxes = "opengl"
    """The axes of the stored poses. The default is the format's own."""


class _Transforms(NamedTuple):
    top: dict[str, Any]
    frames: list[dict[str, Any]]
    files: list[list[Path | None]]  # each frame's, by `_FILE_KEYS`
    applied_scale: float


class NerfstudioReader(ReconstructionReader[NerfstudioDomain]):
    where_files_are = "Its paths start at its own folder: restore the files, or correct the paths."

    @staticmethod
    def is_scene(domain: NerfstudioDomain, folder: Path) -> bool:
        return (folder / domain.transforms).is_file()

    @staticmethod
    def list_scenes(domain: NerfstudioDomain) -> list[str]:
        lack = f"{domain.transforms}. Check `root` and `transforms`."
        return NerfstudioReader.scenes_of(domain, lack)

    @property
    def _path(self) -> Path:
        return self.folder / self.domain.transforms

    @cached_property
    def _transforms(self) -> _Transforms:
        with json_fields(self._path, _EXPECTED) as top:
            frames = [dict(frame) for frame in top["frames"]]
            if not (frames and all(frame["file_path"] for frame in frames)):
                raise ValueError("it lists no frame, or one with no file_path")
            if not 1e-9 < (scale := float(top.get("applied_scale", 1))) < 1e9:
                raise ValueError("its applied_scale is not a positive number")
            files = [[self._file(frame.get(key)) for key in _FILE_KEYS] for frame in frames]
            return _Transforms(top, frames, files, scale)

    def _file(self, written: str | None) -> Path | None:
        if not written:
            return None
        if "\0" in written:
            raise ValueError("a path in it is damaged")
        path = self._path.parent / written.replace("\\", "/")
        if path.suffix in _SUFFIXES:
            return path
        spellings = (Path(f"{path}{suffix}") for suffix in ("", *_SUFFIXES))
        return next(filter(is_file, spellings), path)

    def watched_paths(self) -> list[Path]:
        """It reads the file of cameras, since that may name images anywhere."""
        folders: set[Path] = set()
        with suppress(InputError, OSError):
            folders = {path.parent for files in self._transforms.files for path in files if path}
        return [self._path, self._path.parent / _OWN_MODEL, *sorted(folders), *self.watched_depth]

    @property
    def mesh_units_per_m(self) -> float:
        is_scaled = self.domain.world == "saved" and not self.domain.mesh_units_per_m
        return super().mesh_units_per_m * (self._transforms.applied_scale if is_scaled else 1)

    def stored(self) -> tuple[Stream, Units]:
        domain, path, (_, frames, files, scale) = self.domain, self._path, self._transforms
        notes: list[str] = []
        read = [path]
        with blamed(path, _EXPECTED):
            poses = np.array([_matrix(frame["transform_matrix"]) for frame in frames])
            cameras = self._cameras(read)
            saved_from_world = self._saved_from_world(read)
        posed = tracked_cameras(
            range(len(frames)),
            poses,
            lambda at: f"{path}, {frames[at]['file_path']}",
            notes,
            domain.pose_direction,
            domain.camera_axes,
        )
        views = []
        for at, pose in posed.items():
            pose[:3, 3] /= scale  # nerfstudio's depth is in the unit that came before it
            photograph, depth, mask = files[at]
            assert photograph
            views.append(
                View(photograph, compose(pose, saved_from_world), cameras[at], depth, mask)
            )
        stream = self.stream_of(views, path, notes)
        # Depth that fits COLMAP's poses as they are has been scaled to them, and is not metric.
        is_of_colmap = any("colmap_im_id" in frame for frame in frames)
        pose_units, depth_units = self.typed_pose_units, domain.depth_units_per_m
        if domain.is_rendered:
            units = Units(pose_units, pose_units, is_certain=True)
        elif is_of_colmap and not (depth_units or domain.pose_units_per_m == AUTO):
            units = Units(pose_units, MM_PER_M * pose_units)
        else:
            units = Units(pose_units, depth_units or MM_PER_M, True, is_pose_open=is_of_colmap)
        return replace(stream, sources=(*whole_files(read), *stream.sources)), units

    def _saved_from_world(self, read: list[Path]) -> Floats:
        top, model = self._transforms.top, self._path.parent / _OWN_MODEL
        if self.domain.world == "saved":
            return np.eye(4)
        if "applied_transform" in top:
            applied, place = _matrix(top["applied_transform"]), f"{self._path}, applied_transform"
            if not finite_rigid(applied[None], lambda _: place).all():
                raise ValueError("its applied_transform is not finite")
            return applied
        # Later versions name a point cloud, and leave the transform out only if there was none.
        if "ply_file_path" in top or not model.is_file():
            return np.eye(4)
        read.append(model)
        return _EARLY_TURN

    def _cameras(self, read: list[Path]) -> list[ImageCamera]:
        """Gives each frame's camera. As in nerfstudio, a key at the top level beats a frame's."""
        top, frames, files, _ = self._transforms

        @cache
        def first_size() -> tuple[int, int]:
            photographs = [photograph for photograph, *_ in files if photograph]
            read.append(next(filter(is_file, photographs), photographs[0]))
            return image_shape(read[-1])[::-1]

        cameras = []
        for frame in frames:
            keys = frame | top
            width, height = (int(keys["w"]), int(keys["h"])) if "w" in keys else first_size()
            # The original NeRF's files give only a field of view.
            is_by_angle = "fl_x" not in keys and "camera_angle_x" in keys
            if is_by_angle and not 0.001 < keys["camera_angle_x"] < math.pi:
                raise ValueError("its camera_angle_x is no angle in radians")
            fx = width / 2 / math.tan(keys["camera_angle_x"] / 2) if is_by_angle else keys["fl_x"]
            lens = fx, keys.get("fl_y", fx), keys.get("cx", width / 2), keys.get("cy", height / 2)
            bent = _distortion(keys, top if _DISTORTION_KEYS & top.keys() else frame, self._path)
            cameras.append(corner_camera([*map(float, lens)], (width, height), bent, self._path))
        return cameras


def _matrix(rows: Any) -> Floats:
    numbers = np.array(rows, float)
    if numbers.shape not in ((4, 4), (3, 4), (16,), (12,)):
        raise ValueError("a transform in it is not a 4x4 or 3x4 matrix")
    return np.asarray(pose_matrices(numbers.reshape(1, -1))[0])


def _distortion(keys: Mapping[str, Any], own: Mapping[str, Any], path: Path) -> Distortion | None:
    name = keys.get("camera_model") or ("OPENCV_FISHEYE" if keys.get("is_fisheye") else "OPENCV")
    if name not in LENS_MODELS:
        raise unknown_model(name, path, ", ".join(LENS_MODELS))
    if "distortion_params" in own:
        own = dict(zip(MODELS["polynomial"], own["distortion_params"], strict=True))
    named = {key: float(own.get(key) or 0) for key in MODELS["opencv"]}
    # Where OpenCV's k4 divides, nerfstudio's is one more power of the radius.
    is_polynomial = named["k4"] and LENS_MODELS[name] == "opencv" and name != "FULL_OPENCV"
    return distortion_of("polynomial" if is_polynomial else LENS_MODELS[name], named, path)


def _recognize(folder: Path) -> Recognized | None:
    """Takes one scene, or a folder of scenes that are laid out as the first is."""
    for scene in (folder, *(folder / name for name in subfolders(folder))):
        if not (files := sorted(matches(scene, "transforms*.json"), key=_plainest)):
            continue
        keys: dict[str, Any] = {"root": folder}
        if files[0].name != "transforms.json":
            keys["transforms"] = files[0].name
        has_depth = False
        with suppress(InputError), json_fields(files[0], _EXPECTED) as top:
            has_depth = any(frame.get("depth_file_path") for frame in top["frames"])
        if not has_depth and holds_own_depth(scene):  # it was converted from a project that has
            return None
        domain = NerfstudioDomain(format="nerfstudio", **keys)
        return completed(keys, NerfstudioReader(domain, scene.name), has_depth)
    return None


def _plainest(path: Path) -> tuple[bool, bool]:
    return path.name != "transforms.json", "train" not in path.name


FORMAT = Format(NerfstudioDomain, NerfstudioReader, takes_any_folder=True, recognize=_recognize)
