"""Whether an image file is whole. Pillow decodes some that are not, and invents the rest."""

import struct
import zlib

import deflate

_CHUNK_HEAD = struct.Struct(">I4s")
_SIGNATURE_BYTES = 8
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by PNG colour type


def png_pixel_stream(content: bytes) -> list[memoryview]:
    """Gives a PNG's compressed pixels, if their checksums hold and the closing chunk follows."""
    view, at = memoryview(content), _SIGNATURE_BYTES
    parts: list[memoryview] = []
    while at + _CHUNK_HEAD.size <= len(view):
        size, name = _CHUNK_HEAD.unpack_from(view, at)
        if name == b"IEND":
            return parts
        end = at + _CHUNK_HEAD.size + size
        if name == b"IDAT":
            if deflate.crc32(view[at + 4 : end]).to_bytes(4) != view[end : end + 4]:
                raise ValueError("its pixels do not match their checksum")
            parts.append(view[at + _CHUNK_HEAD.size : end])
        elif not name.isalpha():
            break
        at = end + 4
    raise ValueError("it ends early")


def require_all_rows(content: bytes) -> None:
    """Refuses a PNG whose writer closed it before the last row."""
    width, height, bits, color_type = struct.unpack_from(">2I2B", content, 16)
    size = height * (1 + (width * bits * _CHANNELS[color_type] + 7) // 8)
    if len(zlib.decompressobj().decompress(b"".join(png_pixel_stream(content)), size)) < size:
        raise ValueError("it ends before its last row")


def require_jpeg_end(content: bytes, pixels_at: int) -> None:
    """Refuses a JPEG with no end marker after its pixels' start. A thumbnail's comes before it."""
    if content.find(b"\xff\xd9", pixels_at) < 0:
        raise ValueError("it ends early")
