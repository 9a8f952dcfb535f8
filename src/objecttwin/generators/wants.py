"""What a run wants of each web service, and where in the ledger that is."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from objecttwin.generators.images import pixel_digest
from objecttwin.generators.ledger import Ledger, Purchase


def for_label(request: Mapping[str, Any], label: str) -> dict[str, Any]:
    """The request for one instance."""
    prompt = {"prompt": request["prompt"].replace("{label}", label)} if "prompt" in request else {}
    return {**request, **prompt}


@dataclass(frozen=True, eq=False)
class Want:
    ledger: Ledger
    instance: str  # DOMAIN/SCENE/INSTANCE
    request: Mapping[str, Any]
    image: bytes

    @cached_property
    def pixels_sha256(self) -> str:
        return pixel_digest(self.image)

    @property
    def purchase(self) -> Purchase:
        return self.ledger.purchase(self.request, self.pixels_sha256)


def is_whole_glb(data: bytes) -> bool:
    """Whether all of the file has arrived. Whether its mesh is any good is for scoring to say."""
    is_glb = data[:4] == b"glTF" and data[16:20] == b"JSON"
    return is_glb and int.from_bytes(data[8:12], "little") == len(data)
