"""`scannetpp`: ScanNet++'s iPhone stream, and its labelled laser scan. The world is z-up."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.base.text import read_text
from objecttwin.captures.cameras import checked_intrinsics
from objecttwin.captures.capture import Frame, Scan, Source, blank_depth, whole_files
from objecttwin.captures.distortion import Distortion
from objecttwin.captures.domains import Domain
from objecttwin.captures.files.numbers import blamed
from objecttwin.captures.files.video import EXTRAS, Video, require_decoder
from objecttwin.captures.folders import find, find_one, matches, scene_folder, scenes_in
from objecttwin.captures.formats.colmap.model_files import Model, read_model
from objecttwin.captures.formats.phones import depth_intrinsics, rendered_shape
from objecttwin.captures.formats.scannetpp.depth import SHAPE, open_depth
from objecttwin.captures.formats.segments import segmented_instances
from objecttwin.captures.ignoring import at_depth_size
from objecttwin.captures.labels import NO_INSTANCES, NoInstances
from objecttwin.captures.pairing import tracked_cameras
from objecttwin.captures.reader import Deferred, Format, Reader, Recognized, Stream
from objecttwin.formats.fields import AnyCase, WorldUp
from objecttwin.geometry.arrays import Floats, Mask, Pixels
from objecttwin.geometry.mesh import Mesh

_EXTRAS = (*EXTRAS, "lz4")
_VIDEO, _OTHER_VIDEO = "iphone/rgb.mkv", "iphone/rgb.mp4"
_MASKS, _DEPTH = "iphone/rgb_mask.mkv", "iphone/depth.bin"
_POSES, _COLMAP = "iphone/pose_intrinsic_imu.json", "iphone/colmap"
_MESH, _MESH_MASK = "scans/mesh_aligned_0.05.ply", "scans/mesh_aligned_0.05_mask.txt"
_SEGMENTS, _GROUPS = "scans/segments.json", "scans/segments_anno.json"
_DOWNLOAD = "Download it."
_OR_KEEP = "Download it, or set `skip_anonymized: false` to use what was painted over."
_NO_OBJECTS = {
    "split": "ScanNet++ marks it as several objects",
    "remove": "ScanNet++ marks it as a flaw of the scan",
}
# As downloaded, one of a scene's streams may run a frame longer than the others.
_SLACK_FRAMES = 1
_FRAME_NAME = re.compile(r"frame_([0-9]{1,9})(\.\w+)?$")


def _is_scene(folder: Path) -> bool:
    return (folder / "iphone").is_dir() or (folder / _MESH).exists()


def _data_folder(root: Path) -> Path:
    return root / "data" if (root / "data").is_dir() else root


class ScannetppDomain(Domain):
    """ScanNet++. `root` is the download, its `data` folder, or one scene."""

    up: WorldUp = (0.0, 0.0, 1.0)
    """The world's up direction, or `auto` to find it from the floor and walls."""
    cameras: Annotated[Literal["auto", "colmap", "aligned"], AnyCase] = "auto"
    """Which poses: the `colmap` folder's, or the phone's own `aligned` ones. `auto` is `colmap`
    where a scene has that folder."""
    skip_anonymized: bool = True
    """Leave out the pixels and vertices that were painted over, by their two mask files."""


class _Camera(NamedTuple):
    camera_from_world: Floats
    intrinsics: Floats  # of the video
    distortion: Distortion | None = None


