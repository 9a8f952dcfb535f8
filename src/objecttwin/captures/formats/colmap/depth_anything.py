"""Depth Anything 3's `results.npz`: all frames' depth and cameras, at the network's size."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from objecttwin.base.errors import InputError
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.cameras import checked_intrinsics, pose_matrices
from objecttwin.captures.capture import Frame, Source, whole_files
from objecttwin.captures.files.images import check_size, image_shape, measured_depth, read_color
from objecttwin.captures.files.npz import Npz
from objecttwin.captures.folders import matches
from objecttwin.captures.image_names import frame_ids
from objecttwin.captures.pairing import tracked_cameras
from objecttwin.captures.reader import Stream
from objecttwin.geometry.arrays import Pixels
from objecttwin.geometry.camera import DepthImage, resize_intrinsics

# The first of these holds the photographs too.
RESULTS = ("exports/npz/results.npz", "exports/mini_npz/results.npz", "results.npz")
_PHOTOGRAPHS = (".png", ".jpg", ".jpeg")
# The network rounds each side to a whole number of these.
_PATCH_PX = 14


def has_photographs(path: Path) -> bool:
    return "image" in Npz(path)


def read_results(path: Path, images: Path | None, convention: tuple[str, str]) -> Stream:
    """Gives the frames in the network's unit, with the photographs in `images`, or its own."""
    results, notes = Npz(path), list[str]()
    count, *_ = shape = _depth_shape(results, images is None)
    size = shape[1], shape[2]
    photographs = _photographs(images, count, path) if images else []
    ids = frame_ids(photographs) if photographs else [*range(count)]
    poses = pose_matrices(results["extrinsics"].astype(float).reshape(count, -1))
    posed = tracked_cameras(ids, poses, lambda frame: f"{path}, frame {frame}", notes, *convention)
    color_size = _color_size(photographs[0], size) if photographs else size
    frames = []
    for at, (frame, stored) in enumerate(zip(ids, results["intrinsics"], strict=True)):
        if frame not in posed:
            continue
        # Its own point clouds take a whole (u, v) for a pixel's centre, as we do.
        intrinsics = checked_intrinsics(stored, f"{path}, frame {frame}")
        own = photographs[at] if photographs else None
        frames.append(
            Frame(
                frame,
                posed[frame],
                intrinsics,
                resize_intrinsics(intrinsics, size, color_size),
                whole_files(filter(None, (path, own))),
                partial(_depth, results, at),
                partial(_color, own, color_size) if own else partial(_own_color, results, at),
                photograph=own,
            )
        )
    sources = Source(path), *whole_files(photographs[:1])
    return Stream(sorted(frames, key=lambda frame: frame.id), sources, tuple(notes))


def _depth_shape(results: Npz, needs_color: bool) -> tuple[int, ...]:
    """Gives (frames, height, width), once the other arrays are seen to fit that."""
    count, *size = shape = (results.header("depth").shape or (0,)) if "depth" in results else (0,)
    wanted: dict[str, list[tuple[int, ...]]] = {
        "depth": [shape] if len(shape) == 3 and 0 < count <= MAX_FRAMES else [],
        "extrinsics": [(count, 3, 4), (count, 4, 4)],
        "intrinsics": [(count, 3, 3)],
    }
    if needs_color:
        wanted["image"] = [(count, *size, 3)]
    for name, shapes in wanted.items():
        if name not in results:
            raise InputError(
                f"{results.path}: has no array `{name}`. Export `npz` or `mini_npz` from a model "
                "of Depth Anything 3 that gives cameras, which its monocular ones do not."
            )
        found, _, kind = results.header(name)
        if found not in shapes or not (kind == np.uint8 if name == "image" else kind.kind in "fiu"):
            raise InputError(
                f"{results.path}: its `{name}` is {kind} of shape {found}, and its `depth` of "
                f"shape {shape}, which is not as Depth Anything 3 writes them. Export it again."
            )
    check_size(results.path, *size)
    return shape


def _photographs(folder: Path, count: int, path: Path) -> list[Path]:
    """Lists them in the order in which Depth Anything 3 takes them: by name, as text."""
    found = [one for one in matches(folder, "*.*") if one.suffix.lower() in _PHOTOGRAPHS]
    if len(found) != count:
        raise InputError(
            f"{folder}: holds {len(found)} photographs, but {path} has {count} frames and no "
            "names. Set `images` to the folder of just those that it was made from."
        )
    return found


def _color_size(path: Path, size: Sequence[int]) -> tuple[int, int]:
    height, width = image_shape(path)
    if abs(np.log(height * size[1] / (width * size[0]))) > _PATCH_PX / min(size):
        raise InputError(
            f"{path}: is {width} x {height}, but its depth {size[1]} x {size[0]}, so the network "
            "saw a crop of it. Export `npz`, which holds those crops, and do not set `images`."
        )
    return height, width


def _depth(results: Npz, at: int) -> DepthImage:
    return measured_depth(results.row("depth", at), 1)


def _own_color(results: Npz, at: int) -> Pixels:
    return np.array(results.row("image", at))


def _color(path: Path, size: tuple[int, int]) -> Pixels:
    pixels = read_color(path)
    if pixels.shape[:2] != size:
        raise InputError(
            f"{path}: is not {size[1]} x {size[0]}, as the first photograph is, so the network saw "
            "crops. Export `npz`, which holds those crops, and do not set `images`."
        )
    return pixels
