"""A video's frames by their number in presentation order, decoded from the nearest key frame."""

import re
import threading
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.captures.files.images import check_size
from objecttwin.geometry.arrays import Pixels

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

EXTRAS = ("av",)
SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi")
_STARTS = rb"....(ftyp|moov|mdat|wide|free)|\x1aE\xdf\xa3|RIFF....AVI "
_RESTORE = "Copy or download it again."
_CONVERT = "Convert it, as `ffmpeg -i VIDEO -fps_mode passthrough -crf 12 NEW.mp4` does."
_NO_ORDER = f"does not say in which order its frames go. {_CONVERT}"
_REORDERS_WITHIN = 30  # frames


def require_decoder(place: object, libraries: tuple[str, ...] = EXTRAS) -> None:
    if not all(map(find_spec, libraries)):
        install = 'In a checkout, run: pip install ".[video]"'
        raise InputError(f"{place}: reading a video needs an extra. {install}")


class _Packets(NamedTuple):
    """A video's coded frames, in the order of decoding."""

    stamps: NDArray[np.int64]
    sizes: NDArray[np.int64]
    positions: NDArray[np.int64]  # in the file
    is_key: NDArray[np.int64]


class Video:
    """One video file. Opening it lists the frames and decodes none; threads may share it.

    Frames are as stored, since cameras know nothing of a rotation tag. Those that an MP4's edit
    list trims away do not count, except a lone first one, which recorders stamp before time 0.
    A frame's source is the whole file, `Source(path)`, which a scene's record hashes once.
    """

    def __init__(self, path: Path) -> None:
        require_decoder(path)
        _require_whole(path)
        self.path = path
        with _opened(path, as_edited=True) as (_, stream):
            shown = _indexed_positions(stream)
        with _opened(path) as (container, stream):
            self.shape: tuple[int, int] = stream.codec_context.height, stream.codec_context.width
            trimmed = np.setdiff1d(_indexed_positions(stream), shown)
            self._packets = _list_packets(path, container, stream)
            may_reorder = stream.codec_context.has_b_frames
        check_size(path, *self.shape)
        in_order = np.argsort(self._packets.stamps, kind="stable")
        is_shown = ~np.isin(self._packets.positions[in_order], trimmed)
        is_shown[0] |= is_shown[1:2].all()
        self._packet_of_frame = in_order[is_shown]
        self._ranks = np.argsort(in_order)  # each packet's place in presentation order
        self._keys = np.flatnonzero(self._packets.is_key)
        self._lock = threading.Lock()
        self._decoder: Iterator[VideoFrame] | None = None
        self._last_rank = 0
        # An AVI, or a bare stream that was wrapped later, may be stamped in the order of decoding.
        if may_reorder and (np.diff(in_order) > 0).all():
            first = islice(_frames_from(path, self._packets, self._ranks, 0), _REORDERS_WITHIN)
            if any(frame.pts != rank for rank, frame in enumerate(first)):
                raise InputError(f"{path}: {_NO_ORDER}")

    def __len__(self) -> int:
        return len(self._packet_of_frame)

    def read(self, index: int) -> Pixels:
        """Decodes frame `index`, from 0, as (h, w, 3) RGB by the video's own range and matrix."""
        return self._read(index, "rgb24")

    def read_grey(self, index: int) -> Pixels:
        """Decodes a frame's (h, w) brightness alone, which is quicker."""
        return self._read(index, "gray")

    def _read(self, index: int, form: str) -> Pixels:
        from av.video.reformatter import Interpolation as How

        if not 0 <= index < len(self):
            raise InputError(f"{self.path}: has {len(self)} frames, so no frame {index}.")
        exactly = How.BILINEAR | How.FULL_CHR_H_INT | How.ACCURATE_RND | How.BITEXACT
        with self._lock:
            frame = self._decode(self._packet_of_frame[index])
            if frame is None:
                raise InputError(f"{self.path}: is damaged at or before frame {index}. {_RESTORE}")
            if (frame.height, frame.width) != self.shape:
                raise InputError(f"{self.path}: changes its size by frame {index}. {_CONVERT}")
            pixels = frame.to_ndarray(format=form, interpolation=exactly, threads=1)
        return np.array(pixels, np.uint8)

    def _decode(self, packet: int) -> "VideoFrame | None":
        rank = self._ranks[packet]
        # A frame that is shown before its key frame may depend on earlier ones.
        keys = self._keys[(self._keys <= packet) & (self._ranks[self._keys] <= rank)]
        if key := int(keys.max(initial=0)):
            with suppress(InputError):
                if frame := self._decode_after(key, rank):
                    return frame
        # Decoding cannot start cleanly at some key frames, such as those of H.264's open groups.
        frame = self._decode_after(0, rank)
        if frame and key:
            self._keys = self._keys[:0]
        return frame

    def _decode_after(self, key: int, rank: int) -> "VideoFrame | None":
        """Decodes on from the frame that was read last, unless the key frame lies nearer."""
        decoder, self._decoder = self._decoder, None
        if decoder is None or not self._ranks[key] - 1 <= self._last_rank < rank:
            decoder = _frames_from(self.path, self._packets, self._ranks, key)
        frame = next((one for one in decoder if one.pts is None or one.pts >= rank), None)
        if frame is None or frame.pts != rank or frame.is_corrupt:
            return None
        self._decoder, self._last_rank = decoder, rank
        return frame


