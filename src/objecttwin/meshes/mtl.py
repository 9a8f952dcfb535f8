"""An OBJ file's material libraries. What is missing or unreadable is left at its default."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from objecttwin.meshes.appearance import Material, Wrap, with_texture
from objecttwin.meshes.finish import TRANSFORM, Map
from objecttwin.meshes.scanning import decode_name, locate, locate_all, plain_lines, read_optional
from objecttwin.meshes.textures import whole_texture

_TEXTURE_KEYWORD = re.compile(r"map_\w+|bump|decal|disp|norm|refl")
_TEXTURE_OPTIONS = re.compile(
    r"(?:-(?:mm|[ost])(?:\s+[-+.0-9eE]+(?=\s)){1,3}\s+"
    r"|-(?:blend[uv]|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+\S+\s+)*"
)


def textures(asset: Path, library: Path) -> list[Path]:
    names = [_file_name(rest) for key, rest in _lines(library) if _TEXTURE_KEYWORD.fullmatch(key)]
    return locate_all(asset, names, library)


def materials(asset: Path, library: Path, finished: bool) -> dict[str, Material]:
    found: dict[str, Material] = {}
    stated: dict[str, dict[str, str]] = defaultdict(dict)

    @cache
    def image(file: str) -> bytes | None:
        return read_optional(locate(asset, file, library))

    @cache
    def texture(file: str) -> bytes | None:
        return whole_texture(image(file), repr(file))

    name = ""
    for keyword, rest in _lines(library):
        name = rest if keyword == "newmtl" else name
        stated[name][keyword] = rest
        material = found.get(name, Material())
        *rgb, alpha = material.base_colour
        with suppress(ValueError):
            if keyword == "kd":
                red, green, blue = map(float, (rest.split() * 3)[:3])
                material = replace(material, base_colour=(red, green, blue, alpha))
            elif keyword == "d":
                material = replace(material, base_colour=(*rgb, float(rest)))
        if keyword == "map_kd":
            file = _file_name(rest)
            material = with_texture(material, texture(file), repr(file))
        found[name] = material
    if not finished:
        return found
    from objecttwin.meshes.mtl_finish import finish_of

    for name, lines in stated.items():
        maps = {
            keyword: _map(image(_file_name(rest)), rest)
            for keyword, rest in lines.items()
            if _TEXTURE_KEYWORD.fullmatch(keyword)
        }
        found[name] = replace(found[name], finish=finish_of(found[name].base_colour, lines, maps))
    return found


def _map(image: bytes | None, arguments: str) -> Map:
    """Reads a texture's options."""
    given = arguments.removesuffix(_TEXTURE_OPTIONS.sub("", arguments, count=1))
    options = {
        name: rest.split() for name, rest in re.findall(r"-([a-z]+)((?: +(?!-[a-z])\S+)*)", given)
    }
    clamped = options.get("clamp") == ["on"]
    sampler = dict.fromkeys(("wrapS", "wrapT"), Wrap.CLAMP.value) if clamped else {}
    use: dict[str, Any] = {}
    with suppress(ValueError):
        (u, v), (across, up), (bump,) = (
            np.asarray_chkfinite(
                [*options.get(name, ()), *[default] * count][:count], float
            ).tolist()
            for name, default, count in (("o", "0", 2), ("s", "1", 2), ("bm", "1", 1))
        )
        if (u, v, across, up) != (0, 0, 1, 1):  # v counts from the bottom here, and the top in glTF
            use["extensions"] = {TRANSFORM: {"offset": [u, 1 - up - v], "scale": [across, up]}}
        use |= {"scale": bump} if bump != 1 else {}
    return Map(image, sampler, use=use)


def _lines(library: Path) -> Iterator[tuple[str, str]]:
    text = plain_lines(read_optional(library) or b"").replace(b"\t", b" ")
    for line in text.split(b"\n"):
        keyword, _, rest = decode_name(line).partition(" ")
        yield keyword.lower(), rest.strip()


def _file_name(arguments: str) -> str:
    return _TEXTURE_OPTIONS.sub("", arguments, count=1).strip('"')
