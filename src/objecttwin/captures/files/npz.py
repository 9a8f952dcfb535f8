"""NumPy's .npz archives. Sizes are checked before anything is inflated, and pickles are refused."""

import math
import os
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from objecttwin.base.errors import InputError, must_be
from objecttwin.base.file_kinds import refuse_other_kind
from objecttwin.base.limits import MAX_DECOMPRESSED_BYTES
from objecttwin.captures.files.inflating import Inflater

_SAVE = "Save it with numpy.savez."
_ENTRY_HEAD = struct.Struct("<26x2H")  # it ends with the lengths of two fields that follow it


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_column_major: bool
    dtype: np.dtype[Any]


class Npz(Mapping[str, NDArray[Any]]):
    """An archive's arrays by name, each read when it is asked for. It holds no file open."""

    def __init__(self, path: Path, keeps: Callable[[Header], bool] | None = None) -> None:
        self.path = path
        self._inflaters: dict[str, Inflater] = {}
        with self._opened() as archive:
            entries = (one for one in archive.infolist() if one.filename.endswith(".npy"))
            self._entries = {one.filename.removesuffix(".npy"): one for one in entries}
            if keeps:
                for name in [*self._entries]:
                    with _member(archive, name) as (_, header):
                        if not keeps(header):
                            del self._entries[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise KeyError(name)
        return self.arrays([name])[name]

    def arrays(self, names: Iterable[str]) -> dict[str, NDArray[Any]]:
        """Reads several at once, since each opening lists the whole archive."""
        found = {}
        with self._opened() as archive:
            for name in names:
                with _member(archive, name) as (file, header):
                    found[name] = self._read(name, file.read, header)
        return found

    def header(self, name: str) -> Header:
        with self._opened() as archive, _member(archive, name) as (_, header):
            return header

    def row(self, name: str, index: int, axis: int = 0) -> NDArray[Any]:
        """Reads one row of `axis`, before which every side is 1. Earlier rows are inflated once."""
        with self._opened() as archive, _member(archive, name) as (file, whole):
            header = whole._replace(shape=whole.shape[axis:])
            if header.is_column_major:  # its rows are interleaved
                return np.array(self._read(name, file.read, header)[index])
            row = header._replace(shape=header.shape[1:])
            at = file.tell() + index * math.prod(row.shape) * row.dtype.itemsize
            entry = self._entries[name]
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                file.seek(at)
                return self._read(name, file.read, row)
            with self.path.open("rb") as raw:  # Python 3.11's zipfile would read its way there
                raw.seek(entry.header_offset)
                raw.seek(sum(_ENTRY_HEAD.unpack(raw.read(_ENTRY_HEAD.size))), os.SEEK_CUR)
                if entry.compress_type == zipfile.ZIP_DEFLATED:
                    inflater = self._inflaters.setdefault(name, Inflater(entry))
                    return self._read(name, partial(inflater.read, raw, at), row)
                raw.seek(at, os.SEEK_CUR)
                return self._read(name, raw.read, row)

    def _read(self, name: str, read: Callable[[int], bytes], header: Header) -> NDArray[Any]:
        if header.dtype.hasobject:
            raise InputError(
                f"{self.path}: its array {name} is pickled, and pickles are never opened, as they "
                "can run code. Save plain arrays."
            )
        if (size := math.prod(header.shape) * header.dtype.itemsize) > MAX_DECOMPRESSED_BYTES:
            raise InputError(
                f"{self.path}: its array {name} takes {size:,} bytes, and "
                f"{MAX_DECOMPRESSED_BYTES:,} are allowed."
            )
        values = np.frombuffer(read(size), header.dtype)
        return values.reshape(header.shape, order="F" if header.is_column_major else "C")

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        with must_be("read", self.path, "Restore the file."):
            file = self.path.open("rb")
        with file:
            if file.read(2) != b"PK":
                refuse_other_kind(self.path, _SAVE)
                raise InputError(f"{self.path}: does not begin as an .npz file does. {_SAVE}")
            try:
                with zipfile.ZipFile(file) as archive:
                    yield archive
            except (InputError, MemoryError):
                raise
            except Exception as error:  # zipfile, zlib and NumPy each have several kinds
                raise InputError(
                    f"{self.path}: damaged or cut short ({error}). Restore the file."
                ) from error


@contextmanager
def _member(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[IO[bytes], Header]]:
    with archive.open(f"{name}.npy") as file:
        if np.lib.format.read_magic(file) == (1, 0):
            yield file, Header(*np.lib.format.read_array_header_1_0(file))
        else:
            yield file, Header(*np.lib.format.read_array_header_2_0(file))
