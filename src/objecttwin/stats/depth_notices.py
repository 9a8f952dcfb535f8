"""What the printouts and the report say of depth that no sensor measured."""

from collections.abc import Mapping

from objecttwin.base.names import listed, some_of
from objecttwin.formats.tables.terms import JOINER, PREDICTED, RENDERED

_MOST_NAMED = 4
_FACTS = {
    PREDICTED: "The depth in {} is predicted from images; no sensor measured it.",
    RENDERED: "The depth in {} is rendered from the scan; no sensor measured it.",
}
_EFFECTS = {
    PREDICTED: "Its errors count against the meshes, so the figures there are rougher than a "
    "sensor's and not comparable with them.",
    RENDERED: "The scan then matches it by construction, so the scan and the camera poses were not "
    "tested, and the figures there say only how like the scan a mesh is.",
}


def depth_notices(origins: Mapping[str, str], with_effects: bool = True) -> list[str]:
    """Words each origin but `sensor`, given the domains' values of `depth_origin`."""
    notices = []
    for kind, fact in _FACTS.items():
        names = [
            domain if origin == kind else f"part of {domain}"
            for domain, origin in origins.items()
            if kind in origin.split(JOINER)
        ]
        if names:
            where = listed(names) if len(names) <= _MOST_NAMED else some_of(names, _MOST_NAMED - 1)
            notices.append(fact.format(where) + f" {_EFFECTS[kind]}" * with_effects)
    return notices
