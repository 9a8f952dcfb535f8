"""What the module of a capture format, or of a source of instances, declares."""

import glob
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.captures.capture import Frame, Scan, Source, evenly_spaced, whole_files
from objecttwin.captures.deriving.fusion import fuse
from objecttwin.captures.deriving.vertical import find_up, frames_for_up
from objecttwin.captures.domains import DepthOrigin, Domain, Scale
from objecttwin.captures.folders import find_one
from objecttwin.captures.ignoring import without_ignored
from objecttwin.captures.labels import NO_INSTANCES, NoInstances
from objecttwin.captures.pairing import corrected
from objecttwin.captures.scale import (
    GUESSED_TOLERANCES,
    frames_for_scale,
    median_depth,
    no_scale,
    scaled_frame,
    with_scale,
)
from objecttwin.formats.fields import AUTO
from objecttwin.formats.tables.terms import RENDERED
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose
from objecttwin.measures.encoders import Checkpoint
from objecttwin.meshes import companion_files, load_mesh
from objecttwin.meshes.ply import read_ply

if TYPE_CHECKING:
    from objecttwin.captures.deriving.rendered import Rendering

T = TypeVar("T")
D = TypeVar("D", bound=Domain)
# The default voxel, as a share of the tolerance, so that it suits a room and a tabletop alike.
_VOXEL_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Deferred(Generic[T]):
    """Something costly that is not read yet, and all that reading it reads."""

    sources: tuple[Source, ...]
    read: Callable[[], T]
    notes: tuple[str, ...] = ()  # what is known already to be passed over


@dataclass(frozen=True, eq=False)
class Stream:
    """A scene's posed frames by id, all that gave their cameras, and what was passed over."""

    frames: list[Frame]
    sources: tuple[Source, ...]
    notes: tuple[str, ...] = ()
    depth_origin: DepthOrigin = "sensor"  # as the format says; the key of that name overrules it
    is_metric: bool = True  # or else poses, depth and scan share a unit that the user must give

    def posed_by(self, poses: Mapping[int, Source]) -> "Stream":
        """Adds each frame's pose to that frame's own sources, as few frames are ever hashed."""
        frames = [replace(one, sources=(*one.sources, poses[one.id])) for one in self.frames]
        lost = sorted(poses.keys() - {frame.id for frame in frames})
        return replace(self, frames=frames, sources=(*self.sources, *(poses[one] for one in lost)))


