"""`replica`: the official semantic mesh, with NICE-SLAM's or vMAP's frames from a second folder."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import SerializerFunctionWrapHandler, model_serializer

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import checked_intrinsics, pinhole, read_trajectory
from objecttwin.captures.capture import MM_PER_M, Instance, Scan, whole_files
from objecttwin.captures.domains import TrackedDomain
from objecttwin.captures.files.images import image_shape
from objecttwin.captures.files.numbers import json_fields
from objecttwin.captures.folders import by_number, find, find_one, matches, subfolders
from objecttwin.captures.labels import cut, property_by_face
from objecttwin.captures.pairing import (
    complete_frames,
    file_frame,
    lead_images,
    photograph_frame,
    tracked_cameras,
)
from objecttwin.captures.reader import Deferred, Format, Reader, Recognized, Stream
from objecttwin.formats.fields import StudyPath, WorldUp, parse_axis
from objecttwin.formats.frozen.corrections import GRAVITY
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import unit
from objecttwin.meshes.ply import read_ply

_MESH, _INFO = "habitat/mesh_semantic.ply", "habitat/info_semantic.json"
_RELEASE = "`root` must be Replica's official release: the copies beside the frames have no labels."
# The trajectory, depth images and colour images.
_NICE_SLAM = ("traj.txt", "results/depth*.png", "results/frame*.jpg")
_VMAP = ("traj_w_c.txt", "depth/depth_*.png", "rgb/rgb_*.png")
# Of the release's scenes, room_2 is 8.7 degrees off, and the others within 1.5.
_MOST_TILT_DEG = 3
_SCENE = re.compile(r"(room|office|hotel|apartment|frl_?apartment)_?[0-9]+", re.IGNORECASE)


class ReplicaDomain(TrackedDomain):
    """Replica's official release in `root`, with frames that others rendered of it."""

    up: WorldUp = (0.0, 0.0, 1.0)
    """The world's up, or `auto`. If unset, a scene's `gravity_dir` rules if over 3 degrees off."""
    frames_root: StudyPath
    """The folder of NICE-SLAM's or vMAP's scenes. A scene is one that has frames here."""
    sequence: str = "imap/00"
    """For vMAP's layout, the folder under each scene that holds the frames."""

    @model_serializer(mode="wrap")
    def _leaving_up_unset(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Leaves out an unset `up`, so that a job can tell it from a typed z."""
        is_set = "up" in self.model_fields_set
        return {key: value for key, value in dump(self).items() if key != "up" or is_set}


class ReplicaReader(Reader[ReplicaDomain]):
    @staticmethod
    def list_scenes(domain: ReplicaDomain) -> list[str]:
        """Lists the scenes that have frames, under their official names."""
        if not domain.frames_root.is_dir():
            raise InputError(f"{domain.frames_root}: no such folder. Check `frames_root`.")
        key_of = ReplicaReader.scene_key
        official = {key_of(name): name for name in subfolders(domain.root)}
        scenes = {
            official.get(key_of(name), name)
            for name in subfolders(domain.frames_root)
            if key_of(name) in official or _SCENE.fullmatch(name)
        }
        if not scenes:
            raise InputError(
                f"{domain.frames_root}: holds no folder such as room0 or room_0. Check "
                "`frames_root`."
            )
        return list(scenes)

    @staticmethod
    def scene_key(name: str) -> str:
        return name.strip().lower().replace("_", "")

    def _folder_in(self, parent: Path) -> Path:
        """Finds the scene's folder, however its name is spelt there."""
        if not (parent / self.scene).is_dir():
            with suppress(InputError):
                for name in subfolders(parent):
                    if self.scene_key(name) == self.scene_key(self.scene):
                        return parent / name
        return parent / self.scene

    @cached_property
    def folder(self) -> Path:
        return self._folder_in(self.domain.root)

    @property
    def _camera_file(self) -> Path:
        return self.domain.frames_root / "cam_params.json"

    def watched_paths(self) -> list[Path]:
        frames = self._folder_in(self.domain.frames_root)
        layouts = (frames, _NICE_SLAM), (frames / self.domain.sequence, _VMAP)
        parts = [folder / name.split("/")[0] for folder, layout in layouts for name in layout]
        return [self.folder / _MESH, self.folder / _INFO, self._camera_file, *parts]

    def read_stream(self) -> Stream:
        folder, layout = self._folder_in(self.domain.frames_root), _NICE_SLAM
        if not (folder / layout[0]).exists():
            layout = _VMAP
            if not (folder / self.domain.sequence / layout[0]).exists():
                raise InputError(
                    f"{folder}: holds neither NICE-SLAM's traj.txt nor vMAP's "
                    f"{self.domain.sequence}/traj_w_c.txt. Check `frames_root` and `sequence`."
                )
            folder /= self.domain.sequence
        trajectory = folder / layout[0]
        poses = read_trajectory(trajectory).poses
        fix, notes = "Unpack the frames.", list[str]()
        lead, kind = lead_images(folder, layout[1], layout[2], fix, self.domain)
        colors = by_number(find(folder, layout[2], fix))
        partners = {f"line in {trajectory.name}": range(len(poses)), "colour image": colors.keys()}
        ids = complete_frames(lead, partners, notes, skip=self.domain.skip_unpaired, kind=kind)
        cameras = tracked_cameras(ids, poses[ids], lambda i: f"{trajectory}, pose {i}", notes)
        sources = [trajectory, lead[ids[0]]]
        height, width = shape = image_shape(lead[ids[0]])
        if layout is _NICE_SLAM:
            intrinsics, units_per_m = _read_camera(self._camera_file, shape, kind)
            sources.append(self._camera_file)
        else:  # rendered with a horizontal field of view of 90 degrees
            intrinsics = pinhole(width / 2, width / 2, (width - 1) / 2, (height - 1) / 2)
            units_per_m = MM_PER_M
        frames = [
            photograph_frame(i, camera, shape, colors[i], intrinsics)
            if self.domain.is_rendered
            else file_frame(i, camera, lead[i], units_per_m, colors[i], intrinsics)
            for i, camera in cameras.items()
        ]
        sources += filter(None, [self._gravity_file])
        if self._tilted_up is not None:
            notes.append(
                f"Its gravity_dir is over {_MOST_TILT_DEG} degrees from -z, so up is "
                f"{(self.up.round(4) + 0.0).tolist()}. Set `up` to overrule that."
            )
        return Stream(frames, whole_files(sources), tuple(notes))

    @property
    def _gravity_file(self) -> Path | None:
        path = self.folder / _INFO
        return path if "up" not in self.domain.model_fields_set and path.exists() else None

    @cached_property
    def _tilted_up(self) -> Floats | None:
        """Gives the opposite of `gravity_dir`, if `up` is unset and that is clearly not z."""
        if not (info := self._gravity_file):
            return None
        with json_fields(info, "Replica's list of objects") as content:
            up = 0.0 - np.array(parse_axis(content.get("gravity_dir", "-z")))
        if up[2] >= np.cos(np.radians(_MOST_TILT_DEG)):
            return None
        if self.domain.mesh:  # `world_from_mesh` is then another file's
            return up
        return unit((self.world_from_stored[:3, :3] * up).sum(axis=1))

    @property
    def up(self) -> Floats:
        return super().up if self._tilted_up is None else self._tilted_up

    @property
    def corrections(self) -> tuple[str, ...]:
        return () if self._tilted_up is None else (GRAVITY,)

    def own_mesh_path(self) -> Path:
        return find_one(self.folder, _MESH, _RELEASE)

    def labelled_scan(self) -> Deferred[Scan]:
        path = self.mesh_path() or self.own_mesh_path()
        info = find_one(self.folder, _INFO, _RELEASE)

        def read() -> Scan:
            with json_fields(info, "Replica's list of objects") as content:
                objects = {int(entry["id"]): entry for entry in content["objects"]}
                labels = {number: str(entry["class_name"]) for number, entry in objects.items()}
                classed = {number for number, entry in objects.items() if entry["class_id"] >= 0}
            ply = read_ply(path)
            ids, mesh = property_by_face(path, ply, "object_id", _RELEASE), self.in_world(ply.mesh)
            instances = [
                Instance(
                    str(number),
                    labels.get(number, "undefined"),
                    piece,
                    left_out=None if number in classed else "Replica gives it no class",
                )
                for number, piece in cut(path, mesh, ids, objects).items()
            ]
            return Scan(instances, self.up, mesh)

        return Deferred(whole_files([path, info]), read)


def _read_camera(path: Path, shape: tuple[int, int], kind: str) -> tuple[Floats, float]:
    with json_fields(path, "NICE-SLAM's camera file") as content:
        keys = ("w", "h", "fx", "fy", "cx", "cy", "scale")
        w, h, *lens, scale = (float(content["camera"][key]) for key in keys)
        if not 0 < scale < float("inf"):
            raise ValueError("its scale is not a positive number")
    if (h, w) != shape:
        raise InputError(
            f"{path}: is for {w:g} x {h:g} pixels, but the {kind} images are "
            f"{shape[1]} x {shape[0]}. Use the frames as downloaded, or correct this file."
        )
    return checked_intrinsics(pinhole(*lens), path), scale


def _recognize(folder: Path) -> Recognized | None:
    """Takes the release, the frames, a scene of either, or a folder that holds both."""

    def is_release(place: Path) -> bool:
        return bool(matches(place, f"*/{_MESH}"))

    def has_frames(place: Path) -> bool:
        trajectories = matches(place, f"*/{_NICE_SLAM[0]}") + matches(place, f"*/*/*/{_VMAP[0]}")
        return any(_SCENE.fullmatch(path.relative_to(place).parts[0]) for path in trajectories)

    is_scene = bool(_SCENE.fullmatch(folder.name))
    start = folder.parent if is_scene else folder
    places = [start, *matches(start, "*/")]
    if is_release(start) or has_frames(start):  # the other may lie beside it
        places += matches(start.parent, "*/")
    releases, rendered = [*filter(is_release, places)], [*filter(has_frames, places)]
    if not releases or (is_scene and start not in releases + rendered):
        return None
    keys: dict[str, Any] = {"root": releases[0], "frames_root": rendered[0] if rendered else None}
    keys |= {"scenes": [folder.name]} if is_scene else {}
    others = [str(place) for place in rendered if place != rendered[0] and start not in rendered]
    if not rendered:
        return Recognized(keys, {"frames_root": "name NICE-SLAM's or vMAP's frames of the scenes"})
    sequences = matches(rendered[0], f"*/*/*/{_VMAP[0]}")
    names = dict.fromkeys("/".join(path.parts[-3:-1]) for path in sequences)
    keys |= {"sequence": next(iter(names))} if names and "imap/00" not in names else {}
    return Recognized(keys, {"frames_root": f"there is also {others[0]}"} if others else {})


FORMAT = Format(ReplicaDomain, ReplicaReader, recognize=_recognize)
