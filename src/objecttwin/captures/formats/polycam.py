"""`polycam`: a phone's raw export. Its world is y-up, and its cameras have OpenGL's axes."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import checked_intrinsics, finite_rigid, pinhole, pose_matrices
from objecttwin.captures.capture import Scan, Source, whole_files
from objecttwin.captures.domains import Domain
from objecttwin.captures.files.images import image_shape
from objecttwin.captures.files.numbers import json_fields
from objecttwin.captures.folders import by_number, matches, scenes_in, subfolders
from objecttwin.captures.formats.phones import confident_depth, rendered_shape
from objecttwin.captures.labels import NO_INSTANCES, NoInstances
from objecttwin.captures.pairing import (
    complete_frames,
    lead_images,
    photograph_frame,
    tracked_cameras,
)
from objecttwin.captures.reader import Deferred, Format, Reader, Recognized, Stream, mesh_sources
from objecttwin.formats.fields import AnyCase, WorldUp
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import resize_intrinsics
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import invert
from objecttwin.meshes import load_mesh

_CONFIDENCE = {"low": 0, "medium": 127, "high": 255}
_FIX = 'Export "Raw Data" from Polycam in Developer Mode, and unzip it.'


def _is_export(folder: Path) -> bool:
    return (folder / "keyframes").is_dir()


def _exports(folder: Path) -> list[Path]:
    """Finds the folders that hold `keyframes`; how deep that lies has changed between versions."""
    found = (path for depth in range(3) for path in matches(folder, "*/" * depth + "keyframes"))
    return [path.parent for path in found if "__MACOSX" not in path.relative_to(folder).parts]


class PolycamDomain(Domain):
    """Polycam's raw export, unzipped: one in `root`, or one in each folder of it."""

    up: WorldUp = (0.0, 1.0, 0.0)
    """The world's up direction, or `auto` to find it from the floor and walls."""
    skip_unpaired: bool = True
    """Pass over a depth image that has no camera or no colour image, rather than stop at it."""
    cameras: Annotated[Literal["auto", "corrected", "raw"], AnyCase] = "auto"
    """Which poses. `auto` is `corrected` if at least half the frames have one. They never mix."""
    min_confidence: Annotated[Literal["low", "medium", "high"], AnyCase] = "medium"
    """Depth of lower confidence counts as not measured."""


