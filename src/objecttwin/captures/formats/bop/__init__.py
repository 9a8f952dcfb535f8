"""`bop`: posed models in front of calibrated images, in millimetres."""

import glob
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.captures.cameras import finite_rigid, invert_poses
from objecttwin.captures.capture import Frame, Instance, Scan, blank_depth, whole_files
from objecttwin.captures.deriving.ground import fit_up
from objecttwin.captures.domains import DatasetDomain
from objecttwin.captures.files.images import image_shape, read_color, read_depth
from objecttwin.captures.files.numbers import json_fields
from objecttwin.captures.folders import by_number, find, find_one, subfolders, unpacking_hint
from objecttwin.captures.formats.bop.cameras import Calibration, poses_of, read_calibration
from objecttwin.captures.formats.bop.sensors import Sensor, named_sensors, recognize_bop, sensor_of
from objecttwin.captures.formats.bop.tracks import (
    Sightings,
    Track,
    cameras_from_objects,
    track_objects,
)
from objecttwin.captures.pairing import complete_frames, tracked_cameras
from objecttwin.captures.reader import Deferred, Format, Reader, Stream
from objecttwin.formats.fields import Positive, WorldUp
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage
from objecttwin.geometry.mesh import Mesh
from objecttwin.geometry.transforms import compose, invert, unit, upright_from
from objecttwin.meshes import load_mesh

_PLANE_FRAMES = 5
# Linemod-Occluded's annotated rotations are less orthonormal than any camera pose.
_MODEL_POSE_TOLERANCE = 0.1
# An object that strays less than this in the world has not moved: its annotations jitter.
_STILL_M = 0.002


class BopDomain(DatasetDomain):
    """A data set in the BOP layout."""

    up: WorldUp | None = None
    """The world's up direction, or `auto`. By default, that of the plane under the objects."""
    tolerance_m: Positive = 0.015
    """How far a surface may lie from the recorded depth and still agree with it."""
    whole_scans: bool = True
    """Each scan is an entire object. Adds `whole_chamfer_m` and `whole_fscore`."""
    split: str = "test"
    """The folder under `root` that holds the scenes."""
    sensor: str | None = None
    """Where scenes have several sensors, the one to read: `photoneo` for `depth_photoneo`."""
    models: str = "models"
    """The folder under `root` that holds the scans."""
    mesh_units_per_m: Positive = 1000
    """What the scan's coordinates are divided by to give metres."""


