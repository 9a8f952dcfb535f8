"""What an MTL material says beyond its colour, in glTF's terms."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from objecttwin.meshes.finish import Finish, Map
from objecttwin.meshes.textures import ends_early

_MOST_SHININESS = 1000


def finish_of(colour: Sequence[float], lines: Mapping[str, str], maps: Mapping[str, Map]) -> Finish:
    """Converts one material. `lines` has the rest of each of its lines, by lower-case keyword."""

    def numbers(keyword: str, count: int, most: float = 1) -> Any:
        with suppress(KeyError, ValueError):
            values = np.asarray_chkfinite((lines[keyword].split() * count)[:count], float)
            return values.reshape(count).clip(0, most).squeeze().tolist()
        return None

    *rgb, alpha = np.nan_to_num(colour, nan=1).clip(0, 1).tolist()
    alpha = alpha or 1  # no asset means to be invisible, and some exporters have `d` backwards
    roughness, metalness = numbers("pr", 1), numbers("pm", 1)
    if roughness is None and (shininess := numbers("ns", 1, _MOST_SHININESS)) is not None:
        roughness = 1 - (shininess / _MOST_SHININESS) ** 0.5  # as Blender converts it
    base, is_cut = _with_opacity(maps.get("map_kd"), maps.get("map_d"))
    rough, metal = (_grey(maps.get(keyword)) for keyword in ("map_pr", "map_pm"))
    paint = {
        "baseColorFactor": [*rgb, alpha],
        "baseColorTexture": base,
        "metallicFactor": 1 if metal else metalness or 0,
        "roughnessFactor": 1 if rough else roughness,
        "metallicRoughnessTexture": _packed(maps.get("map_pr") or maps.get("map_pm"), rough, metal),
    }
    glow, specular, ior = numbers("ke", 3), numbers("ks", 3), numbers("ni", 1, 10)
    extensions = {
        # 0.5 is Blender's default, and glTF's 1.
        "specular": specular and {"specularColorFactor": [2 * one for one in specular]},
        "ior": (ior or 1) > 1 and {"ior": ior},
        "clearcoat": (coat := numbers("pc", 1))
        and {"clearcoatFactor": coat, "clearcoatRoughnessFactor": numbers("pcr", 1) or 0},
        "sheen": (sheen := numbers("ps", 1)) and {"sheenColorFactor": [sheen] * 3},
    }
    finish = {
        "name": lines.get("newmtl"),
        "pbrMetallicRoughness": _given(paint),
        "normalTexture": _normal_map(maps),
        "emissiveTexture": _unscaled(maps.get("map_ke")),
        "emissiveFactor": glow if any(glow or ()) else [1, 1, 1] if "map_ke" in maps else None,
        "alphaMode": "BLEND" if is_cut or alpha < 1 else None,
        "doubleSided": True,
        "extensions": {f"KHR_materials_{k}": one for k, one in extensions.items() if one} or None,
    }
    return _given(finish)


def _given(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in properties.items() if value is not None}


def _unscaled(used: Map | None) -> Map | None:
    """Drops the bump multiplier, which glTF allows a normal map alone."""
    return used and replace(used, use={k: v for k, v in used.use.items() if k != "scale"})


def _normal_map(maps: Mapping[str, Map]) -> Map | None:
    """Finds it. Exporters also name one as a bump map, which is otherwise grey: heights."""
    bump = maps.get("map_bump") or maps.get("bump")
    if (image := _decoded(bump)) and not np.ptp(np.asarray(image.convert("RGB")), axis=2).any():
        bump = None
    return maps.get("norm") or bump


def _with_opacity(colour: Map | None, opacity: Map | None) -> tuple[Map | None, bool]:
    """Gives the colour's texture with the opacity's as its alpha, and whether there is any."""
    if not (opacity and (mask := _decoded(opacity))):
        return _unscaled(colour), False
    if colour and colour.image == opacity.image:
        return _unscaled(colour), mask.has_transparency_data
    alpha = mask.convert("RGBA").getchannel("A") if mask.has_transparency_data else _grey(opacity)
    assert alpha
    image = (_decoded(colour) or Image.new("RGB", mask.size, "white")).convert("RGB")
    image.putalpha(alpha.resize(image.size))
    return _holding(colour or opacity, image), True


def _packed(like: Map | None, rough: Image.Image | None, metal: Image.Image | None) -> Map | None:
    """Makes glTF's one image of the two: roughness in green, and metalness in blue."""
    if not (like and (either := rough or metal)):
        return like and Map(None)
    white = Image.new("L", either.size, 255)
    channels = [(one or white).resize(either.size) for one in (white, rough, metal)]
    return _holding(like, Image.merge("RGB", channels))


def _holding(like: Map, image: Image.Image) -> Map | None:
    image.save(encoded := io.BytesIO(), "PNG", icc_profile=None)
    return _unscaled(replace(like, image=encoded.getvalue()))


def _grey(used: Map | None) -> Image.Image | None:
    image = _decoded(used)
    if image and image.mode.startswith("I"):  # 16 bits, which Pillow would clip
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image and image.convert("L")


def _decoded(used: Map | None) -> Image.Image | None:
    with suppress(OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        if used and used.image and not ends_early(used.image):
            image = Image.open(io.BytesIO(used.image))
            image.load()
            return image
    return None
