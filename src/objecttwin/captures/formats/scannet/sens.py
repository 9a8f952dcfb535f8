"""ScanNet's `.sens` stream, read in place: only frame heads when opening, one image on demand."""

import math
import os
import struct
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.cameras import checked_intrinsics
from objecttwin.captures.capture import Frame, Source, blank_depth
from objecttwin.captures.files.images import check_size, measured_depth, read_color
from objecttwin.captures.pairing import tracked_cameras
from objecttwin.captures.reader import Stream
from objecttwin.geometry.arrays import Floats, Pixels
from objecttwin.geometry.camera import DepthImage

_VERSION = 4
_START = struct.Struct("<IQ")  # version, length of the sensor's name
_HEADER = struct.Struct("<256s2i4IfQ")  # four matrices, codecs, sizes, depth shift, frames
_FRAME_HEAD = struct.Struct("<64s16x2Q")  # pose, two timestamps, colour bytes, depth bytes
_RAW, _ZLIB, _JPEG = 0, 1, 2
# No codec needs more than raw pixels do, with room to spare for a JPEG's tables and notes.
_SLACK_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class _Header:
    color_intrinsics: Floats
    depth_intrinsics: Floats
    color_codec: int
    depth_codec: int
    color_shape: tuple[int, int]
    depth_shape: tuple[int, int]
    units_per_m: float
    frames: int
    size: int


def _damaged(path: Path, detail: str) -> InputError:
    return InputError(f"{path}: damaged or cut short, as {detail}. Download it again.")


def _unpack(path: Path, file: BinaryIO, layout: struct.Struct, offset: int) -> tuple[Any, ...]:
    content = os.pread(file.fileno(), layout.size, offset)
    if len(content) < layout.size:
        raise _damaged(path, f"it ends before byte {offset + layout.size:,}")
    return layout.unpack(content)


def _read_header(path: Path, file: BinaryIO, is_rendered: bool) -> _Header:
    refuse_other_kind(path, "Download the .sens file itself.")
    version, name_size = _unpack(path, file, _START, 0)
    if version != _VERSION or name_size > _SLACK_BYTES:
        raise _damaged(path, f"it does not begin as a .sens file of version {_VERSION}")
    start = _START.size + name_size
    matrices, color_codec, depth_codec, *sizes, shift, frames = _unpack(path, file, _HEADER, start)
    if not (_RAW <= color_codec <= _JPEG and (is_rendered or _RAW <= depth_codec <= _ZLIB)):
        raise InputError(
            f"{path}: colour codec {color_codec} and depth codec {depth_codec}; only raw, PNG or "
            "JPEG colour and raw or zlib depth are read. Export its frames with ScanNet's reader."
        )
    color_shape, depth_shape = (sizes[1], sizes[0]), (sizes[3], sizes[2])
    check_size(path, *color_shape)
    check_size(path, *depth_shape)
    if not 0 < shift < np.inf:
        raise _damaged(path, f"its depth shift is {shift}")
    if not 0 < frames <= MAX_FRAMES:
        raise _damaged(path, f"it claims {frames:,} frames, and 1 to {MAX_FRAMES:,} are allowed")
    # Depth is already warped into the colour camera, so the two extrinsics are not applied.
    color, _, depth, _ = _matrices(matrices)
    cameras = checked_intrinsics(color, path), checked_intrinsics(depth, path)
    size = start + _HEADER.size
    return _Header(
        *cameras, color_codec, depth_codec, color_shape, depth_shape, shift, frames, size
    )


def _matrices(content: bytes) -> Floats:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return np.frombuffer(content, "<f4").astype(np.float64).reshape(-1, 4, 4)


def _index(
    path: Path, file: BinaryIO, header: _Header
) -> tuple[Floats, list[tuple[int, int, int]]]:
    """Reads every frame's pose, and its (offset, colour bytes, depth bytes)."""
    end, offset = os.fstat(file.fileno()).st_size, header.size
    most = 4 * max(math.prod(header.color_shape), math.prod(header.depth_shape))
    poses, spans = [], []
    for frame in range(header.frames):
        pose, color_size, depth_size = _unpack(path, file, _FRAME_HEAD, offset)
        offset += _FRAME_HEAD.size
        poses.append(pose)
        spans.append((offset, color_size, depth_size))
        offset += color_size + depth_size
        if offset > end or max(color_size, depth_size) > most + _SLACK_BYTES:
            raise _damaged(
                path, f"frame {frame} of {header.frames} claims bytes that it cannot have"
            )
    return _matrices(b"".join(poses)), spans


def read_sens(path: Path, is_rendered: bool = False) -> Stream:
    """Reads a stream's frames. A frame's id is its position, since timestamps can be faulty."""
    with must_be("read", path, "Check the path."), path.open("rb", buffering=0) as file:
        header = _read_header(path, file, is_rendered)
        poses, spans = _index(path, file, header)
    notes: list[str] = []
    cameras = tracked_cameras(range(len(poses)), poses, lambda i: f"{path}, frame {i}", notes)
    frames = []
    for frame, camera in cameras.items():
        offset, color_size, depth_size = spans[frame]
        color = Source(path, offset, color_size)
        depth = Source(path, offset + color_size, depth_size)
        blank, stored = partial(blank_depth, header.depth_shape), partial(_depth, depth, header)
        images = blank if is_rendered else stored, partial(_color, color, header)
        intrinsics = header.depth_intrinsics, header.color_intrinsics
        frames.append(Frame(frame, camera, *intrinsics, (depth, color), *images))
    heads = (Source(path, offset - _FRAME_HEAD.size, _FRAME_HEAD.size) for offset, _, _ in spans)
    return Stream(frames, (Source(path, 0, header.size),), tuple(notes)).posed_by(
        dict(enumerate(heads))
    )


def _content(source: Source) -> bytes:
    with must_be("read", source.path), source.path.open("rb") as file:
        file.seek(source.offset)
        return file.read(source.size)


def _depth(source: Source, header: _Header) -> DepthImage:
    content, (height, width) = _content(source), header.depth_shape
    size, whole = 2 * height * width, True
    if header.depth_codec == _ZLIB:
        inflater = zlib.decompressobj()
        try:
            content, whole = inflater.decompress(content, size + 1), inflater.eof
        except zlib.error:
            whole = False
    if not whole or len(content) != size:
        raise _damaged(
            source.path, f"the depth at byte {source.offset:,} is no {width} x {height} image"
        )
    values = np.frombuffer(content, "<u2").reshape(height, width)
    return measured_depth(values, header.units_per_m)


def _color(source: Source, header: _Header) -> Pixels:
    content, (height, width) = _content(source), header.color_shape
    if header.color_codec != _RAW:
        pixels = read_color(source.path, content)
        if pixels.shape[:2] == header.color_shape:
            return pixels
    elif len(content) == 3 * height * width:
        return np.frombuffer(content, np.uint8).reshape(height, width, 3).copy()
    raise _damaged(
        source.path, f"the colour at byte {source.offset:,} is no {width} x {height} image"
    )
