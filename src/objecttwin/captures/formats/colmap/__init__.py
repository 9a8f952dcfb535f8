"""`colmap`: a model with its depth maps or with depth images, or Depth Anything 3's export."""

import glob
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from objecttwin.base.errors import InputError
from objecttwin.base.names import counted, some_of
from objecttwin.captures.capture import whole_files
from objecttwin.captures.domains import CameraAxes, PoseDirection
from objecttwin.captures.folders import is_file, matches, subfolders
from objecttwin.captures.formats.colmap import depth_anything, model_files
from objecttwin.captures.formats.colmap.model_files import Model, is_model
from objecttwin.captures.formats.reconstructions import (
    DEPTH_IMAGES,
    DepthFiles,
    ReconstructionDomain,
    ReconstructionReader,
    View,
)
from objecttwin.captures.formats.reconstructions.naming import completed
from objecttwin.captures.formats.reconstructions.units import Units
from objecttwin.captures.pairing import tracked_cameras
from objecttwin.captures.reader import Format, Recognized, Stream
from objecttwin.formats.fields import Positive

# Where models lie. One that was undistorted for stereo has photographs of its own, so comes last.
_PLACES = (
    ("sparse", "sparse/*"),
    (".",),
    ("colmap/sparse", "colmap/sparse/*"),
    ("dense/sparse", "dense/sparse/*", "dense/*/sparse", "colmap/dense/sparse"),
)
_MAPS = "stereo/depth_maps"
_DEPTH_MAPS = DepthFiles(model_files.map_shape, model_files.read_map)
# Depth Anything 3 saves a video's frames under the second.
_IMAGES = ("images", "input_images")


class ColmapDomain(ReconstructionDomain):
    """A COLMAP project, or an export of Depth Anything 3: `root`, or each folder of it."""

    model: str | None = None
    """The folder of the model, or a `results.npz`, from the scene's folder. By default, one that
    has depth, and of several the one with the most images."""
    images: str | None = None
    """The folder of the photographs, from the scene's. By default, `images` nearest the model."""
    depth_units_per_m: Positive | None = None
    """What a value of `depth` is divided by to give metres: 1000 for millimetres. Without it, the
    depth is in the model's own unit, and not metric."""
    pose_direction: PoseDirection = "camera_from_world"
    """What a stored pose is. The default is the format's own."""
    camera_axes: CameraAxes = "opencv"
    """The axes of the stored poses. The default is the format's own."""

    @model_validator(mode="after")
    def _unit_is_of_depth_images(self) -> Self:
        if self.depth_units_per_m and not self.depth:
            raise ValueError(
                "`depth_units_per_m` needs `depth`. The format's own depth is in the model's unit, "
                "which `scale` gives"
            )
        return self


def _workspace(model: Path) -> Path:
    """Gives the folder that holds a model's `sparse`, and would hold its depth maps."""
    return next((one.parent for one in (model, model.parent) if one.name == "sparse"), model)


def _has_depth(model: Path) -> bool:
    return model.suffix == ".npz" or any((_workspace(model) / _MAPS).rglob("*metric.bin"))


def _found(domain: ColmapDomain, folder: Path) -> list[list[Path]]:
    """Lists a folder's models, in groups of which the first is the likeliest."""
    if domain.model:
        named = folder / domain.model.replace("\\", "/")
        return [[named]] * (named.is_file() if named.suffix == ".npz" else is_model(named))
    groups = [
        [one for place in places for one in matches(folder, place) if is_model(one)]
        for places in _PLACES
    ]
    groups += [matches(folder, name) for name in depth_anything.RESULTS]
    return [group for group in groups if group]


def holds_own_depth(folder: Path) -> bool:
    """Tells whether a folder has depth maps or a `results.npz`."""
    groups = _found(ColmapDomain(format="colmap", root=folder), folder)
    return any(_has_depth(model) for group in groups for model in group)


