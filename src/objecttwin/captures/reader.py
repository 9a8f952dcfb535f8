"""What a format implements: one subclass of `Reader`, and one line in the table."""

import glob
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.capture import Frame, Scan, Source
from objecttwin.captures.corrections import corrected
from objecttwin.captures.domains import BaseDomain
from objecttwin.captures.folders import find_one
from objecttwin.captures.scan_files import load_indexed_scan, mesh_sources
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import affine, compose

T = TypeVar("T")
D = TypeVar("D", bound=BaseDomain)


@dataclass(frozen=True, eq=False)
class Deferred(Generic[T]):
    """Something costly that is not read yet, and all that reading it reads."""

    sources: tuple[Source, ...]
    read: Callable[[], T]


@dataclass(frozen=True, eq=False)
class Stream:
    """A scene's posed frames by id, all that gave their cameras, and what was passed over."""

    frames: list[Frame]
    sources: tuple[Source, ...]
    notes: tuple[str, ...] = ()

    def posed_by(self, poses: Mapping[int, Source]) -> "Stream":
        """With each frame's pose among that frame's own sources, as few frames are ever hashed."""
        frames = [replace(one, sources=(*one.sources, poses[one.id])) for one in self.frames]
        lost = sorted(poses.keys() - {frame.id for frame in frames})
        return Stream(frames, (*self.sources, *(poses[frame] for frame in lost)), self.notes)


class Reader(ABC, Generic[D]):
    """One scene of one format. Making one touches no file."""

    def __init__(self, domain: D, scene: str) -> None:
        self.domain = domain
        self.scene = scene

    @staticmethod
    @abstractmethod
    def list_scenes(domain: D) -> list[str]:
        """At least one, or an `InputError`."""

    @staticmethod
    def scene_key(name: str) -> str:
        return unicodedata.normalize("NFC", name.strip())

    @staticmethod
    def scene_group(scene: str) -> str:
        return scene

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where the scene's globs start."""

    @abstractmethod
    def watched_paths(self) -> list[Path]:
        """Only lists and stats, and never raises."""

    @abstractmethod
    def read_stream(self) -> Stream: ...

    @abstractmethod
    def labelled_scan(self) -> Deferred[Scan]:
        """The instances that the data set itself declares."""

    def own_mesh_path(self) -> Path | None:
        """The format's own mesh of the whole scene, if it has one."""
        return None

    def mesh_pattern(self) -> str | None:
        return self.domain.mesh and self.domain.mesh.replace("{scene}", glob.escape(self.scene))

    def mesh_path(self) -> Path | None:
        pattern = self.mesh_pattern()
        return find_one(self.folder, pattern, "Check `mesh`.") if pattern else self.own_mesh_path()

    def scene_mesh(self) -> Deferred[Mesh] | None:
        """The whole surface in the world frame; a PLY's vertices stay in their order."""
        path = self.mesh_path()
        if path is None:
            return None
        return Deferred(mesh_sources([path]), lambda: self.in_world(load_indexed_scan(path)))

    @cached_property
    def stream(self) -> Stream:
        stream = self.read_stream()
        frames, sources = corrected(stream.frames, self.domain)
        return Stream(frames, stream.sources + sources, stream.notes)

    @property
    def up(self) -> Floats:
        if self.domain.up is None:
            raise InputError(f"{self.domain.root}: the format does not say where up is. Set `up`.")
        return np.array(self.domain.up)

    def in_world(self, stored: Mesh) -> Mesh:
        """A scan as its file holds it, under `mesh_units_per_m` and `world_from_mesh`."""
        world_from_stored = affine(np.eye(3) / self.domain.mesh_units_per_m)
        for scene, numbers in self.domain.world_from_mesh.items():
            if self.scene_key(scene) == self.scene_key(self.scene):
                world_from_stored = compose(np.reshape(numbers, (4, 4)), world_from_stored)
        if np.array_equal(world_from_stored, np.eye(4)):
            return stored
        return stored.transformed(world_from_stored)