class ScannetppReader(Reader[ScannetppDomain]):
    @staticmethod
    def list_scenes(domain: ScannetppDomain) -> list[str]:
        require_decoder(domain.root, _EXTRAS)
        data = _data_folder(domain.root)
        names = scenes_in(data, _is_scene, "holds no scene with an `iphone` folder. Check `root`.")
        if data.name == "data":  # the download's own, where an empty folder failed to arrive
            return names
        return [name for name in names if _is_scene(scene_folder(data, name, _is_scene))]

    @cached_property
    def folder(self) -> Path:
        return scene_folder(_data_folder(self.domain.root), self.scene, _is_scene)

    def watched_paths(self) -> list[Path]:
        videos = (_VIDEO, _OTHER_VIDEO, _MASKS)
        names = (*videos, _DEPTH, _POSES, _COLMAP, _MESH, _MESH_MASK, _SEGMENTS, _GROUPS)
        return [self.folder / name for name in names]

    def read_stream(self) -> Stream:
        notes: list[str] = []
        held = matches(self.folder, _VIDEO) or matches(self.folder, _OTHER_VIDEO)
        video = Video(held[0] if held else find_one(self.folder, _VIDEO, _DOWNLOAD))
        cameras, files, counts = self._cameras(video, notes)
        counts[video.path], shape = len(video), rendered_shape(video.shape)
        depth = masks = None
        if not self.domain.is_rendered:
            fix = "Download it, or set `depth_origin: rendered` to take depth from the scan."
            depth = open_depth(find_one(self.folder, _DEPTH, fix), 2 * len(video))
            counts[depth.path], shape = len(depth), SHAPE
        if self.domain.skip_anonymized:
            masks = Video(find_one(self.folder, _MASKS, _OR_KEEP))
            counts[masks.path] = len(masks)
            # Each is wanted for the depth and again for a crop, and decoding one is slow.
            packed = lru_cache(1024)(partial(_packed_mask, masks, shape))
        count = self._shared_count(counts, notes)
        sources = whole_files(dict.fromkeys([*files, *counts]))
        frames = [
            Frame(
                i,
                camera.camera_from_world,
                depth_intrinsics(camera.intrinsics, files[0].name, video, shape),
                None,
                sources,
                partial(blank_depth, shape) if depth is None else partial(depth.read, i),
                partial(video.read, i),
                distortion=camera.distortion,
                color_distortion=camera.distortion,
                read_ignored=None if masks is None else partial(_unpacked_mask, packed, i, shape),
            )
            for i, camera in sorted(cameras.items())
            if i < count
        ]
        return Stream(frames, sources, tuple(notes))

    def _cameras(
        self, video: Video, notes: list[str]
    ) -> tuple[dict[int, _Camera], list[Path], dict[Path, int]]:
        """Gives the cameras by frame, their files, and how many frames those say there are."""
        has_colmap = bool(matches(self.folder, f"{_COLMAP}/*"))
        if self.domain.cameras == "colmap" or (self.domain.cameras == "auto" and has_colmap):
            find(self.folder, f"{_COLMAP}/images.*", "Download it, or set `cameras: aligned`.")
            model = read_model(self.folder / _COLMAP)
            if others := {lens.shape for lens in model.cameras} - {video.shape}:
                height, width = min(others)
                raise InputError(
                    f"{model.files[0]}: is for {width} x {height} pixels, but {video.path.name} is "
                    f"{video.shape[1]} x {video.shape[0]}. Use both as downloaded."
                )
            cameras = _colmap_cameras(model, notes)
            count = max(cameras) + 1  # at least, since it poses only some frames
            return cameras, [*model.files], {model.files[1]: count} if count > len(video) else {}
        if self.domain.cameras == "auto":
            notes.append(f"There is no {_COLMAP}, so the phone's own poses are used.")
        path = find_one(self.folder, _POSES, _DOWNLOAD)
        cameras, count = _aligned_cameras(path, notes)
        return cameras, [path], {path: count}

    def _shared_count(self, counts: Mapping[Path, int], notes: list[str]) -> int:
        """Counts the frames that every file has. They pair by number, from the first."""
        shortest, longest = (pick(counts, key=counts.__getitem__) for pick in (min, max))
        told = f"has {counts[shortest]:,} frames, but {longest.name} has {counts[longest]:,}"
        if counts[longest] - counts[shortest] > _SLACK_FRAMES and not self.domain.skip_unpaired:
            raise InputError(
                f"{shortest}: {told}. Download them again, or set `skip_unpaired: true` to use "
                "the frames that they share."
            )
        if counts[longest] > counts[shortest]:
            notes.append(f"{shortest.name} {told}; the rest are not used.")
        return counts[shortest]

    def own_mesh_path(self) -> Path | None:
        return next(iter(matches(self.folder, _MESH)), None)

    def scene_mesh(self) -> Deferred[Mesh] | None:
        """Gives the scan with every vertex, but without the triangles at anonymized ones."""
        surface = super().scene_mesh()
        is_own = surface and surface.sources[0].path.name.startswith(Path(_MESH).stem)
        if not (surface and is_own and self.domain.skip_anonymized):
            return surface
        path = find_one(self.folder, _MESH_MASK, _OR_KEEP)
        return Deferred((*surface.sources, Source(path)), lambda: _without(surface.read(), path))

    def labelled_scan(self) -> Deferred[Scan]:
        if not (self.folder / _GROUPS).exists():
            raise NoInstances(f"{self.folder}: has no {_GROUPS}. {_DOWNLOAD} {NO_INSTANCES}")
        surface = self.scene_mesh()
        if surface is None:
            raise InputError(f"{self.folder}: has no {_MESH}. {_DOWNLOAD}")
        labels = find_one(self.folder, _SEGMENTS, _DOWNLOAD), self.folder / _GROUPS

        def read() -> Scan:
            mesh, fix = surface.read(), "Use the mesh and labels of one download."
            instances = [
                replace(one, left_out=_NO_OBJECTS.get(one.label.lower(), one.left_out))
                for one in segmented_instances(mesh, *labels, fix, smallest_wins=True)
            ]
            return Scan(instances, self.up, mesh)

        return Deferred(surface.sources + whole_files(labels), read)


