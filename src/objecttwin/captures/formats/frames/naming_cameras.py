"""Recognizing a `frames` scene's intrinsics and poses, and how they pair with its images."""

import glob
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import depth_stack
from objecttwin.captures.files.intrinsics import read_cameras
from objecttwin.captures.files.poses import read_pose_file
from objecttwin.captures.files.video import Video
from objecttwin.captures.folders import by_number, matches
from objecttwin.captures.formats.frames.listing import Listing, fitting, is_read
from objecttwin.captures.formats.frames.pairing import numbered_rows, share_names
from objecttwin.captures.formats.scannet.exports import read_info

_STRUCTURED = r"json|np[yz]"
POSES = (
    r"(?!.*intrinsic).*(pose|extrinsic|cam|traj|groundtruth|odometry|c2w|w2c).*"
    rf"\.(txt|log|csv|tum|{_STRUCTURED})"
)
_INTRINSICS = rf"(.*(intrinsic|calib|camera).*|(.*[/_.-])?(cam)?k(/.*)?)\.(txt|csv|{_STRUCTURED})"
# Files whose fields have names, which may tell what their own names do not.
_OF_FIELDS = r".*\.(json|npz)"
_OF_COLOR = r".*(colou?r|rgb).*"
_TUM_UNITS_PER_M = 5000


def find_intrinsics(scene: Listing) -> None:
    for path in matches(scene.folder, "*info.txt"):  # as ScanNet's C++ reader exports them
        with suppress(InputError):
            depth, color, scene.keys["depth_units_per_m"] = read_info(path)
            for key, camera in ("intrinsics", depth), ("color_intrinsics", color):
                scene.keys[key] = camera[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
            return
    above = {f"../{glob.escape(p.name)}": p for p in matches(scene.folder.parent, "*.*")}
    places = (scene.first, _INTRINSICS), (scene.first, _OF_FIELDS), (above, _INTRINSICS)
    for offered, form in places:
        if names := [name for name in fitting(offered, form) if _is_camera(offered[name])]:
            break
    of_color = fitting(names, _OF_COLOR)
    of_depth = [name for name in names if name not in of_color]
    lack = "no camera matrix was found. Give the depth camera's [fx, fy, cx, cy]"
    scene.choose("intrinsics", of_depth or of_color, lack)
    if of_depth and of_color:
        scene.choose("color_intrinsics", of_color)
    elif names and offered is above:
        scene.doubts["intrinsics"] = "this file lies outside the scene's folder"


def find_poses(scene: Listing) -> None:
    lack = "no poses were found. Give a glob of 4x4 matrices, or a trajectory file"
    scene.choose("poses", _poses(scene, POSES) or _poses(scene, _OF_FIELDS), lack)
    if name := scene.keys["poses"]:
        with suppress(InputError):  # which reading the scene will tell
            _pair(scene, name)


def _poses(scene: Listing, form: str) -> list[str]:
    series = [
        name
        for name in fitting(scene.series, form)
        if is_read(partial(read_pose_file, is_single=True), scene.series[name][0])
    ]
    files = [
        name
        for name in fitting(scene.single, form)
        if not re.search("extrinsic_(color|depth)", name)  # ScanNet's, of its two cameras
        and not any(scene.single[name] in scene.series[one] for one in series)
        and (count := _pose_count(scene.single[name]))
        and (count > 1 or not is_read(read_cameras, scene.single[name]))
    ]
    return series + files


def _numbers(scene: Listing, key: str) -> set[int]:
    """Gives the numbers of a key's images, which may all be in one video or stack."""
    if (name := scene.keys[key]) in scene.series:
        return {*by_number(scene.series[name])}
    stack = depth_stack(path := scene.single[name])
    return {*range(stack.length if stack else len(Video(path)))}


def _pair(scene: Listing, name: str) -> None:
    is_series = name in scene.series
    stored = read_pose_file(scene.series[name][0] if is_series else scene.single[name])
    stated = {"pose_direction": stored.direction, "camera_axes": stored.axes}
    scene.keys |= {key: value for key, value in stated.items() if value}
    lead = "depth" if "depth" in scene.keys else "color"
    depths, colors = _numbers(scene, lead), _numbers(scene, "color")
    if is_series:
        poses = {*by_number(scene.series[name])}
    elif stored.labels.names:
        poses = {*numbered_rows(scene.single[name], stored.labels.names, timed=False)}
    else:
        poses = {*range(len(stored.matrices))}
        first = scene.first.get(scene.keys[lead]) or scene.series[scene.keys[lead]][0]
        if stored.labels.times_s is not None and "." in first.stem.replace(".depth", ""):
            scene.keys["pair_by"] = "time"
            if stored.needs_times and scene.keys.get("depth_units_per_m", 1) != 1:
                scene.keys["depth_units_per_m"] = _TUM_UNITS_PER_M
            return
        if stored.needs_times:
            poses = {-1 - row for row in poses}  # no ids, so they can pair only by order
        elif depths < poses:
            scene.keys["pose_offset"] = 0
            scene.doubts["pose_offset"] = "there are more poses than frames; pose n is frame n's"
    if depths <= colors & poses:
        return
    is_shifted = not is_series or len(depths & poses) < len(depths) / 2
    lacking = depths - (colors & poses)
    if len(depths) == len(colors) == len(poses) and (is_shifted or not depths & colors):
        scene.keys["pair_by"], lacking = "order", set()
        scene.doubts["pair_by"] = "colour, depth and poses are numbered differently"
    elif is_shifted and share_names(depths, colors) and len(poses) in map(len, (depths, colors)):
        scene.keys["pair_by"], lacking = "order", depths - colors
        scene.doubts["pair_by"] = "the poses are not numbered as the images are"
    # A video that is short of frames may have lost them anywhere, so the user must decide.
    if lacking and (scene.keys["color"] in scene.series or depths <= colors):
        scene.keys["skip_unpaired"] = True
        scene.doubts["skip_unpaired"] = f"depth images with no colour or no pose: {len(lacking)}"


def _is_camera(path: Path) -> bool:
    with suppress(InputError):
        cameras, _ = read_cameras(path, with_lens=False)
        return bool(cameras[0].intrinsics[0, 0] > 1)  # and so no pose that happens not to turn
    return False


def _pose_count(path: Path) -> int:
    with suppress(InputError):
        return len(read_pose_file(path).matrices)
    return 0