class PolycamReader(Reader[PolycamDomain]):
    @staticmethod
    def list_scenes(domain: PolycamDomain) -> list[str]:
        lack = f"holds no `keyframes` folder. Check `root`. {_FIX}"
        return scenes_in(domain.root, _is_export, lack, lambda one: bool(_exports(one)))

    @cached_property
    def _candidates(self) -> list[Path]:
        root = self.domain.root
        return [root] if _is_export(root) else _exports(root / self.scene)

    @property
    def folder(self) -> Path:
        return self._candidates[0] if self._candidates else self.domain.root / self.scene

    def watched_paths(self) -> list[Path]:
        names = ("keyframes", "raw.glb", "mesh_info.json")
        return [folder / name for folder in self._candidates or [self.folder] for name in names]

    def _files(self, name: str) -> dict[int, Path]:
        return by_number(matches(self.folder, f"keyframes/{name}/[0-9]*"))

    def read_stream(self) -> Stream:
        if len(self._candidates) > 1:
            first, second, *_ = self._candidates
            raise InputError(f"{first} and {second} are two exports. Give each a folder in `root`.")
        is_rendered, notes = self.domain.is_rendered, list[str]()
        photographs = "images" if self._files("images") else "corrected_images"
        globs = "keyframes/depth/[0-9]*", f"keyframes/{photographs}/[0-9]*"
        lead, kind = lead_images(self.folder, *globs, _FIX, self.domain)
        prefix = self._camera_set(lead, notes)
        cameras, colors = self._files(f"{prefix}cameras"), self._files(f"{prefix}images")
        partners = {f"file in {prefix}cameras": cameras, f"file in {prefix}images": colors}
        least = 0 if is_rendered else _CONFIDENCE[self.domain.min_confidence]
        confidences = self._files("confidence") if least else {}
        if least:
            partners["confidence image (`min_confidence: low` needs none)"] = confidences
        ids = complete_frames(lead, partners, notes, skip=self.domain.skip_unpaired, kind=kind)
        shape = image_shape(lead[ids[0]])
        shape = rendered_shape(shape) if is_rendered else shape
        stored = {frame: _read_camera(cameras[frame], shape) for frame in ids}
        poses = pose_matrices(np.array([pose for pose, _ in stored.values()]))
        frames = []
        for i, pose in tracked_cameras(ids, poses, cameras.get, notes, axes="opengl").items():
            frame = photograph_frame(i, pose, shape, colors[i], stored[i][1])
            if not is_rendered:
                files = whole_files(filter(None, (lead[i], colors[i], confidences.get(i))))
                depth = partial(confident_depth, lead[i], shape, confidences.get(i), least, _FIX)
                frame = replace(frame, sources=files, read_depth=depth)
            frames.append(frame)
        stream = Stream(frames, (Source(lead[ids[0]]),), tuple(notes))
        return stream.posed_by({frame: Source(cameras[frame]) for frame in ids})

    def _camera_set(self, lead: dict[int, Path], notes: list[str]) -> str:
        """Chooses one set for the whole capture: optimised and raw poses do not share a world."""
        corrected = self.domain.cameras == "corrected"
        if self.domain.cameras == "auto":
            cameras, images = self._files("corrected_cameras"), self._files("corrected_images")
            have = lead.keys() & cameras & images.keys()
            corrected = 2 * len(have) >= len(lead)
            if not corrected:
                notes.append(
                    f"Only {len(have)} of {len(lead)} poses are corrected, so raw ones are used."
                )
        return "corrected_" if corrected else ""

    def own_mesh_path(self) -> Path | None:
        return next(iter(matches(self.folder, "raw.glb")), None)

    def scene_mesh(self) -> Deferred[Mesh] | None:
        path = self.own_mesh_path()
        if self.domain.mesh or not path:
            return super().scene_mesh()
        info = self.folder / "mesh_info.json"
        with json_fields(info, "Polycam's mesh_info.json") as content:
            mesh_from_world = np.array(content["alignmentTransform"], float).reshape(4, 4).T
            if not finite_rigid(mesh_from_world[None], lambda _: info).all():
                raise ValueError("its alignmentTransform is not finite")
        return Deferred(
            mesh_sources([path, info]),
            lambda: self.in_world(load_mesh(path).transformed(invert(mesh_from_world))),
        )

    def labelled_scan(self) -> Deferred[Scan]:
        raise NoInstances(f"{self.folder}: a Polycam export names no objects. {NO_INSTANCES}")


def _read_camera(path: Path, depth_shape: tuple[int, int]) -> tuple[list[float], Floats]:
    """Reads the pose's 12 numbers, and the intrinsics at the depth image's size."""
    with json_fields(path, "a Polycam camera") as camera:
        pose = [float(camera[f"t_{row}{column}"]) for row in range(3) for column in range(4)]
        intrinsics = pinhole(*(float(camera[key]) for key in ("fx", "fy", "cx", "cy")))
        shape = int(camera["height"]), int(camera["width"])
        if min(shape) < 1:
            raise ValueError("its image has no size")
        return pose, resize_intrinsics(checked_intrinsics(intrinsics, path), shape, depth_shape)


def _recognize(folder: Path) -> Recognized | None:
    """Takes one export, however deep it lies, or a folder of them."""
    if _is_export(folder):
        exports = [folder]
    else:
        exports = [one for name in subfolders(folder) for one in _exports(folder / name)]
    is_polycam = any(matches(export, "keyframes/*cameras/*.json") for export in exports)
    return Recognized({"root": folder}) if is_polycam else None


FORMAT = Format(PolycamDomain, PolycamReader, takes_any_folder=True, recognize=_recognize)