def _frame_number(name: str, path: Path) -> int:
    if not (found := _FRAME_NAME.search(name)):
        raise InputError(f"{path}: names an image {name[:60]!r}, not frame_NUMBER. Restore it.")
    return int(found[1])


def _colmap_cameras(model: Model, notes: list[str]) -> dict[int, _Camera]:
    path = model.files[1]
    if not model.names:
        raise InputError(f"{path}: holds no image. Download it again, or set `cameras: aligned`.")
    lenses = {
        _frame_number(name, path): lens
        for name, lens in zip(model.names, model.cameras, strict=True)
    }
    if len(lenses) < len(model.names):
        raise InputError(f"{path}: lists a frame twice. Download it again.")
    tracked = tracked_cameras(
        [*lenses], model.poses, lambda i: f"{path}, frame {i}", notes, "camera_from_world"
    )
    return {
        i: _Camera(pose, lenses[i].intrinsics, lenses[i].distortion) for i, pose in tracked.items()
    }


def _aligned_cameras(path: Path, notes: list[str]) -> tuple[dict[int, _Camera], int]:
    """Gives the tracked cameras by frame, and the count of all frames."""

    def arrays(fields: dict[str, Any]) -> Any:
        """Keeps a frame's two matrices alone, since all of the file would take ten times more."""
        if "intrinsic" not in fields:
            return fields
        pose, lens = (np.array(fields[key], float) for key in ("aligned_pose", "intrinsic"))
        return pose.reshape(4, 4), lens.reshape(3, 3)

    with blamed(path, "ScanNet++'s iPhone poses"):
        content = json.loads(read_text(path), object_hook=arrays)
        stored = {_frame_number(name, path): content[name] for name in content}
        poses = np.stack([pose for pose, _ in stored.values()])
    # The phone's track is scaled to fit the scan, and a camera's axes must not keep that scale.
    scales = np.sqrt((poses[:, :3, :3].clip(-9, 9) ** 2).sum(axis=(1, 2)) / 3)
    poses[:, :3, :3] /= np.where(np.abs(scales - 1) < 0.2, scales, 1)[:, None, None]
    tracked = tracked_cameras([*stored], poses, lambda i: f"{path}, frame {i}", notes)
    cameras = {
        i: _Camera(pose, checked_intrinsics(stored[i][1], f"{path}, frame {i}"))
        for i, pose in tracked.items()
    }
    return cameras, max(stored) + 1


def _packed_mask(masks: Video, shape: tuple[int, int], index: int) -> Pixels:
    return np.packbits(at_depth_size(masks.read_grey(index) < 128, shape))


def _unpacked_mask(packed: Callable[[int], Pixels], index: int, shape: tuple[int, int]) -> Mask:
    return np.unpackbits(packed(index), count=shape[0] * shape[1]).reshape(shape).view(bool)


def _without(mesh: Mesh, path: Path) -> Mesh:
    """Drops the triangles at the vertices that the file lists."""
    is_listed = np.zeros(len(mesh.vertices), bool)
    try:
        is_listed[np.array(read_text(path).split(), np.uint32)] = True
    except (ValueError, IndexError, OverflowError):
        raise InputError(
            f"{path}: is not a list of the mesh's {len(mesh.vertices):,} vertices. Use the mesh "
            "and its mask from one download."
        ) from None
    return Mesh(mesh.vertices, mesh.faces[~is_listed[mesh.faces].any(axis=1)])


def _recognize(folder: Path) -> Recognized | None:
    """Takes a download, its `data`, one scene, or that scene's `iphone`."""
    folder = folder.parent if folder.name == "iphone" else folder
    data = _data_folder(folder)
    marks = (_POSES, _DEPTH, _MASKS, _MESH)
    found = any(matches(data, f"{above}{mark}") for above in ("", "*/") for mark in marks)
    return Recognized({"root": folder}) if found else None


FORMAT = Format(
    ScannetppDomain,
    ScannetppReader,
    _EXTRAS,
    advice="The other poses may fit: set `cameras` to `colmap` or to `aligned`.",
    # Scans reach ten million vertices, and each photograph is sought in a large video.
    needs=Needs(mem_mb=6000, minutes=30, batch=4),
    recognize=_recognize,
)