class Reader(ABC, Generic[D]):
    """One scene of one format. Making one touches no file."""

    def __init__(self, domain: D, scene: str) -> None:
        self.domain = domain
        self.scene = scene
        self.weights: Checkpoint | None = None  # the segmenter's, where a run has fetched them
        self._may_guess_scale = False

    @staticmethod
    @abstractmethod
    def list_scenes(domain: D) -> list[str]:
        """Lists the scenes: at least one, or it raises an `InputError`."""

    @staticmethod
    def scene_key(name: str) -> str:
        """Gives what two spellings of one scene have in common."""
        return unicodedata.normalize("NFC", name.strip())

    @staticmethod
    def scene_group(scene: str) -> str:
        """Gives what the format itself says this scene is a rescan of, or else the scene."""
        return scene

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where the scene's globs start."""

    @abstractmethod
    def watched_paths(self) -> list[Path]:
        """Lists what the scene is read from, present or not. It opens no file, and never raises."""

    @abstractmethod
    def read_stream(self) -> Stream: ...

    def labelled_scan(self) -> Deferred[Scan]:
        """Gives the instances that the data set itself declares."""
        raise NoInstances(
            f"{self.folder}: no instances are declared. Set `objects`, or `mesh` and "
            f"`instance_property`. {NO_INSTANCES}"
        )

    def own_mesh_path(self) -> Path | None:
        """Gives the format's own mesh of the whole scene, if it has one."""
        return None

    def mesh_pattern(self) -> str | None:
        return self.domain.mesh and self.domain.mesh.replace("{scene}", glob.escape(self.scene))

    def objects_patterns(self) -> dict[str | None, str]:
        """Gives the globs of `objects` by instance, or by None where the files' names are ids."""
        typed = self.domain.objects or {}
        patterns = {None: typed} if isinstance(typed, str) else typed
        scene = glob.escape(self.scene)
        return {name: pattern.replace("{scene}", scene) for name, pattern in patterns.items()}

    def mesh_path(self) -> Path | None:
        pattern = self.mesh_pattern()
        return find_one(self.folder, pattern, "Check `mesh`.") if pattern else self.own_mesh_path()

    def scene_mesh(self) -> Deferred[Mesh] | None:
        """Gives the whole surface in the world. A PLY keeps every vertex, for labels to index."""
        path = self.mesh_path()
        if path is None:
            return None

        def read() -> Mesh:
            is_ply = path.suffix.lower() == ".ply"
            return self.in_world(read_ply(path).mesh if is_ply else load_mesh(path))

        return Deferred(mesh_sources([path]), read)

    def whole_surface(self) -> Deferred[Mesh]:
        """Gives the scene's mesh, or else one fused from its depth."""
        if stored := self.scene_mesh():
            return stored
        settings = self.domain.fusion
        frames = evenly_spaced(self.stream.frames, settings.max_frames)
        voxel_m = settings.voxel_m or _VOXEL_SHARE * self.domain.tolerance_m
        return Deferred(
            tuple(source for frame in frames for source in frame.sources),
            lambda: fuse(self.folder, frames, voxel_m, settings.max_depth_m),
        )

    @cached_property
    def stored_stream(self) -> Stream:
        """The frames under the study's keys, in the capture's own unit. Nothing is rendered yet."""
        stream = self.read_stream()
        frames, sources = corrected(stream.frames, self.domain)
        origin = self.domain.depth_origin or stream.depth_origin
        if origin == RENDERED:  # only its size counts, so it need not be undistorted
            as_stored = {frame.id: frame.read_depth for frame in stream.frames}
            frames = [replace(f, read_depth=as_stored[f.id], distortion=None) for f in frames]
        return replace(stream, frames=frames, sources=stream.sources + sources, depth_origin=origin)

    @cached_property
    def stream(self) -> Stream:
        """The frames in metres, each with its depth."""
        stream = self.stored_stream
        frames, sources = stream.frames, stream.sources
        if self.is_scale_open and not self._may_guess_scale:
            raise no_scale(self.folder, self.scene)
        if stream.depth_origin == RENDERED:
            frames = self._rendering.frames(frames, self.m_per_unit)
            sources += self._rendering.sources
        elif self.has_own_unit:
            guessed_from = frames_for_scale(frames) if self.is_scale_open else []
            sources += tuple(source for frame in guessed_from for source in frame.sources)
            frames = [scaled_frame(frame, self.m_per_unit) for frame in frames]
        return replace(stream, frames=[*map(without_ignored, frames)], sources=sources)

    @cached_property
    def _rendering(self) -> "Rendering":
        # Not at the top, as it reads scans through this module.
        from objecttwin.captures.deriving.rendered import Rendering

        return Rendering(self)

    @property
    def has_own_unit(self) -> bool:
        return self.domain.scale is not None or not self.stored_stream.is_metric

    @cached_property
    def given_scale(self) -> Scale | None:
        by_key = {self.scene_key(typed): one for typed, one in (self.domain.scale or {}).items()}
        return by_key.get(self.scene_key(self.scene))

    @property
    def is_scale_open(self) -> bool:
        """Whether the scene needs a scale, and the study gives no number for it."""
        return self.has_own_unit and not (self.given_scale and self.given_scale.m_per_unit)

    @cached_property
    def m_per_unit(self) -> float:
        if self.given_scale and self.given_scale.m_per_unit:
            return self.given_scale.m_per_unit
        if self._may_guess_scale and self.is_scale_open:
            return GUESSED_TOLERANCES * self.domain.tolerance_m / self.typical_distance
        if self.domain.scale is not None:
            raise no_scale(self.folder, self.scene)
        return 1.0

    @cached_property
    def typical_distance(self) -> float:
        """From the cameras to what they show, in the capture's own unit."""
        stream = self.stored_stream
        if stream.depth_origin == RENDERED:
            return self._rendering.median_distance(stream.frames)
        return median_depth(stream.frames, self.folder)

    def guessing(self) -> Self:
        """Lets this reader guess a scale that is not given as a number, rather than refuse.

        It is for work that comes before the scale is known, and never for a score.
        """
        self._may_guess_scale = True
        return self

    def at_scale(self, m_per_unit: float) -> Self:
        """Gives a reader of the same scene under this scale, which reads no pose again."""
        other = type(self)(with_scale(self.domain, self.scene, m_per_unit), self.scene)
        other.weights, other.stored_stream = self.weights, self.stored_stream
        return other

    @property
    def up(self) -> Floats:
        if self.domain.up is None:
            raise InputError(f"{self.domain.root}: the format does not say where up is. Set `up`.")
        return self._found_up if self.domain.up == AUTO else np.array(self.domain.up)

    @cached_property
    def _found_up(self) -> Floats:
        return find_up(self.stream.frames, self.folder)

    @property
    def up_sources(self) -> tuple[Source, ...]:
        """Lists what finding `up` reads."""
        frames = frames_for_up(self.stream.frames) if self.domain.up == AUTO else []
        return tuple(source for frame in frames for source in frame.sources)

    @property
    def corrections(self) -> tuple[str, ...]:
        """Lists those of `CORRECTIONS` that change how this scene is read."""
        return ()

    @property
    def mesh_units_per_m(self) -> float:
        return self.domain.mesh_units_per_m

    @property
    def world_from_stored(self) -> Floats:
        world_from_stored = affine(np.eye(3) / self.mesh_units_per_m)
        for scene, numbers in self.domain.world_from_mesh.items():
            if self.scene_key(scene) == self.scene_key(self.scene):
                world_from_stored = compose(np.reshape(numbers, (4, 4)), world_from_stored)
        return world_from_stored

    def in_world(self, stored: Mesh) -> Mesh:
        """Applies `mesh_units_per_m`, `world_from_mesh` and `scale` to a scan as it is stored."""
        world_from_stored = self.world_from_stored
        if self.m_per_unit != 1:
            world_from_stored = compose(affine(np.eye(3) * self.m_per_unit), world_from_stored)
        if np.array_equal(world_from_stored, np.eye(4)):
            return stored
        return stored.transformed(world_from_stored)


