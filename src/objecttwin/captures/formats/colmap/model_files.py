"""COLMAP's cameras, images and depth maps. The 2D points, nearly all of a model, are skipped."""

import codecs
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.cameras import ImageCamera, corner_camera, quaternion_poses
from objecttwin.captures.capture import Source
from objecttwin.captures.distortion import distortion_of, unknown_model
from objecttwin.captures.files.images import check_size, measured_depth
from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.camera import DepthImage

# By COLMAP's id: its name, and for those that can be read, our lens model and its parameters.
_MODELS = [
    ("SIMPLE_PINHOLE", "opencv", "f cx cy"),
    ("PINHOLE", "opencv", "fx fy cx cy"),
    ("SIMPLE_RADIAL", "opencv", "f cx cy k1"),
    ("RADIAL", "opencv", "f cx cy k1 k2"),
    ("OPENCV", "opencv", "fx fy cx cy k1 k2 p1 p2"),
    ("OPENCV_FISHEYE", "fisheye", "fx fy cx cy k1 k2 k3 k4"),
    ("FULL_OPENCV", "opencv", "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6"),
    ("FOV", "", ""),
    ("SIMPLE_RADIAL_FISHEYE", "fisheye", "f cx cy k1"),
    ("RADIAL_FISHEYE", "fisheye", "f cx cy k1 k2"),
    ("THIN_PRISM_FISHEYE", "", ""),
    ("RAD_TAN_THIN_PRISM_FISHEYE", "", ""),
    ("SIMPLE_DIVISION", "", ""),
    ("DIVISION", "", ""),
    ("SIMPLE_FISHEYE", "fisheye", "f cx cy"),
    ("FISHEYE", "fisheye", "fx fy cx cy"),
    ("EUCM", "", ""),
    ("EQUIRECTANGULAR", "", ""),
]
LENS_MODELS = {name: lens for name, lens, _ in _MODELS if lens}
_PARAMETERS = {name: parameters.split() for name, lens, parameters in _MODELS if lens}
_POINT_BYTES, _LONGEST_NAME, _MAP_HEAD_BYTES = 24, 4096, 32
_MAP_HEAD = re.compile(rb"([0-9]+)&([0-9]+)&([0-9]+)&")
_STATED_COUNT = re.compile(r"#\s*Number of \w+: *([0-9]{1,9})\b")
_RESTORE = "Restore the file."


class Model(NamedTuple):
    """A model's registered images, in the order of its file."""

    files: tuple[Path, Path]  # of its cameras and of its images
    names: list[str]
    poses: Floats  # (n, 4, 4), as stored: `camera_from_world`
    cameras: list[ImageCamera]


class _Image(NamedTuple):
    pose: Sequence[float]  # qw qx qy qz tx ty tz
    camera: int
    name: str


def model_files(folder: Path) -> list[Path]:
    """Lists the files that a model here would be read from, present or not."""
    return [folder / f"{name}.{kind}" for kind in ("bin", "txt") for name in ("cameras", "images")]


def is_model(folder: Path) -> bool:
    """Tells whether a folder holds a model, or what is left of one."""
    cameras, images, *texts = (path.is_file() for path in model_files(folder))
    return cameras or images or all(texts) or (any(texts) and (folder / "points3D.txt").exists())


def read_model(folder: Path) -> Model:
    """Reads the binary files or, where there are none, the text."""
    files = model_files(folder)
    has = [path.exists() for path in files]
    is_binary = all(has[:2]) or (any(has[:2]) and not all(has[2:]))
    camera_file, image_file = files[:2] if is_binary else files[2:]
    cameras = dict((_binary_cameras if is_binary else _text_cameras)(camera_file))
    images = [*(_binary_images if is_binary else _text_images)(image_file)]
    for image in images:
        if image.camera not in cameras:
            raise InputError(
                f"{image_file}: {image.name} has camera {image.camera}, which {camera_file.name} "
                "lacks. Take both files from one model."
            )

    def fault(at: int) -> str:
        return (
            f"{image_file}: the rotation of {images[at].name} is no unit quaternion. A pose is "
            f"`qw qx qy qz tx ty tz`. {_RESTORE}"
        )

    rows = np.reshape([image.pose for image in images], (-1, 7))
    return Model(
        (camera_file, image_file),
        [image.name.replace("\\", "/") for image in images],
        quaternion_poses(rows[:, :4], "wxyz", rows[:, 4:], fault),
        [cameras[image.camera] for image in images],
    )


def _parameters(model: str, path: Path) -> list[str]:
    if model not in _PARAMETERS:
        raise unknown_model(model, path, ", ".join(_PARAMETERS))
    return _PARAMETERS[model]


def _camera(path: Path, model: str, size: Sequence[int], values: Sequence[float]) -> ImageCamera:
    named = dict(zip(_parameters(model, path), values, strict=True))
    if "f" in named:
        named["fx"] = named["fy"] = named.pop("f")
    lens = [named.pop(name) for name in ("fx", "fy", "cx", "cy")]
    return corner_camera(lens, size, distortion_of(LENS_MODELS[model], named, path), path)


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with must_be("read", path, _RESTORE), path.open("rb") as file:
        yield file


def _cut_short(path: Path) -> InputError:
    return InputError(f"{path}: is cut short, or is not COLMAP's. {_RESTORE}")


