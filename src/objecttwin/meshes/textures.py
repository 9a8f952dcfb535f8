"""Whether a texture's file is whole. A decoder may fill in what it lacks, and say nothing."""

import struct
import zlib

from objecttwin.base.limits import MAX_DECOMPRESSED_BYTES
from objecttwin.meshes.faults import BadMeshFile

_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_IHDR = struct.Struct(">16xIIBB")
_CHANNELS = {2: 3, 4: 2, 6: 4}  # by colour type; the others have one
_PIECE_BYTES = 1 << 16


def whole_texture(encoded: bytes | None, name: str) -> bytes | None:
    """Gives the image's bytes back, or refuses a PNG or JPEG that ends early."""
    if encoded and ends_early(encoded):
        raise BadMeshFile(f"has a texture that ends early: {name}. Export or copy it again.")
    return encoded


def ends_early(encoded: bytes) -> bool:
    if encoded.startswith(_JPEG):  # no end marker after the last scan's start
        return encoded.rfind(b"\xff\xd9") <= encoded.rfind(b"\xff\xda")
    try:
        return encoded.startswith(_PNG) and not _has_all_rows(encoded)
    except (struct.error, zlib.error):
        return True


def _has_all_rows(png: bytes) -> bool:
    width, height, bits, colour = _IHDR.unpack_from(png)
    needed = height * (1 + (width * bits * _CHANNELS.get(colour, 1) + 7) // 8)  # interlaced is more
    stream, size, at = zlib.decompressobj(), 0, len(_PNG)
    while not stream.eof:
        length, kind = struct.unpack_from(">I4s", png, at)
        end = min(at + 8 + length, len(png))
        for start in range(at + 8, end, _PIECE_BYTES) if kind == b"IDAT" else ():
            size += len(stream.decompress(png[start : min(start + _PIECE_BYTES, end)]))
            if size > MAX_DECOMPRESSED_BYTES:  # for the decoder's own limit to refuse
                return True
        at = end + 4
    return size >= needed
