"""ScanNet++'s `depth.bin`, read in place, in each of its three codings.

It is either a record a frame (a 32-bit length, then millimetres as an LZ4 block or metres deflated)
or one deflate stream of every frame's metres.
"""

import os
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

import numpy as np

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.limits import MAX_FRAMES
from objecttwin.captures.capture import MM_PER_M
from objecttwin.captures.files.images import measured_depth
from objecttwin.captures.files.inflating import Inflater
from objecttwin.geometry.camera import DepthImage

SHAPE = (192, 256)
_MM_BYTES, _METRE_BYTES = (SHAPE[0] * SHAPE[1] * size for size in (2, 4))
_LONGEST_RECORD = 2 * _METRE_BYTES
_RESTORE = "Download it again."


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    with must_be("read", path, _RESTORE), path.open("rb", buffering=0) as file:
        yield file


def _damaged(path: Path, detail: str) -> InputError:
    refuse_other_kind(path, "Download depth.bin itself.")
    return InputError(f"{path}: damaged or cut short, as {detail}. {_RESTORE}")


def _metres(content: bytes) -> DepthImage:
    return measured_depth(np.frombuffer(content, "<f4").reshape(SHAPE), 1)


def _decoded(payload: bytes) -> DepthImage | None:
    """Decodes one record, which must give exactly one image."""
    from lz4 import block

    with suppress(zlib.error):
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        content = inflater.decompress(payload, _METRE_BYTES + 1)
        if len(content) == _METRE_BYTES and inflater.eof:
            return _metres(content)
    with suppress(block.LZ4BlockError):
        if len(content := block.decompress(payload, _MM_BYTES)) == _MM_BYTES:
            return measured_depth(np.frombuffer(content, "<u2").reshape(SHAPE), MM_PER_M)
    return None


class Records:
    """A file of a record a frame. Opening it reads only their lengths."""

    def __init__(self, path: Path) -> None:
        self.path, self._starts = path, array("q", [0])
        with _opened(path) as file:
            size = path.stat().st_size
            while (start := self._starts[-1]) < size:
                length = int.from_bytes(os.pread(file.fileno(), 4, start), "little")
                if not 0 < length <= min(_LONGEST_RECORD, size - start - 4):
                    raise _damaged(path, f"frame {len(self)} does not fit in it")
                if len(self) == MAX_FRAMES:
                    raise InputError(f"{path}: more than the {MAX_FRAMES:,} frames allowed.")
                self._starts.append(start + 4 + length)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def read(self, index: int) -> DepthImage:
        start, end = self._starts[index] + 4, self._starts[index + 1]
        with _opened(self.path) as file:
            depth = _decoded(os.pread(file.fileno(), end - start, start))
        if depth is None:
            raise _damaged(self.path, f"frame {index} does not decode")
        return depth


class SingleStream:
    """A file of one stream. Opening it inflates it once, to count and to mark its frames."""

    def __init__(self, path: Path, most: int) -> None:
        self.path, self._inflater, size = path, Inflater(), 0
        with _opened(path) as file:
            try:
                for part in self._inflater.parts(file, 0, (most + 1) * _METRE_BYTES):
                    size += len(part)
                is_whole = size % _METRE_BYTES == 0
            except (EOFError, zlib.error):
                is_whole = False
        self._count = size // _METRE_BYTES
        if not is_whole:
            raise _damaged(path, f"it cannot be read past the start of frame {self._count}")
        if self._count > most:
            raise InputError(f"{path}: holds over {most:,} frames, which its video does not.")

    def __len__(self) -> int:
        return self._count

    def read(self, index: int) -> DepthImage:
        with _opened(self.path) as file, suppress(EOFError, zlib.error):
            return _metres(self._inflater.read(file, index * _METRE_BYTES, _METRE_BYTES))
        raise _damaged(self.path, f"frame {index} does not decode")


def open_depth(path: Path, most: int) -> Records | SingleStream:
    """Indexes the file. A single stream, which has no index, may hold at `most` so many frames."""
    with _opened(path) as file:
        length, status = int.from_bytes(os.pread(file.fileno(), 4, 0), "little"), path.stat()
        if length <= _LONGEST_RECORD and _decoded(os.pread(file.fileno(), length, 4)):
            return Records(path)
    return _single_stream(path, most, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(1)  # `init` and `check` open a scene many times
def _single_stream(path: Path, most: int, _stamp: tuple[int, ...]) -> SingleStream:
    return SingleStream(path, most)