def _require_whole(path: Path) -> None:
    """Refuses what is no video, and a Matroska or AVI file that is shorter than it says."""
    with must_be("read", path, _RESTORE), path.open("rb") as file:
        head, size = file.read(128), path.stat().st_size
    if not re.match(_STARTS, head, re.DOTALL):
        refuse_other_kind(path, _CONVERT)
        fault = "does not begin as an MP4, MOV, Matroska or AVI video does" if size else "is empty"
        raise InputError(f"{path}: {fault}. Restore it, or convert it if it is of another kind.")
    stated = 0
    if head.startswith(b"RIFF"):
        stated = 8 + int.from_bytes(head[4:8], "little")
    elif segment := re.match(rb"\x1aE\xdf\xa3.*?\x18S\x80g\x01(?!\xff)(.{7})", head, re.DOTALL):
        stated = segment.end() + int.from_bytes(segment[1])
    if size < stated:
        raise InputError(f"{path}: is cut short, at {size:,} of {stated:,} bytes. {_RESTORE}")


@contextmanager
def _opened(
    path: Path, as_edited: bool = False
) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    import av

    options = {"format_whitelist": "mov,matroska,avi", "ignore_editlist": str(int(not as_edited))}
    try:
        name = str(path.absolute())
        with av.open(name, container_options=options, metadata_errors="ignore") as container:
            stream = next(iter(container.streams.video), None)
            if stream is None:
                raise InputError(f"{path}: holds no video, or is cut short. {_RESTORE}")
            if stream.codec_context is None:
                raise InputError(f"{path}: its codec is not one that FFmpeg decodes. {_CONVERT}")
            yield container, stream
    except MemoryError:
        raise
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: is damaged, cut short, or a recording that was never finished "
            f"({error.strerror}). {_RESTORE}"
        ) from error


def _indexed_positions(stream: "VideoStream") -> NDArray[np.int64]:
    return np.fromiter((one.pos for one in stream.index_entries if not one.is_discard), np.int64)


def _list_packets(path: Path, container: "InputContainer", stream: "VideoStream") -> _Packets:
    numbers = array("q")
    for packet in container.demux(stream):
        if packet.size and not packet.is_corrupt:
            if packet.pts is None:
                raise InputError(f"{path}: {_NO_ORDER}")
            numbers.extend((packet.pts, packet.size, packet.pos or 0, packet.is_keyframe))
    packets = _Packets(*np.array(numbers, np.int64).reshape(-1, 4).T)
    found, listed = len(packets.stamps), len(stream.index_entries)
    if not found or found < listed:
        count = f"{found:,} of its {listed:,}" if found else "no"
        raise InputError(f"{path}: is cut short, and holds {count} frames. {_RESTORE}")
    return packets


def _frames_from(
    path: Path, packets: _Packets, ranks: NDArray[np.int64], key: int
) -> Iterator["VideoFrame"]:
    """Decodes from a key frame on, and stamps each frame with its place in presentation order."""
    wanted = packets.stamps[key], packets.sizes[key]
    # Containers seek by different clocks, so one that lands past the key frame starts at the top.
    for does_seek in (True, False) if key else (False,):
        with _opened(path) as (container, stream):
            stream.codec_context.thread_count = 1
            stream.codec_context.options = {"err_detect": "explode"}  # and not paint over damage
            if does_seek:
                container.seek(int(packets.stamps[key]), stream=stream)
            coded = (packet for packet in container.demux(stream) if packet.size)
            coded_on = dropwhile(lambda packet: (packet.pts, packet.size) != wanted, coded)
            if (first := next(coded_on, None)) is None:
                continue
            for packet, rank in zip(chain([first], coded_on), ranks[key:], strict=False):
                packet.pts = int(rank)
                yield from stream.decode(packet)
            yield from stream.decode(None)
            return
