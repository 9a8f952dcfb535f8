"""What `colmap` and `nerfstudio` share: a list of posed photographs, with depth named for them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.cameras import ImageCamera
from objecttwin.captures.capture import Frame, Source, blank_depth, is_same_shape, whole_files
from objecttwin.captures.domains import Domain
from objecttwin.captures.files.images import image_shape, read_color, read_depth
from objecttwin.captures.folders import find, is_file, matches, scene_folder, scenes_in
from objecttwin.captures.formats.reconstructions.units import Units, tested_units
from objecttwin.captures.ignoring import at_depth_size
from objecttwin.captures.image_names import frame_ids, frames_of
from objecttwin.captures.instances.segmenting.mask_files import read_mask
from objecttwin.captures.reader import Reader, Stream
from objecttwin.formats.fields import AUTO, AnyCase, Positive, WorldUp
from objecttwin.geometry.arrays import Floats, Mask, Pixels
from objecttwin.geometry.camera import DepthImage, resize_intrinsics

Size = tuple[int, int]  # (height, width)
# A photograph has far more pixels than any depth camera, and each costs time in every score.
_LONGEST_RENDERED_SIDE = 1280
_UNSTATED = (
    "The depth is taken to be in the poses' own unit. If it is metric, set `depth_units_per_m`."
)


class ReconstructionDomain(Domain):
    """Posed photographs."""

    up: WorldUp = AUTO
    """The world's up direction, or `auto` to find it from the floor and walls."""
    depth: str | None = None
    """Glob of depth images that are named for the photographs, in place of the format's own."""
    depth_units_per_m: Positive | None = None
    """What a depth image's value is divided by to give metres: 1000 for millimetres."""
    pose_units_per_m: Annotated[Positive | Literal["auto"], AnyCase] | None = None
    """What a pose's translation is divided by to give metres, or `auto` to fit that to each scene's
    depth. By default 1, and a scene whose depth shows otherwise is refused."""
    mesh_units_per_m: Positive | None = None  # type: ignore[assignment]
    """What the scan's coordinates are divided by to give metres. By default, as for the poses."""
    skip_unpaired: bool = False
    """Pass over a frame whose photograph, depth or mask is listed but absent, rather than stop."""


R = TypeVar("R", bound=ReconstructionDomain)


class View(NamedTuple):
    """One posed photograph, as a format lists it."""

    photograph: Path
    camera_from_world: Floats  # in the format's own unit
    camera: ImageCamera
    depth: Path | None = None
    mask: Path | None = None  # black where the photograph is to be ignored


class DepthFiles(NamedTuple):
    """How to read one kind of depth file."""

    shape: Callable[[Path], tuple[Size, Source]]
    read: Callable[[Path, float], DepthImage]


DEPTH_IMAGES = DepthFiles(lambda path: (image_shape(path), Source(path)), read_depth)


def _is_same_view(first: Sequence[int], second: Sequence[int]) -> bool:
    """Tells whether one (height, width) may be the other resized, to whole pixels."""
    return is_same_shape(second, first, slack=0.5 / min(*first[:2], *second[:2]))


