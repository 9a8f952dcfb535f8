"""A material in full, for export: glTF's own description of it, with each texture as a `Map`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Finish = Mapping[str, Any]

VOLUME = "KHR_materials_volume"
TRANSFORM = "KHR_texture_transform"


@dataclass(frozen=True)
class Map:
    """`image` is a file's bytes, None if it is missing. The rest is in glTF's words."""

    image: bytes | None
    sampler: Mapping[str, int] = field(default_factory=dict)
    uv_set: int = 0
    use: Mapping[str, Any] = field(default_factory=dict)  # its scale, strength and transform


def maps_of(finish: Finish) -> Iterator[Map]:
    for value in finish.values():
        if isinstance(value, Map):
            yield value
        elif isinstance(value, Mapping):
            yield from maps_of(value)


def with_lengths(finish: Finish, scale: float, *names: str) -> Finish:
    """Scales these lengths of the material's volume, such as a glass's thickness."""
    if VOLUME not in finish.get("extensions", {}) or not 0 < scale < float("inf"):
        return finish
    volume = finish["extensions"][VOLUME]
    scaled = {name: volume[name] * scale for name in names if name in volume}
    return {**finish, "extensions": {**finish["extensions"], VOLUME: {**volume, **scaled}}}
