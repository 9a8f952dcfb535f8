"""`frames`: any posed RGB-D folder, described by globs."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import PositiveInt, model_validator

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import (
    Trajectory,
    pinhole,
    read_intrinsics,
    read_poses,
    read_trajectory,
)
from objecttwin.captures.capture import Instance, Scan, Source, whole_files
from objecttwin.captures.domains import CameraAxes, Domain, Lens, PoseDirection
from objecttwin.captures.folders import MICROSECONDS_PER_S, by_number, find, matches, subfolders
from objecttwin.captures.frames_naming import recognize_frames
from objecttwin.captures.images import image_shape
from objecttwin.captures.labels import (
    NO_INSTANCES,
    NoInstances,
    instances_from_properties,
    label_of,
)
from objecttwin.captures.pairing import complete_frames, file_frame, nearest, tracked_cameras
from objecttwin.captures.reader import Deferred, Format, Reader, Stream, mesh_sources, watched_with
from objecttwin.formats.fields import AnyCase, Positive, WorldUp
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import resize_intrinsics
from objecttwin.meshes import load_mesh
from objecttwin.meshes.ply import read_ply

T = TypeVar("T")
_GLOB_KEYS = ("depth", "color", "poses", "intrinsics", "color_intrinsics", "objects")


class FramesDomain(Domain):
    """Any posed RGB-D folder. Globs and file names start at each scene's folder."""

    up: WorldUp
    """The world's up direction, or `auto` to find it from the floor and walls."""
    color: str
    """Glob of the colour images."""
    depth: str
    """Glob of the depth images. The last integer in a file's name is its frame id."""
    depth_units_per_m: Positive
    """What a stored depth value is divided by to give metres: 1000 for millimetres."""
    intrinsics: str | Lens
    """The depth camera: a 3x3 or 4x4 file, a glob of one file a frame, or `[fx, fy, cx, cy]`."""
    intrinsics_size: tuple[PositiveInt, PositiveInt] | None = None
    """The `[width, height]` that `intrinsics` is for, if that is not the depth image's."""
    color_intrinsics: str | Lens | None = None  # type: ignore[assignment]
    """The colour camera, after any `color_turn_deg`. By default the depth camera's, scaled."""
    poses: str
    """A glob of one 4x4 or 3x4 file a frame, or one trajectory file."""
    pose_direction: PoseDirection = "world_from_camera"
    """What a pose is. `world_from_camera` is also called camera-to-world."""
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


