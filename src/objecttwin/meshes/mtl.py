"""An OBJ's material library. Whatever is missing or unreadable here is left at its default."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from objecttwin.meshes.appearance import Material
from objecttwin.meshes.references import locate, locate_all, read_optional
from objecttwin.meshes.scanning import decode_name, plain_lines

_TEXTURE_KEYWORD = re.compile(r"map_\w+|bump|decal|disp|norm|refl")
_TEXTURE_OPTIONS = re.compile(
    r"(?:-(?:mm|[ost])(?:\s+[-+.0-9eE]+(?=\s)){1,3}\s+"
    r"|-(?:blend[uv]|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+\S+\s+)*"
)


def textures(asset: Path, library: Path) -> list[Path]:
    names = [_file_name(rest) for key, rest in _lines(library) if _TEXTURE_KEYWORD.fullmatch(key)]
    return locate_all(asset, names, library)


def materials(asset: Path, library: Path) -> dict[str, Material]:
    found: dict[str, Material] = {}
    read_once = cache(read_optional)
    name = ""
    for keyword, rest in _lines(library):
        name = rest if keyword == "newmtl" else name
        material = found.get(name, Material())
        *rgb, alpha = material.base_colour
        with suppress(ValueError):
            if keyword == "kd":
                red, green, blue = map(float, (rest.split() * 3)[:3])
                material = replace(material, base_colour=(red, green, blue, alpha))
            elif keyword == "d":
                material = replace(material, base_colour=(*rgb, float(rest)))
        if keyword == "map_kd":
            texture = read_once(locate(asset, _file_name(rest), library))
            material = replace(material, texture=texture)
        found[name] = material
    return found


def _lines(library: Path) -> Iterator[tuple[str, str]]:
    text = plain_lines(read_optional(library) or b"").replace(b"\t", b" ")
    for line in text.split(b"\n"):
        keyword, _, rest = decode_name(line).partition(" ")
        yield keyword.lower(), rest.strip()


def _file_name(arguments: str) -> str:
    return _TEXTURE_OPTIONS.sub("", arguments, count=1).strip('"')
