"""Reading parts of a deflate stream, such as a member of a zip archive, without starting over."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator
from typing import IO, Any, NamedTuple
from zipfile import ZipInfo

# A mark holds about 50 kB, and a read inflates half of this in vain.
_MARK_EVERY = 4_000_000
_IN_BYTES, _OUT_BYTES = 16_384, 1_000_000
_ENDS_EARLY = "its content ends early"


class _Mark(NamedTuple):
    given: int  # bytes inflated so far
    taken: int  # from this many
    checksum: int
    inflater: Any


class Inflater:
    """Keeps zlib's state at intervals, as far into the stream as it has been read.

    Each method takes the file, standing at the stream's first byte.
    """

    def __init__(self, entry: ZipInfo | None = None) -> None:
        self._entry = entry
        self._marks = [_Mark(0, 0, 0, zlib.decompressobj(-zlib.MAX_WBITS))]

    def read(self, file: IO[bytes], start: int, size: int) -> bytes:
        """Gives `size` bytes from `start`."""
        content = b"".join(self.parts(file, start, start + size))
        if len(content) < size:
            raise EOFError(_ENDS_EARLY)
        return content

    def parts(self, file: IO[bytes], start: int, stop: int) -> Iterator[bytes]:
        """Yields the content from `start` to `stop`, or to the stream's proper end."""
        marks = self._marks
        given, taken, checksum, mark = marks[bisect_right(marks, start, key=lambda m: m.given) - 1]
        inflater, origin = mark.copy(), file.tell()
        while given < stop and not inflater.eof:
            file.seek(origin + taken)
            packed = file.read(_IN_BYTES)
            part = inflater.decompress(packed, min(_OUT_BYTES, stop - given))
            if not (part or packed or inflater.eof):
                raise EOFError(_ENDS_EARLY)
            yield part[max(start - given, 0) :]
            taken += len(packed) - len(inflater.unconsumed_tail)
            given, checksum = given + len(part), zlib.crc32(part, checksum)
            if given >= marks[-1].given + _MARK_EVERY:
                marks.append(_Mark(given, taken, checksum, inflater.copy()))
        if self._entry and given == self._entry.file_size and checksum != self._entry.CRC:
            raise ValueError("its checksum is wrong")
