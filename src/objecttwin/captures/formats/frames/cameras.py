"""A `frames` scene's poses and intrinsics, from its keys and what its files say of themselves."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import pinhole
from objecttwin.captures.capture import is_same_shape
from objecttwin.captures.files.intrinsics import Camera, read_cameras
from objecttwin.captures.files.poses import Poses, read_pose_file
from objecttwin.captures.folders import find
from objecttwin.captures.formats.frames.images import Series
from objecttwin.captures.formats.frames.keys import FramesDomain
from objecttwin.captures.formats.frames.pairing import Pairing
from objecttwin.captures.pairing import tracked_cameras
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import resize_intrinsics

# A principal point is no farther from the middle of its image than this share of the side.
_OFF_CENTRE = 0.1


class SceneCameras:
    """Reads them, and keeps the `files` that gave more than one frame's own pose."""

    def __init__(self, domain: FramesDomain, folder: Path, pairing: Pairing) -> None:
        self._domain, self._folder, self._pairing = domain, folder, pairing
        self.files: list[Path] = []
        self.pose_files: dict[int, Path] = {}

    def _find(self, key: str) -> list[Path]:
        return find(self._folder, getattr(self._domain, key), f"Check `{key}`.")

    def lenses(self, key: str) -> dict[int, Camera]:
        """Gives each frame's camera of `intrinsics` or `color_intrinsics`, as it is stated."""
        domain, pairing = self._domain, self._pairing
        if not isinstance(setting := getattr(domain, key), str):
            return dict.fromkeys(pairing.ids, Camera(pinhole(*setting))) if setting else {}
        # A lens that a key overrules may be of a model that we do not know.
        with_lens = not (domain.distortion or (key != "intrinsics" and domain.color_distortion))
        paths = self._find(key)
        is_with_poses = setting == domain.poses
        self.files += [] if is_with_poses else paths
        if len(paths) == 1:
            cameras, labels = read_cameras(paths[0], key, with_lens=with_lens)
            if len(cameras) == 1:
                return dict.fromkeys(pairing.ids, cameras[0])
            rows = pairing.of_rows(paths[0], len(cameras), labels, key)
            return {frame: cameras[row] for frame, row in rows.items()}
        found = {}
        offset = (domain.pose_offset or 0) if is_with_poses else 0
        for frame, path in pairing.of_files(paths, key, offset).items():
            (found[frame], *others), _ = read_cameras(path, key, with_lens=with_lens)
            if others:
                raise InputError(f"{path}: holds several cameras, for one frame. Narrow `{key}`.")
        return found

    def poses(self, partners: Mapping[str, Collection[int]]) -> dict[int, Floats]:
        """Gives the `camera_from_world` of each frame that has a finite pose and every partner."""
        domain, pairing, paths = self._domain, self._pairing, self._find("poses")
        whole = read_pose_file(paths[0]) if len(paths) == 1 else None
        places: Mapping[int, object]
        if whole and (len(whole.matrices) > 1 or "*" not in domain.poses):
            self.files += paths
            rows = pairing.of_rows(
                paths[0], len(whole.matrices), whole.labels, "poses", needs_times=whole.needs_times
            )
            ids = pairing.complete(rows, partners)
            poses, read = whole.matrices[[rows[frame] for frame in ids]], {paths[0]: whole}
            places = {frame: f"{paths[0]}, pose {rows[frame]}" for frame in ids}
        else:
            files = pairing.of_files(paths, "poses", domain.pose_offset or 0)
            ids = pairing.complete(files, partners)
            places = self.pose_files = {frame: files[frame] for frame in ids}
            read = {path: read_pose_file(path, is_single=True) for path in places.values()}
            poses = np.concatenate([read[files[frame]].matrices for frame in ids])
        cameras = tracked_cameras(ids, poses, places.get, pairing.notes, *self._convention(read))
        for camera in cameras.values():
            camera[:3, 3] /= domain.pose_units_per_m
        return cameras

    def _convention(self, read: Mapping[Path, Poses]) -> tuple[str, str]:
        """Gives the direction and axes. A file's own word stands, unless a key contradicts it."""
        stated: dict[tuple[str | None, str | None], Path] = {}
        for path, poses in read.items():
            if (poses.direction, poses.axes) not in stated and np.isfinite(poses.matrices).any():
                stated[poses.direction, poses.axes] = path
        if len(stated) > 1:
            first, second, *_ = stated.values()
            raise InputError(f"{first} and {second} name their poses differently. Narrow `poses`.")
        convention = []
        said = next(iter(stated), (None, None))
        for key, word in zip(("pose_direction", "camera_axes"), said, strict=True):
            typed = getattr(self._domain, key)
            if word and typed != word and key not in self._domain.left_to_file:
                raise InputError(
                    f"{stated[said]}: says that its poses are {word}, and `{key}` says {typed}. "
                    f"Set that to {word}, or save the poses as bare matrices if the file is wrong."
                )
            convention.append(word or typed)
        return convention[0], convention[1]

    def fitted(
        self, key: str, lenses: Mapping[int, Camera], images: Series, numbers: Mapping[int, int]
    ) -> dict[int, Floats]:
        """Scales intrinsics to their images. `numbers` gives each frame's image."""
        typed = self._domain.intrinsics_size if key == "intrinsics" else None
        has_no_depth = key == "intrinsics" and images.key == "color"
        shapes: dict[tuple[int, int] | None, tuple[int, int]] = {}
        fitted = {}
        for frame, number in numbers.items():
            intrinsics, size = lenses[frame].intrinsics, typed or lenses[frame].size
            if size not in shapes and (size or has_no_depth):
                self.files.append(images.files[number])
                shapes[size] = images.shape(number)
                if not typed:
                    _require_fit(lenses[frame], key, images.files[number], shapes[size])
            if size:
                intrinsics = resize_intrinsics(intrinsics, size[::-1], shapes[size])
            fitted[frame] = intrinsics
        return fitted


def _require_fit(camera: Camera, key: str, image: Path, shape: tuple[int, int]) -> None:
    height, width = shape
    fix = "Give this image's own camera"
    if key == "intrinsics":
        fix += ", or set `intrinsics_size` if the image was only resized"
    if camera.size is None:  # with no depth, no later test would tell
        centre = camera.intrinsics[:2, 2]
        if np.abs(centre / (width, height) - 0.5).max() > _OFF_CENTRE:
            raise InputError(
                f"{image}: is {width} x {height}, and the principal point of `{key}`, "
                f"({centre[0]:.0f}, {centre[1]:.0f}), is far from its middle. Set "
                "`intrinsics_size` to the [width, height] that the camera is for."
            )
    elif not is_same_shape(camera.size[::-1], shape):
        raise InputError(
            f"{image}: is {width} x {height}, but the file of `{key}` is for "
            f"{camera.size[0]} x {camera.size[1]}, which is another shape. {fix}."
        )