class ReconstructionReader(Reader[R]):
    """A scene is `root`, or else each folder of it."""

    where_files_are: str  # advice for when none of the listed files is there

    @staticmethod
    @abstractmethod
    def is_scene(domain: R, folder: Path) -> bool: ...

    @classmethod
    def scenes_of(cls, domain: R, lack: str) -> list[str]:
        lack = f"neither it nor a folder of it holds {lack}"
        return scenes_in(domain.root, partial(cls.is_scene, domain), lack)

    @cached_property
    def folder(self) -> Path:
        return scene_folder(self.domain.root, self.scene, partial(self.is_scene, self.domain))

    @property
    def watched_depth(self) -> list[Path]:
        return matches(self.folder, self.domain.depth) if self.domain.depth else []

    @property
    def mesh_units_per_m(self) -> float:
        is_fitted = self.domain.pose_units_per_m == AUTO
        of_poses = self._fitted[1].pose if is_fitted else self.typed_pose_units
        return self.domain.mesh_units_per_m or of_poses

    @property
    def typed_pose_units(self) -> float:
        typed = self.domain.pose_units_per_m
        return 1 if typed is None or typed == AUTO else typed

    @abstractmethod
    def stored(self) -> tuple[Stream, Units]:
        """Gives the frames with their translations and depth values as stored, and the units."""

    @cached_property
    def _fitted(self) -> tuple[Stream, Units]:
        stream, units = self.stored()
        units, sources = tested_units(stream.frames, units, self.domain, self.folder)
        return replace(stream, sources=stream.sources + sources), units

    def read_stream(self) -> Stream:
        stream, units = self._fitted
        is_in_doubt = not (units.is_depth_stated or units.is_certain or self.domain.scale)
        return replace(
            stream,
            frames=[units.applied(frame) for frame in stream.frames],
            notes=stream.notes + (_UNSTATED,) * is_in_doubt,
            depth_origin="sensor" if units.is_depth_stated else "predicted",
            is_metric=units.is_depth_stated or self.domain.pose_units_per_m is not None,
        )

    def stream_of(
        self, listed: Sequence[View], place: Path, notes: list[str], kind: DepthFiles = DEPTH_IMAGES
    ) -> Stream:
        """Builds the frames of these views, which `place` lists. It decodes no image."""
        if len(listed) > MAX_FRAMES:
            raise InputError(f"{place}: more than the {MAX_FRAMES:,} frames allowed.")
        views: dict[int, View] = {}
        for frame, view in zip(frame_ids([one.photograph for one in listed]), listed, strict=True):
            if views.setdefault(frame, view) is not view:
                raise InputError(f"{place}: lists {view.photograph} twice. Remove one.")
        views = self._whole(self._with_depth(dict(sorted(views.items())), notes), place, notes)
        # Depth images of one camera size have one size, so only the first of each is opened now.
        firsts = {view.camera.shape: view.depth for view in reversed(views.values())}
        shapes = {size: kind.shape(path) for size, path in firsts.items() if path}
        frames = []
        for frame, (photograph, pose, camera, depth, mask) in views.items():
            shape = shapes[camera.shape][0] if depth else _rendered_shape(camera.shape)
            if depth and not _is_same_view(shape, camera.shape):
                raise _misshapen(depth, shape, camera.shape)
            is_own = self.domain.color_intrinsics or self.domain.color_turn_deg
            frames.append(
                Frame(
                    frame,
                    pose,
                    resize_intrinsics(camera.intrinsics, camera.shape, shape),
                    None,
                    whole_files(filter(None, (depth, photograph, mask))),
                    partial(_depth, kind, depth, shape) if depth else partial(blank_depth, shape),
                    partial(_photograph, photograph, None if is_own else camera.shape),
                    distortion=camera.distortion,
                    color_distortion=camera.distortion,
                    read_ignored=partial(_ignored, mask, shape) if mask else None,
                    photograph=photograph,
                )
            )
        return Stream(frames, tuple(source for _, source in shapes.values()), tuple(notes))

    def _with_depth(self, views: dict[int, View], notes: list[str]) -> dict[int, View]:
        """Keeps the views that have depth, which the key `depth` gives if it is set."""
        if self.domain.is_rendered:
            return {frame: view._replace(depth=None) for frame, view in views.items()}
        if self.domain.depth:
            named = self._depth_by_name({frame: one.photograph for frame, one in views.items()})
            views = {frame: one._replace(depth=named.get(frame)) for frame, one in views.items()}
        lacking = [view.photograph for view in views.values() if not view.depth]
        if len(lacking) == len(views):
            raise InputError(
                f"{self.folder}: holds no depth. Set `depth` to a glob of depth images that are "
                "named for the photographs, or with a `mesh`, set `depth_origin: rendered`."
            )
        if lacking:
            count = f"{len(lacking)} of {len(views)} posed photographs"
            notes.append(f"{count} have no depth and are not used, {lacking[0].name} first.")
        return {frame: view for frame, view in views.items() if view.depth}

    def _depth_by_name(self, photographs: dict[int, Path]) -> dict[int, Path]:
        paths = find(self.folder, self.domain.depth or "", "Check `depth`.")
        named: dict[int, Path] = {}
        for path, frame in frames_of(filter(is_file, paths), photographs).items():
            if named.setdefault(frame, path) != path:
                raise InputError(
                    f"{named[frame]} and {path} are both named for {photographs[frame].name}. "
                    "Narrow `depth`."
                )
        if not named:
            raise InputError(
                f"{paths[0]}: is named for no posed photograph, nor is any other file of `depth`. "
                f"Name each as its photograph is, such as {min(photographs.values()).name}."
            )
        return named

    def _whole(self, views: dict[int, View], place: Path, notes: list[str]) -> dict[int, View]:
        """Keeps the views whose files are all there."""
        absent = {
            frame: path
            for frame, view in views.items()
            for path in (view.mask, view.depth, view.photograph)
            if path and not is_file(path)
        }
        if not absent:
            return views
        first = next(iter(absent.values()))
        fault = f"{len(absent)} of the {len(views)} frames in {place.name} lack a file"
        if len(absent) == len(views):
            raise InputError(f"{first}: is absent, and {fault}. {self.where_files_are}")
        if not self.domain.skip_unpaired:
            raise InputError(
                f"{first}: is absent, and {fault}. Restore them, or set `skip_unpaired: true` to "
                "go on without those frames."
            )
        notes.append(f"{fault} and are not used, {first.name} first.")
        return {frame: view for frame, view in views.items() if frame not in absent}


def _rendered_shape(shape: Size) -> Size:
    """Gives the size at which depth is rendered for a photograph of this size."""
    step = -(-max(shape) // _LONGEST_RENDERED_SIDE)
    return max(round(shape[0] / step), 1), max(round(shape[1] / step), 1)


def _misshapen(path: Path, shape: Sequence[int], wanted: Size) -> InputError:
    return InputError(
        f"{path}: is {shape[1]} x {shape[0]}, but its camera's image has the shape of {wanted[1]} "
        f"x {wanted[0]}. It may be resized, but not cropped, padded or turned."
    )


def _depth(kind: DepthFiles, path: Path, shape: Size) -> DepthImage:
    depth = kind.read(path, 1)
    if (found := depth.values.shape) != shape:
        raise InputError(
            f"{path}: is {found[1]} x {found[0]}, but its camera's first depth image is "
            f"{shape[1]} x {shape[0]}. Give them one size."
        )
    return depth


def _photograph(path: Path, shape: Size | None) -> Pixels:
    pixels = read_color(path)
    # One that is turned passes, for `check` to find the turn.
    if shape and not _is_same_view(sorted(pixels.shape[:2]), sorted(shape)):
        raise _misshapen(path, pixels.shape, shape)
    return pixels


def _ignored(path: Path, shape: Size) -> Mask:
    kept = read_mask(path)
    if not _is_same_view(kept.shape, shape):
        raise _misshapen(path, kept.shape, shape)
    return at_depth_size(~kept, shape)