class BopReader(Reader[BopDomain]):
    @staticmethod
    def list_scenes(domain: BopDomain) -> list[str]:
        split = domain.root / domain.split
        scenes = [name for name in subfolders(split) if name.isdecimal()] if split.is_dir() else []
        if not scenes:
            raise InputError(
                f"{split}: no numbered scene folders there. Check `split`; `root` holds "
                f"{', '.join(subfolders(domain.root)[:8]) or 'no folder'}."
            )
        if domain.sensor is None:
            sensor_of(split / scenes[0], None)  # which asks for one, before any scene is opened
        return scenes

    @staticmethod
    def scene_key(name: str) -> str:
        name = name.strip()
        return name.lstrip("0").zfill(6) if name.isdecimal() else name

    @property
    def folder(self) -> Path:
        return self.domain.root / self.domain.split / self.scene

    @cached_property
    def _sensor(self) -> Sensor:
        return sensor_of(self.folder, self.domain.sensor)

    def watched_paths(self) -> list[Path]:
        try:
            paths = self._sensor.paths
        except InputError:
            paths = [sensor.cameras for sensor in named_sensors(self.folder)]
        return [self.domain.root / self.domain.models, *paths]

    @cached_property
    def _calibration(self) -> Calibration:
        return read_calibration(
            self._sensor.cameras,
            with_depth=not self.domain.is_rendered,
            with_lens=not self.domain.distortion,
        )

    @cached_property
    def _sightings(self) -> Sightings:
        path = self._sensor.annotations
        with json_fields(path, "BOP's annotation file") as content:
            images = {int(key): entries for key, entries in content.items()}
            keys = [(frame, int(entry["obj_id"])) for frame in images for entry in images[frame]]
            poses = poses_of([entry for entries in images.values() for entry in entries], "m2c")
        finite = finite_rigid(poses, lambda i: f"{path}, image {keys[i][0]}", _MODEL_POSE_TOLERANCE)
        rows: dict[int, dict[int, list[int]]] = {frame: {} for frame in sorted(images)}
        for row in np.flatnonzero(finite).tolist():
            rows[keys[row][0]].setdefault(keys[row][1], []).append(row)
        return {i: {model: poses[at] for model, at in seen.items()} for i, seen in rows.items()}

    def _images(self, folder: Path) -> dict[int, Path]:
        pattern = f"{glob.escape(folder.name)}/[0-9]*"
        return by_number(find(self.folder, pattern, "Unpack the whole scene."))

    def read_stream(self) -> Stream:
        sensor, is_rendered = self._sensor, self.domain.is_rendered
        folder = next(filter(Path.is_dir, sensor.color_folders), sensor.color_folders[0])
        if not is_rendered and folder.is_dir() and not sensor.depth.exists():
            other = "choose a `sensor` that has depth, " if sensor.name else ""
            raise InputError(
                f"{self.folder}: has no folder {sensor.depth.name}. Unpack the whole scene, "
                f"{other}or set `depth_origin: rendered` to render the depth from the models."
                f"{unpacking_hint(self.folder, is_scene=True)}"
            )
        lenses, units, stored = self._calibration
        # Where the depth is to be rendered, the photographs give the frames and their size.
        kind = "colour" if is_rendered else "depth"
        depths = self._images(folder if is_rendered else sensor.depth)
        colors, sources = self._images(folder), [sensor.cameras]
        notes: list[str] = []
        if absent := lenses.keys() - depths.keys():
            notes.append(f"{len(absent)} images of {sensor.cameras.name} have no {kind} file.")
        partners = {f"entry in {sensor.cameras.name}": lenses.keys(), "colour image": colors.keys()}
        ids = complete_frames(depths, partners, notes, skip=self.domain.skip_unpaired, kind=kind)
        if stored:
            poses = np.array([stored[frame] for frame in ids])
            cameras = tracked_cameras(
                ids, poses, lambda frame: f"{sources[0]}, image {frame}", notes, "camera_from_world"
            )
        else:
            cameras = cameras_from_objects({i: self._sightings.get(i, {}) for i in ids})
            sources.append(sensor.annotations)
            # Up points up the image, or back at a camera that looks down: toward -y or -z.
            if isinstance(up := self.domain.up, tuple) and up[1] + up[2] > -0.5:
                notes.append(
                    "It stores no world poses, so `up` is read in its first camera's frame, where "
                    "this one is unlikely. Remove `up` to have it fitted."
                )
        frames = [
            Frame(
                i,
                camera,
                lenses[i].intrinsics,
                None,
                whole_files(dict.fromkeys([depths[i], colors[i]])),
                partial(read_depth, depths[i], units[i]) if units else partial(_blank, colors[i]),
                partial(read_color, colors[i]),
                distortion=lenses[i].distortion,
                color_distortion=lenses[i].distortion,
            )
            for i, camera in cameras.items()
        ]
        return Stream(frames, whole_files(sources), tuple(notes))

    def labelled_scan(self) -> Deferred[Scan]:
        annotations = self._sensor.annotations
        frames = {frame.id: frame for frame in self.stream.frames}
        inverses = invert_poses(np.array([frame.camera_from_world for frame in frames.values()]))
        world_from_camera = dict(zip(frames, inverses, strict=True))
        sightings = {i: seen for i, seen in self._sightings.items() if seen and i in frames}
        tracks = track_objects(sightings, world_from_camera)
        if not tracks:
            raise InputError(f"{annotations}: no object in any image. Use an annotated `split`.")
        folder = self.domain.root / self.domain.models
        paths = {
            track.model: find_one(folder, f"obj_{track.model:06d}.ply", "Check `models`.")
            for track in tracks
        }
        posed = bool(self._calibration.camera_from_world)
        if self.domain.up is not None:
            plane_ids = []
        elif self.domain.is_rendered:
            raise InputError(
                f"{self.folder}: rendered depth shows no plane that the objects stand on. Set "
                "`up`, in the scene's world or, if it stores none, in its first camera's frame."
            )
        elif posed:
            plane_ids = list(sightings)[:: -(-len(sightings) // _PLANE_FRAMES)]
        else:
            plane_ids = sorted({min(track.camera_from_model) for track in tracks})

        def read() -> Scan:
            models = {model: self.in_world(load_mesh(path)) for model, path in paths.items()}
            ups = self._fitted_ups([frames[i] for i in plane_ids], models, required=not posed)
            if posed and ups:
                up = unit(np.median(list(ups.values()), axis=0))
            else:
                up = ups[min(ups)] if ups else self.up
            if not posed:
                # Objects may have been rearranged, so one that comes late stands on its own plane.
                for frame in list(ups)[1:]:
                    turn = compose(invert(upright_from(up)), upright_from(ups[frame]))
                    world_from_camera[frame] = compose(turn, inverses[list(frames).index(frame)])
            return Scan([_instance(t, models[t.model], world_from_camera) for t in tracks], up)

        images = [source for i in plane_ids for source in frames[i].sources]
        return Deferred((*whole_files([annotations, *paths.values()]), *images), read)

    def _fitted_ups(
        self, frames: Sequence[Frame], models: Mapping[int, Mesh], *, required: bool
    ) -> dict[int, Floats]:
        """Fits the ground's normal in the world, by the frame that shows it."""
        ups = {}
        for frame in frames:
            seen = self._sightings[frame.id]
            objects = [(models[model].vertices, pose) for model in seen for pose in seen[model]]
            normal = fit_up(frame.read_depth(), frame.intrinsics, objects)
            if normal is not None:
                ups[frame.id] = unit((invert(frame.camera_from_world)[:3, :3] * normal).sum(axis=1))
            elif required or (frame is frames[-1] and not ups):
                raise InputError(
                    f"{frame.sources[0].path}: shows no plane that the objects stand on. Set "
                    "`up`, in the scene's world or, if it stores none, in its first camera's frame."
                )
        return ups


def _blank(photograph: Path) -> DepthImage:
    return blank_depth(image_shape(photograph))


def _instance(track: Track, model: Mesh, world_from_camera: Mapping[int, Floats]) -> Instance:
    """Places the object in its first pose. If it moves, every camera is taken relative to it."""
    ids = sorted(track.camera_from_model)
    camera_from_model = np.array([track.camera_from_model[frame] for frame in ids])
    world_from_model = compose(world_from_camera[ids[0]], camera_from_model[0])
    cameras = np.einsum("nij,jk->nik", camera_from_model, invert(world_from_model))
    mesh = model.transformed(world_from_model)
    scene_poses = np.array([world_from_camera[frame] for frame in ids])
    if _farthest_move_m(mesh, np.einsum("nij,njk->nik", scene_poses, cameras)) < _STILL_M:
        cameras = invert_poses(scene_poses)
    lost = f"cannot be told from another copy of its model in image {track.lost_at}"
    return Instance(
        track.id,
        f"obj_{track.model:06d}",
        mesh,
        dict(zip(ids, cameras, strict=True)),
        None if track.lost_at is None else lost,
    )


def _farthest_move_m(mesh: Mesh, now_from_first: Floats) -> float:
    """Measures the most that a corner of the mesh's box moves, under (n, 4, 4) motions."""
    extents = zip(mesh.vertices.min(axis=0), mesh.vertices.max(axis=0), strict=True)
    corners = np.array(list(product(*extents, [1.0])))
    moves = np.einsum("nij,cj->nci", now_from_first, corners) - corners
    return float(np.sqrt((moves**2).sum(axis=2).max()))


FORMAT = Format(BopDomain, BopReader, poses_each_model=True, recognize=recognize_bop)