class FramesReader(Reader[FramesDomain]):
    @staticmethod
    def list_scenes(domain: FramesDomain) -> list[str]:
        if matches(domain.root, domain.depth):
            return [domain.root.resolve().name]
        scenes = subfolders(domain.root)
        if not any(matches(domain.root / scene, domain.depth) for scene in scenes):
            raise InputError(
                f"{domain.root}: no file matches {domain.depth}, here or in a folder of it. "
                "Check `root` and `depth`."
            )
        return scenes

    @cached_property
    def folder(self) -> Path:
        root = self.domain.root
        alone = self.scene == root.resolve().name and matches(root, self.domain.depth)
        return root if alone else root / self.scene

    def watched_paths(self) -> list[Path]:
        patterns = (getattr(self.domain, key) for key in _GLOB_KEYS)
        return [
            path
            for pattern in patterns
            if isinstance(pattern, str)
            for path in watched_with(matches(self.folder, pattern))
        ]

    def read_stream(self) -> Stream:
        domain, depths = self.domain, self._depths
        notes: list[str] = []
        sources: list[Path] = []
        colors = self._paired(self._numbered(self._find("color")), "color")
        intrinsics = self._intrinsics("intrinsics", sources)
        color_intrinsics = self._intrinsics("color_intrinsics", sources)
        partners = {"colour image": colors.keys(), "camera matrix": intrinsics.keys()}
        if domain.color_intrinsics is not None:
            partners["colour camera matrix"] = color_intrinsics.keys()
        cameras, pose_files = self._cameras(partners, sources, notes)
        for camera in cameras.values():
            camera[:3, 3] /= domain.pose_units_per_m
        if domain.intrinsics_size is not None:
            sources.append(depths[min(cameras)])
            shapes = domain.intrinsics_size[::-1], image_shape(sources[-1])
            intrinsics = {i: resize_intrinsics(intrinsics[i], *shapes) for i in cameras}
        units = domain.depth_units_per_m
        frames = [
            file_frame(i, pose, depths[i], units, colors[i], intrinsics[i], color_intrinsics.get(i))
            for i, pose in cameras.items()
        ]
        stream = Stream(frames, whole_files(sources), tuple(notes))
        return stream.posed_by(pose_files) if pose_files else stream

    def labelled_scan(self) -> Deferred[Scan]:
        if self.domain.objects:
            return self._scan_from_objects()
        domain, path = self.domain, self.mesh_path()
        if not (path and (ids := domain.instance_property)):
            raise NoInstances(
                f"{self.folder}: no instances are declared. Set `objects`, or `mesh` and "
                f"`instance_property`. {NO_INSTANCES}"
            )

        def read() -> Scan:
            ply = read_ply(path)
            ply = replace(ply, mesh=self.in_world(ply.mesh))
            classes, names = domain.class_property, domain.class_names
            return Scan(
                instances_from_properties(path, ply, ids, classes, names), self.up, ply.mesh
            )

        return Deferred(whole_files([path]), read)

    def _scan_from_objects(self) -> Deferred[Scan]:
        surface = self.scene_mesh()
        paths: dict[str, Path] = {}
        for path in self._find("objects"):
            if paths.setdefault(path.stem, path) != path:
                raise InputError(
                    f"{paths[path.stem]} and {path} are both instance {path.stem}. Narrow "
                    "`objects`, or rename one."
                )

        def read() -> Scan:
            meshes = {name: self.in_world(load_mesh(path)) for name, path in paths.items()}
            instances = [Instance(name, label_of(name), mesh) for name, mesh in meshes.items()]
            return Scan(instances, self.up, surface.read() if surface else None)

        return Deferred(
            mesh_sources([*paths.values()]) + (surface.sources if surface else ()), read
        )

    def _find(self, key: str) -> list[Path]:
        return find(self.folder, getattr(self.domain, key), f"Check `{key}`.")

    def _numbered(self, paths: list[Path]) -> dict[int, Path]:
        return by_number(paths, timed=self.domain.pair_by == "time")

    @cached_property
    def _depths(self) -> dict[int, Path]:
        return self._numbered(self._find("depth"))

    def _paired(self, offered: Mapping[int, T], key: str, offset: int = 0) -> dict[int, T]:
        """Picks what each depth frame takes of these, which are sorted, under `pair_by`."""
        ids = list(self._depths)
        if self.domain.pair_by == "time":
            return nearest(ids, offered, self.domain.max_time_gap_s * MICROSECONDS_PER_S)
        if self.domain.pair_by == "id":
            return {frame: offered[frame + offset] for frame in ids if frame + offset in offered}
        if len(offered) not in (len(ids), len(ids) + offset):
            raise InputError(
                f"{self.folder}: `depth` gives {len(ids)} frames and `{key}` gives {len(offered)}, "
                "but `pair_by: order` needs as many of each. Restore what is missing, or use "
                "`pair_by: id`."
            )
        ranked = dict(enumerate(offered.values(), -offset))
        return {frame: ranked[rank] for rank, frame in enumerate(ids) if rank in ranked}

    def _intrinsics(self, key: str, sources: list[Path]) -> dict[int, Floats]:
        setting = getattr(self.domain, key)
        if not isinstance(setting, str):
            return dict.fromkeys(self._depths, pinhole(*setting)) if setting else {}
        paths = self._find(key)
        sources += paths
        if len(paths) == 1:
            return dict.fromkeys(self._depths, read_intrinsics(paths[0]))
        paired = self._paired(self._numbered(paths), key)
        return {frame: read_intrinsics(path) for frame, path in paired.items()}

    def _cameras(
        self, partners: Mapping[str, Collection[int]], sources: list[Path], notes: list[str]
    ) -> tuple[dict[int, Floats], dict[int, Source]]:
        """Gives each frame's `camera_from_world`, and its pose file if it has one to itself."""
        convention = self.domain.pose_direction, self.domain.camera_axes
        paths, offset = self._find("poses"), self.domain.pose_offset or 0
        trajectory = read_trajectory(paths[0]) if len(paths) == 1 else None
        if trajectory and (len(trajectory.poses) > 1 or "*" not in self.domain.poses):
            sources += paths
            rows = self._paired(self._trajectory_rows(paths[0], trajectory), "poses", offset)
            ids = self._complete(rows, partners, notes)
            poses = trajectory.poses[[rows[frame] for frame in ids]]
            places = {frame: f"{paths[0]}, pose {rows[frame]}" for frame in ids}
            return tracked_cameras(ids, poses, places.get, notes, *convention), {}
        files = self._paired(self._numbered(paths), "poses", offset)
        ids = self._complete(files, partners, notes)
        poses = read_poses([files[frame] for frame in ids])
        cameras = tracked_cameras(ids, poses, files.get, notes, *convention)
        return cameras, {frame: Source(files[frame]) for frame in ids}

    def _complete(
        self, posed: Collection[int], partners: Mapping[str, Collection[int]], notes: list[str]
    ) -> list[int]:
        domain, depths = self.domain, self._depths
        fix = "Check `pair_by` and the globs, and restore what is missing"
        # Clocks never quite agree, and an offset leaves that many frames at one end with no pose.
        skip = domain.skip_unpaired or domain.pair_by == "time"
        offset = domain.pose_offset or 0
        end = list(depths)[-offset:] if offset > 0 else list(depths)[:-offset]
        shifted = depths.keys() - posed <= set(end)
        ids = complete_frames(depths, {"pose": posed}, notes, skip=skip or shifted, fix=fix)
        return complete_frames({i: depths[i] for i in ids}, partners, notes, skip=skip, fix=fix)

    def _trajectory_rows(self, path: Path, trajectory: Trajectory) -> dict[int, int]:
        """Gives each pose's row, by the number or time that a depth frame would know it by."""
        domain, count = self.domain, len(trajectory.poses)
        first, last = min(self._depths), max(self._depths)
        if domain.pair_by == "time":
            if trajectory.times_s is None:
                raise InputError(f"{path}: holds no times, which `pair_by: time` needs.")
            times = trajectory.times_s.tolist()
            return {round(time * MICROSECONDS_PER_S): row for row, time in enumerate(times)}
        if domain.pair_by == "id" and trajectory.times_s is not None:
            raise InputError(
                f"{path}: a TUM trajectory has times, not frame ids. Set `pair_by: time`, or "
                "`pair_by: order` if it has one line for each depth image."
            )
        # More poses than the images' own spacing explains suggests that they were renumbered.
        spacing = max((b - a for a, b in pairwise(self._depths)), default=1)
        fits = first == 0 and count <= last + spacing and (last < count or domain.skip_unpaired)
        if domain.pair_by == "id" and domain.pose_offset is None and not fits:
            raise InputError(
                f"{path}: its poses are numbered 0 to {count - 1}, but the {len(self._depths)} "
                f"depth images {first} to {last}. Set `pair_by: order` if there is one pose for "
                "each image, `pose_offset: -1` if the first pose is frame 1's, or "
                "`pose_offset: 0` if pose n is frame n's."
            )
        return {row: row for row in range(count)}


FORMAT = Format(FramesDomain, FramesReader, takes_any_folder=True, recognize=recognize_frames)