class ColmapReader(ReconstructionReader[ColmapDomain]):
    where_files_are = "Set `images` to the folder at which the model's names start."

    @staticmethod
    def is_scene(domain: ColmapDomain, folder: Path) -> bool:
        return bool(_found(domain, folder))

    @staticmethod
    def list_scenes(domain: ColmapDomain) -> list[str]:
        return ColmapReader.scenes_of(domain, _lack(domain))

    @cached_property
    def models(self) -> list[Path]:
        """The models to choose among, of which one with depth is taken if depth is wanted."""
        groups = _found(self.domain, self.folder)
        if not (self.domain.depth or self.domain.is_rendered):
            groups = [own for group in groups if (own := [*filter(_has_depth, group)])] or groups
        return groups[0] if groups else []

    def _images(self, model: Path) -> Path:
        if self.domain.images:
            return self.folder / self.domain.images.replace("\\", "/")
        above = [one for one in (model, *model.parents) if one.is_relative_to(self.folder)]
        # Cameras that were undistorted for stereo do not fit the photographs further up.
        if (_workspace(model) / "stereo").is_dir():
            return _workspace(model) / _IMAGES[0]
        offered = (one / name for one in above for name in _IMAGES)
        return next(filter(Path.is_dir, offered), self.folder / _IMAGES[0])

    def watched_paths(self) -> list[Path]:
        paths = [*self.watched_depth]
        for model in self.models:
            files = [model] if model.suffix == ".npz" else model_files.model_files(model)
            paths += [*files, self._images(model), _workspace(model) / _MAPS]
        return paths

    def stored(self) -> tuple[Stream, Units]:
        domain = self.domain
        if not self.models:
            raise InputError(f"{self.folder}: does not hold {_lack(domain)}")
        is_results = self.models[0].suffix == ".npz"
        stream = self._from_results(self.models[0]) if is_results else self._from_model()
        pose, depth = self.typed_pose_units, domain.depth_units_per_m
        if self.domain.is_rendered or not domain.depth:
            return stream, Units(pose, pose, is_certain=True)
        return stream, Units(pose, depth or pose, is_depth_stated=bool(depth), is_pose_open=True)

    def _from_results(self, path: Path) -> Stream:
        if self.domain.depth:
            raise InputError(f"{path}: holds its own depth. Remove `depth`, or set `model`.")
        is_whole = not self.domain.images and depth_anything.has_photographs(path)
        convention = self.domain.pose_direction, self.domain.camera_axes
        return depth_anything.read_results(
            path, None if is_whole else self._images(path), convention
        )

    @cached_property
    def _read(self) -> list[Model]:
        """The models, the one with the most images first."""
        return sorted(map(model_files.read_model, self.models), key=lambda one: -len(one.names))

    def first_name(self) -> str | None:
        """Gives a photograph's path from `images`, if the model has names."""
        return None if self.models[0].suffix == ".npz" else min(self._read[0].names, default=None)

    def _from_model(self) -> Stream:
        domain, (model, *others), notes = self.domain, self._read, list[str]()
        place = model.files[1]
        if not model.names:
            raise InputError(f"{place}: holds no image, so COLMAP posed none. Check `model`.")
        if others:
            first, *rest = (
                f"{one.files[1].parent.relative_to(self.folder)} "
                f"({counted(len(one.names), 'image')})"
                for one in self._read
            )
            notes.append(f"The model {first} is read, and not {some_of(rest)}. `model` chooses.")
        posed = tracked_cameras(
            range(len(model.names)),
            model.poses,
            lambda at: f"{place}, {model.names[at]}",
            notes,
            domain.pose_direction,
            domain.camera_axes,
        )
        is_dense = not (domain.depth or self.domain.is_rendered)
        images = self._images(place.parent)
        maps = _maps(_workspace(place.parent) / _MAPS, model.names, notes) if is_dense else {}
        views = [
            View(images / model.names[at], pose, model.cameras[at], maps.get(model.names[at]))
            for at, pose in posed.items()
        ]
        stream = self.stream_of(views, place, notes, _DEPTH_MAPS if is_dense else DEPTH_IMAGES)
        files = whole_files(path for one in self._read for path in one.files)
        return replace(stream, sources=(*files, *stream.sources))


def _lack(domain: ColmapDomain) -> str:
    return (
        f"a model{f' at {domain.model}' * bool(domain.model)}: `cameras` and `images` as .bin or "
        ".txt, usually in `sparse/0`, or a `results.npz`. Check `root` and `model`."
    )


def _maps(folder: Path, names: list[str], notes: list[str]) -> dict[str, Path]:
    """Finds the depth maps by image, all of one kind: the filtered ones, if most are there."""
    geometric, photometric = (
        {name: path for name in names if is_file(path := folder / f"{name}.{kind}.bin")}
        for kind in ("geometric", "photometric")
    )
    if 2 * len(geometric) >= len(photometric):
        return geometric
    notes.append(
        f"Only {len(geometric)} of {len(photometric)} depth maps are geometric, so the photometric "
        "ones are used, which are noisier."
    )
    return photometric


def _recognize(folder: Path) -> Recognized | None:
    """Takes one scene, or a folder of scenes that are laid out as the first is."""
    keys: dict[str, Any] = {"root": folder}
    domain = ColmapDomain(format="colmap", root=folder)
    scenes = (folder, *(folder / name for name in subfolders(folder)))
    if not (scene := next((one for one in scenes if _found(domain, one)), None)):
        return None
    reader = ColmapReader(domain, scene.name)
    with suppress(InputError):
        if (name := reader.first_name()) and not any(
            is_file(path / name) for path in reader.watched_paths()
        ):
            held = (matches(scene, f"{up}{glob.escape(name)}") for up in ("", "[!d]*/", "[!d]*/*/"))
            if found := next(filter(None, held), None):
                keys["images"] = str(found[0].parents[name.count("/")].relative_to(scene))
    reader = ColmapReader(domain.model_copy(update=keys), scene.name)
    return completed(keys, reader, _has_depth(reader.models[0]))


FORMAT = Format(ColmapDomain, ColmapReader, takes_any_folder=True, recognize=_recognize)
