"""Recognizing a `frames` folder by the usual names of its files."""

import glob
import re
from contextlib import suppress
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.captures.files.images import depth_stack
from objecttwin.captures.files.npz import Npz
from objecttwin.captures.files.video import SUFFIXES
from objecttwin.captures.folders import matches, subfolders
from objecttwin.captures.formats.frames.listing import Listing, fitting, is_read
from objecttwin.captures.formats.frames.naming_cameras import POSES, find_intrinsics, find_poses
from objecttwin.captures.reader import Recognized
from objecttwin.meshes.ply import read_ply

_NO_PHOTOGRAPH = r"mask|label|instance|seg|semantic|normal|conf|vis"
# What a key's glob holds, and how it ends, and what it does not hold.
_DEPTH = rf"(?!.*({_NO_PHOTOGRAPH}|colou?r|rgb)).*depth.*\.(png|pgm|tiff?|exr|np[yz])"
_COLOR = rf"(?!.*({_NO_PHOTOGRAPH}|depth)).*(colou?r|rgb|image|img|frame).*\.(png|jpe?g|bmp|webp)"
_VIDEO = rf"(?!.*({_NO_PHOTOGRAPH}|depth)).*({'|'.join(map(re.escape, SUFFIXES))})"
_MESHES = ("ply", "obj", "glb", "gltf")
_ID_PROPERTIES = ("instance", "instance_id", "object_id", "objectid")
_CLASS_PROPERTIES = ("label", "class", "class_id", "category", "category_id")


def recognize_frames(folder: Path) -> Recognized | None:
    """Takes one scene, or a folder of scenes that are named as the first is."""
    for scene in map(Listing, (folder, *(folder / name for name in subfolders(folder)))):
        # A folder of scenes would otherwise pass for one, with globs that reach into the first.
        depths = [one for one in _depths(scene) if not _is_inner(scene, one)]
        colors = fitting(scene.series, _COLOR) or fitting(scene.single, _VIDEO)
        if colors and not _depths(scene) and _has_no_depth(scene, colors):
            return Recognized({"root": folder} | scene.keys, scene.doubts)
        if depths and colors:
            scene.choose("color", colors)
            scene.choose("depth", depths)
            is_float = depths[0].endswith((".npy", ".npz", ".exr"))
            scene.keys["depth_units_per_m"] = 1 if is_float else 1000
            find_intrinsics(scene)
            find_poses(scene)
            _find_scans(scene)
            return Recognized({"root": folder} | scene.keys, scene.doubts)
    return None


def _has_no_depth(scene: Listing, colors: list[str]) -> bool:
    """Fills in the keys of posed photographs with a scan, and tells whether the scene is that."""
    if fitting(
        scene.series, rf"(?!{_COLOR}|{POSES}|.*({_NO_PHOTOGRAPH})).*\.(png|pgm|tiff?|exr|np[yz])"
    ):
        return False  # they may be depth by another name
    scene.choose("color", colors)
    scene.keys["depth_origin"] = "rendered"
    scene.doubts["depth_origin"] = "no depth images were found, so it is rendered from the scans"
    find_intrinsics(scene)
    find_poses(scene)
    _find_scans(scene)
    scene.keys.setdefault("pose_direction", "world_from_camera")
    scene.keys.setdefault("camera_axes", "opencv")
    return bool(scene.keys["poses"] and scene.keys.keys() & {"objects", "mesh"})


def _depths(scene: Listing) -> list[str]:
    """Lists series named for depth, or else stacks, or else archives with such an array."""
    stacks = fitting(scene.single, rf"(?={_DEPTH}).*\.np[yz]")
    archives = fitting(scene.first, r".*\.npz")
    return (
        fitting(scene.series, _DEPTH)
        or [name for name in stacks if is_read(depth_stack, scene.single[name])]
        or [name for name in archives if is_read(_depth_header, scene.first[name])]
    )


def _depth_header(path: Path) -> object:
    return Npz(path).header("depth")


def _is_inner(scene: Listing, pattern: str) -> bool:
    """Tells whether a glob leads into a folder that holds its own colour and poses as well."""
    inner, _, _ = pattern.rpartition("/")
    names = (*scene.series, *scene.single)
    own = [name.removeprefix(inner) for name in names if name.startswith(f"{inner}/")]
    return bool(fitting(own, POSES) and fitting(own, f"{_COLOR}|{_VIDEO}"))


def _find_scans(scene: Listing) -> None:
    # In FoundationPose's folders, `mesh` holds the one object; elsewhere, often the room.
    places = ["objects", *["mesh"] * ("cam_K.txt" in scene.single)]
    objects = [f"{place}/*.{kind}" for place in places for kind in _MESHES]
    if objects := [pattern for pattern in objects if matches(scene.folder, pattern)]:
        scene.choose("objects", objects)
        return
    for path in matches(scene.folder, "*.ply"):
        with suppress(InputError):
            ply = read_ply(path)
            names = [*ply.vertex_properties, *ply.face_properties]
            if ids := [name for name in names if name.lower() in _ID_PROPERTIES]:
                is_named = path.stem == scene.folder.name
                scene.keys["mesh"] = "{scene}.ply" if is_named else glob.escape(path.name)
                scene.choose("instance_property", ids)
                if classes := [name for name in names if name.lower() in _CLASS_PROPERTIES]:
                    scene.choose("class_property", classes)
                scene.keys["class_names"] = None
                scene.doubts["class_names"] = "walls and floors count as objects until named"
                return
