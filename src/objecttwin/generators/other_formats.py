"""Sound files that a service may give, and that we do not take from it."""

import re

# By suffix, how each starts.
_STARTS = {
    ".zip": rb"PK\x03\x04",
    ".gz": rb"\x1f\x8b",
    ".fbx": rb"Kaydara FBX|; FBX",
    ".usd": rb"PXR-USDC|#usda",
    ".ply": rb"ply\r?\n",
    ".stl": rb"solid\b",
    ".obj": rb"((#|mtllib |o |g |usemtl ).*\n|\r?\n)*v [-\d ]",
    ".gltf": rb'(?s)\s*\{.*"(accessors|asset|scenes)"\s*:',
    ".gif": rb"GIF8[79]a",
    ".tiff": rb"II\*\0|MM\0\*",
    ".avif": rb"(?s)....ftypavi[fs]",
}


def suffix_of(data: bytes) -> str | None:
    """Tells a file's format from its content. Gives None for any that is not listed here."""
    head = data[:4096]
    is_binary_stl = len(data) == 84 + 50 * int.from_bytes(data[80:84], "little")
    found = (suffix for suffix, start in _STARTS.items() if re.match(start, head))
    return next(found, ".stl" if is_binary_stl else None)
