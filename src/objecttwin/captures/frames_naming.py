"""Recognizing a `frames` folder by the usual names of its files."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from objecttwin.base.errors import InputError
from objecttwin.base.names import some_of
from objecttwin.captures.cameras import read_intrinsics, read_poses, read_trajectory
from objecttwin.captures.folders import by_number, matches, subfolders
from objecttwin.captures.reader import Recognized
from objecttwin.captures.scannet_exports import read_info
from objecttwin.meshes.ply import read_ply

_LAST_NUMBER = re.compile(r"(.*?)([0-9]+(?:\.[0-9]+)?)([^0-9]*)")
_NO_PHOTOGRAPH = r"mask|label|instance|seg|semantic|normal|conf|vis"
# What a key's glob holds, and how it ends, and what it does not hold.
_DEPTH = rf"(?!.*({_NO_PHOTOGRAPH}|colou?r|rgb)).*depth.*\.(png|pgm|tiff?|npy)"
_COLOR = rf"(?!.*({_NO_PHOTOGRAPH}|depth)).*(colou?r|rgb|image|img|frame).*\.(png|jpe?g|bmp|webp)"
_POSES = r"(?!.*intrinsic).*(pose|extrinsic|cam|traj|groundtruth|odometry).*\.(txt|log|csv|tum)"
_INTRINSICS = r"(.*(intrinsic|calib|camera).*|(.*[/_.-])?k)\.(txt|csv)"
_OF_COLOR = r".*(colou?r|rgb).*"
_MESHES = ("ply", "obj", "glb", "gltf")
_ID_PROPERTIES = ("instance", "instance_id", "object_id", "objectid")
_CLASS_PROPERTIES = ("label", "class", "class_id", "category", "category_id")
_TUM_UNITS_PER_M = 5000


def recognize_frames(folder: Path) -> Recognized | None:
    """Takes one scene, or a folder of scenes that are named as the first is."""
    for scene in (folder, *(folder / name for name in subfolders(folder))):
        naming = _Naming(scene)
        if naming.read():
            return Recognized({"root": folder} | naming.keys, naming.doubts)
    return None


def _is_read(read: Callable[[Path], object], path: Path) -> bool:
    with suppress(InputError):
        read(path)
        return True
    return False


def _fitting(names: Iterable[str], form: str) -> list[str]:
    """Lists the names of this form, the plainest first."""
    return sorted((name for name in names if re.fullmatch(form, name, re.IGNORECASE)), key=len)


class _Naming:
    """One scene's files: the globs of those that are numbered, and the names of the others."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.keys: dict[str, Any] = {}
        self.doubts: dict[str, str] = {}
        series: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._single: dict[str, Path] = {}
        for path in matches(folder, "*.*") + matches(folder, "*/*.*"):
            name = path.relative_to(folder).as_posix()
            self._single[glob.escape(name)] = path
            if parts := _LAST_NUMBER.fullmatch(path.stem):
                series[name.removesuffix(path.name) + parts[1], parts[3] + path.suffix].append(path)
        self._series = {self._glob(*ends, paths): paths for ends, paths in series.items()}
        for paths in series.values():
            for path in paths if len(paths) > 1 else ():
                del self._single[glob.escape(path.relative_to(folder).as_posix())]

    def _glob(self, before: str, after: str, paths: list[Path]) -> str:
        plain = f"{glob.escape(before)}*{glob.escape(after)}"
        is_exact = len(paths) == 1 or len(matches(self._folder, plain)) == len(paths)
        return plain if is_exact else f"{glob.escape(before)}[0-9]*{glob.escape(after)}"

    def read(self) -> bool:
        """Fills in the keys, and tells whether this is a scene."""
        # A folder of scenes would otherwise pass for one, with globs that reach into the first.
        depths = [one for one in _fitting(self._series, _DEPTH) if not self._is_inner(one)]
        if not (depths and (colors := _fitting(self._series, _COLOR))):
            return False
        self._choose("color", colors)
        self._choose("depth", depths)
        self.keys["depth_units_per_m"] = 1 if depths[0].endswith(".npy") else 1000
        self._read_intrinsics()
        self._read_poses()
        self._read_scans()
        return True

    def _is_inner(self, pattern: str) -> bool:
        """Tells whether a glob leads into a folder that holds its own colour and poses as well."""
        inner, _, _ = pattern.rpartition("/")
        names = (*self._series, *self._single)
        own = [name.removeprefix(inner) for name in names if name.startswith(f"{inner}/")]
        return bool(_fitting(own, _POSES) and _fitting(own, _COLOR))

    def _choose(self, key: str, patterns: list[str], lack: str = "") -> None:
        self.keys[key] = patterns[0] if patterns else None
        if len(patterns) != 1:
            self.doubts[key] = f"there is also {some_of(patterns[1:], 3)}" if patterns else lack

    def _read_intrinsics(self) -> None:
        for path in matches(self._folder, "*info.txt"):  # as ScanNet's C++ reader exports them
            with suppress(InputError):
                depth, color, self.keys["depth_units_per_m"] = read_info(path)
                for key, camera in ("intrinsics", depth), ("color_intrinsics", color):
                    self.keys[key] = camera[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
                return
        files = {name: paths[0] for name, paths in self._series.items() if len(paths) > 1}
        files |= self._single
        above = {f"../{glob.escape(p.name)}": p for p in matches(self._folder.parent, "*.txt")}
        for offered in (files, above):
            names = _fitting(offered, _INTRINSICS)
            if names := [name for name in names if _is_read(read_intrinsics, offered[name])]:
                break
        of_color = _fitting(names, _OF_COLOR)
        of_depth = [name for name in names if name not in of_color]
        lack = "no camera matrix was found. Give the depth camera's [fx, fy, cx, cy]"
        self._choose("intrinsics", of_depth or of_color, lack)
        if of_depth and of_color:
            self._choose("color_intrinsics", of_color)
        elif names and offered is above:
            self.doubts["intrinsics"] = "this file lies outside the scene's folder"

    def _read_poses(self) -> None:
        series = [
            name
            for name in _fitting(self._series, _POSES)
            if _is_read(lambda path: read_poses([path]), self._series[name][0])
        ]
        files = [
            name
            for name in _fitting(self._single, _POSES)
            if not re.search("extrinsic_(color|depth)", name)  # ScanNet's, of its two cameras
            and not any(self._single[name] in self._series[one] for one in series)
            and _is_read(read_trajectory, self._single[name])
            and not _is_read(read_intrinsics, self._single[name])
        ]
        lack = "no poses were found. Give a glob of 4x4 matrices, or a trajectory file"
        self._choose("poses", series + files, lack)
        with suppress(InputError):  # which reading the scene will tell
            self._pair()

    def _pair(self) -> None:
        depths, colors = ({*by_number(self._series[self.keys[key]])} for key in ("depth", "color"))
        if (name := self.keys["poses"]) is None:
            return
        if name in self._series:
            poses = {*by_number(self._series[name])}
        else:
            trajectory = read_trajectory(self._single[name])
            poses = {*range(len(trajectory.poses))}
            is_timed = "." in self._series[self.keys["depth"]][0].stem.replace(".depth", "")
            if trajectory.times_s is not None and is_timed:
                self.keys |= {"pair_by": "time", "depth_units_per_m": _TUM_UNITS_PER_M}
                return
            if trajectory.times_s is not None:
                poses = {-1 - row for row in poses}  # no ids, so they can pair only by order
            elif depths < poses:
                self.keys["pose_offset"] = 0
                self.doubts["pose_offset"] = "there are more poses than frames; pose n is frame n's"
        if depths <= colors & poses:
            return
        is_shifted = name not in self._series or len(depths & poses) < len(depths) / 2
        if len(depths) == len(colors) == len(poses) and (is_shifted or not depths & colors):
            self.keys["pair_by"] = "order"
            self.doubts["pair_by"] = "colour, depth and poses are numbered differently"
        else:
            self.keys["skip_unpaired"] = True
            lacking = len(depths - (colors & poses))
            self.doubts["skip_unpaired"] = f"depth images with no colour or no pose: {lacking}"

    def _read_scans(self) -> None:
        objects = [f"objects/*.{kind}" for kind in _MESHES]
        if objects := [pattern for pattern in objects if matches(self._folder, pattern)]:
            self._choose("objects", objects)
            return
        for path in matches(self._folder, "*.ply"):
            with suppress(InputError):
                ply = read_ply(path)
                names = [*ply.vertex_properties, *ply.face_properties]
                if ids := [name for name in names if name.lower() in _ID_PROPERTIES]:
                    is_named = path.stem == self._folder.name
                    self.keys["mesh"] = "{scene}.ply" if is_named else glob.escape(path.name)
                    self._choose("instance_property", ids)
                    if classes := [name for name in names if name.lower() in _CLASS_PROPERTIES]:
                        self._choose("class_property", classes)
                    self.keys["class_names"] = None
                    self.doubts["class_names"] = "walls and floors count as objects until named"
                    return
