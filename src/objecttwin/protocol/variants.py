"""The variants: each is the study with one setting changed."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from objecttwin.formats.frozen.index import SceneIndex


class Variant(NamedTuple):
    name: str
    section: Literal["capture", "protocol"]  # of a freezing job's task
    key: str
    value: Any

    @property
    def must_freeze_again(self) -> bool:
        return self.key != "occlusion"


def variants_of(index: SceneIndex, asked: Mapping[str, Any]) -> list[Variant]:
    """Lists the variants that differ from what the scene was frozen under."""
    tolerance_m = index.record["tolerance_m"]
    occlusion = "others" if index.study["occlusion"] == "recorded" else "recorded"
    variants = [
        *(
            Variant(f"tolerance x{factor:g}", "capture", "tolerance_m", factor * tolerance_m)
            for factor in asked["tolerance_factors"]
            if factor != 1
        ),
        Variant(f"occlusion {occlusion}", "protocol", "occlusion", occlusion),
        *(
            Variant(f"views {count}", "protocol", "views", count)
            for count in asked["views"]
            if count != index.record["protocol"]["views"]
        ),
    ]
    return list({variant.name: variant for variant in variants}.values())