@dataclass(frozen=True)
class Recognized:
    """What a folder's names say of its study keys. A key that is None has no value to offer."""

    keys: dict[str, Any]
    doubts: dict[str, str] = field(default_factory=dict)  # why a key's value is only a guess


@dataclass(frozen=True)
class Format:
    """A capture format. Its module's name is the study's `format`."""

    keys: type[Domain]
    reader: type[Reader[Any]]
    extras: tuple[str, ...] = ()  # the optional libraries that reading it may use
    is_frozen: bool = False  # its scenes are copied, and there is no capture to open
    takes_any_folder: bool = False  # as a scene; a data set knows its own by name
    poses_each_model: bool = False  # its scans are stored about their own origins
    recognize: Callable[[Path], Recognized | None] | None = None  # an absolute folder, for `init`
    advice: str | None = None  # for `check` to give, where no usual mistake explains a misfit
    needs: Needs | None = None  # of freezing a scene, where it takes more than clicks do


@dataclass(frozen=True)
class InstanceSource(Generic[D]):
    """A source of instances, in place of a format's labels. Its module is named for its key."""

    keys: type[D]
    watched_paths: Callable[[Reader[D]], list[Path]]
    scan: Callable[[Reader[D]], Deferred[Scan]]
    extras: tuple[str, ...] = ()


def watched_with(paths: Sequence[Path]) -> list[Path]:
    """Adds the files that a glTF among these refers to. No other mesh needs a second."""
    watched = list(paths)
    for path in paths:
        if path.name.lower().endswith((".gltf", ".glb")):
            watched += companion_files(path)
    return watched


def mesh_sources(paths: Sequence[Path]) -> tuple[Source, ...]:
    return whole_files(path for path in watched_with(paths) if path in paths or path.is_file())
