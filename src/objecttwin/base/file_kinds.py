"""Telling, by its first bytes, what a file that we do not read is, so as not to call it damaged."""

import re
from contextlib import suppress
from pathlib import Path

from objecttwin.base.errors import InputError

LFS_POINTER = "a Git LFS pointer, not the file itself"
_KINDS = {
    rb"version https://git-lfs\.": LFS_POINTER,
    rb"PK\x03\x04.{26}[^\0]{1,99}?\.npy": "a NumPy .npz archive",
    rb"PK\x03\x04.{26}[^\0]{1,99}?\.pkl|\x80[\x02-\x05]": "a pickle, or a PyTorch file",
    rb"PK\x03\x04.{26}(\[Content_Types]|_rels/|docProps/|xl/|mimetype)": "a workbook or document",
    rb"\xd0\xcf\x11\xe0|\{\\rtf": "a workbook or document",
    rb"PK\x03\x04|\x1f\x8b\x08|7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh.1AY|.{257}ustar[ \0]": "an archive",
    rb"\x93NUMPY": "a NumPy .npy array",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"MATLAB [57]\.": "a MATLAB file",
    rb"v/1\x01": "an OpenEXR image",
    rb"P[fF]\s+[0-9]+\s+[0-9]+\s+-?[0-9]": "a PFM image",
    rb"#\?(RADIANCE|RGBE)": "a Radiance HDR image",
    rb"GIF8[79]a": "a GIF image",
    rb"\xff\x0a|\0\0\0\x0c(JXL |jP  )": "a JPEG XL or JPEG 2000 image",
    rb"\0...ftyp(hei|mif1|avi)": "a HEIC or AVIF image",
    rb"\0...ftyp|\x1aE\xdf\xa3|RIFF....AVI ": "a video",
    rb"#ROSBAG|\x89MCAP": "a ROS recording",
    rb"(?i:\s*<(!doctype html|html))": "a web page, as a failed download leaves",
}
_FIXES = {
    LFS_POINTER: "Run `git lfs pull`.",
    "an archive": "Unpack it. {fix}",
    "a video": "Extract its frames as images, as `ffmpeg -i VIDEO %06d.png` does.",
    "a web page, as a failed download leaves": "Download the file itself.",
}
_HEAD_BYTES = 512


def refuse_other_kind(path: Path, fix: str, content: bytes | None = None) -> None:
    """Refuses a file of a known kind that the caller does not read. `fix` says what it does."""
    if content is None:
        content = b""
        with suppress(OSError), path.open("rb") as file:
            content = file.read(_HEAD_BYTES)
    for start, kind in _KINDS.items():
        if re.match(start, content[:_HEAD_BYTES], re.DOTALL):
            raise InputError(f"{path}: is {kind}. {_FIXES.get(kind, '{fix}').format(fix=fix)}")
