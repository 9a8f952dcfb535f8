"""The scales that the study gave to scenes with none of their own."""

from collections.abc import Iterator, Mapping
from typing import Any

from objecttwin.report.blocks import Section, Table
from objecttwin.report.results import Results


def scaled_scenes(results: Results) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    for domain, scenes in results.scenes.items():
        yield from ((domain, name, one["scale"]) for name, one in scenes.items() if "scale" in one)


def section(results: Results) -> Section | None:
    rows = [
        [domain, scene, _source(scale), f"{scale['m_per_unit']:g}"]
        for domain, scene, scale in scaled_scenes(results)
    ]
    if not rows:
        return None
    header = ["domain", "scene", "from", "metres in one unit"]
    return Section(
        "scales",
        "Scale",
        "These scenes were captured in a unit of their own, and the study says how long that is. "
        "An error in it stretches every distance and the tolerance by the same share.",
        None,
        [Table("scales", "Each scene's scale", header, rows, 3, is_open=True)],
    )


def _source(scale: Mapping[str, Any]) -> str:
    if "instance" not in scale:
        return "a stated number"
    return f"the height of {scale['instance']}, {scale['height_m']:g} m"