def _unpack(form: str, file: IO[bytes], path: Path) -> tuple[Any, ...]:
    try:
        return struct.unpack(form, file.read(struct.calcsize(form)))
    except struct.error:
        raise _cut_short(path) from None


def _records(file: IO[bytes], path: Path) -> Iterator[int]:
    """Gives the bytes that are left before each record, and tests that the last ends the file."""
    (count,), size = _unpack("<Q", file, path), os.fstat(file.fileno()).st_size
    if count > MAX_FRAMES:
        raise InputError(f"{path}: is not COLMAP's, or has over the {MAX_FRAMES:,} frames allowed.")
    for _ in range(count):
        yield size - file.tell()
    if file.tell() > size:
        raise _cut_short(path)
    if file.tell() < size:
        raise InputError(f"{path}: goes on past the {count} records that it states. {_RESTORE}")


def _binary_cameras(path: Path) -> Iterator[tuple[int, ImageCamera]]:
    with _opened(path) as file:
        for _ in _records(file, path):
            camera, number, *size = _unpack("<IIQQ", file, path)
            model = _MODELS[number][0] if number < len(_MODELS) else f"number {number}"
            values = _unpack(f"<{len(_parameters(model, path))}d", file, path)
            yield camera, _camera(path, model, size, values)


def _binary_images(path: Path) -> Iterator[_Image]:
    with _opened(path) as file:
        for left in _records(file, path):
            _, *pose, camera = _unpack("<I7dI", file, path)
            name, _, after = file.read(_LONGEST_NAME).partition(b"\0")
            points_bytes = _POINT_BYTES * int.from_bytes(after[:8], "little")
            if not name or len(after) < 8 or points_bytes > left:
                raise _cut_short(path)
            file.seek(8 + points_bytes - len(after), os.SEEK_CUR)
            yield _Image(pose, camera, os.fsdecode(name))


def _lines(path: Path, has_points: bool) -> Iterator[tuple[str, str]]:
    """Gives each record's place and line, and tests their count against the header's."""
    stated, count, may_be_points = None, 0, False
    with _opened(path) as file:
        is_wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace") as text:
        for number, whole in enumerate(text, 1):
            line = whole.strip()
            # A script may leave out the empty line of an image with no points.
            is_points = may_be_points and re.search(r"(^|\s)-?[0-9.]*$", line[-40:])
            may_be_points = False
            if line.startswith("#"):
                stated = int(found[1]) if (found := _STATED_COUNT.match(line)) else stated
            elif line and not is_points:
                count, may_be_points = count + 1, has_points
                if count > MAX_FRAMES:
                    raise InputError(f"{path}: more than the {MAX_FRAMES:,} frames allowed.")
                yield f"{path}, line {number}", line
    # COLMAP ends every line, so its own file has been cut where that is not so.
    if stated is not None and (count < stated or not (whole.endswith("\n") or is_points)):
        cause = f"holds {count} of the {stated} records that it states" * (count < stated)
        raise InputError(
            f"{path}: {cause or 'its last line has no end'}, so it is cut short. Restore it, or if "
            "you edited it, remove the comment `Number of`."
        )


def _text_cameras(path: Path) -> Iterator[tuple[int, ImageCamera]]:
    for place, line in _lines(path, has_points=False):
        try:
            camera, model, width, height, *values = line.split()
            number, size = int(camera), (int(width), int(height))
            yield number, _camera(path, model, size, [*map(float, values)])
        except ValueError:
            raise InputError(
                f"{place}: not `CAMERA_ID MODEL WIDTH HEIGHT` and all of that model's parameters. "
                + _RESTORE
            ) from None


def _text_images(path: Path) -> Iterator[_Image]:
    for place, line in _lines(path, has_points=True):
        try:
            _, qw, qx, qy, qz, tx, ty, tz, camera, name = line.split(maxsplit=9)
            yield _Image([*map(float, (qw, qx, qy, qz, tx, ty, tz))], int(camera), name)
        except ValueError:
            raise InputError(
                f"{place}: not `IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME`. {_RESTORE}"
            ) from None


def _map_head(file: IO[bytes], path: Path) -> tuple[int, int]:
    """Reads (height, width), and stops at the first value."""
    if not (head := _MAP_HEAD.match(file.read(_MAP_HEAD_BYTES))) or int(head[3]) != 1:
        raise InputError(f"{path}: does not begin as COLMAP's depth maps do. {_RESTORE}")
    check_size(path, height := int(head[2]), width := int(head[1]))
    file.seek(head.end())
    return height, width


def map_shape(path: Path) -> tuple[tuple[int, int], Source]:
    """Reads a depth map's (height, width), and says which bytes told it."""
    with _opened(path) as file:
        return _map_head(file, path), Source(path, 0, file.tell())


def read_map(path: Path, units_per_m: float) -> DepthImage:
    with _opened(path) as file:
        height, width = _map_head(file, path)
        content = file.read(4 * height * width + 1)
    if len(content) != 4 * height * width:
        fault = "is cut short" if len(content) < 4 * height * width else "is too long"
        raise InputError(f"{path}: {fault} for a map of {width} x {height}. {_RESTORE}")
    return measured_depth(np.frombuffer(content, "<f4").reshape(height, width), units_per_m)
