"""Files that several instances are given, for no reason that the study states."""

from collections import defaultdict
from collections.abc import Mapping

from objecttwin.assets.listing import Assignment, Listing
from objecttwin.base.errors import InputError
from objecttwin.base.names import fold, some_of

# Enough to tell a whole scene by.
MOST_COMPARED = 6


def shared_files(
    listing: Listing, assets: Mapping[str, Assignment], labels: Mapping[str, str]
) -> list[list[str]]:
    """Groups the instances that share a file, unless it was named for their common label."""
    users = defaultdict(list)
    for instance, asset in assets.items():
        users[asset.name].append(instance)
    pattern = listing["pattern"]
    is_by_label = pattern is None or "{label}" in pattern
    return [
        group
        for group in users.values()
        if len({fold(labels[one]) if is_by_label else one for one in group}) > 1
    ]


def whole_scene_error(asset: Assignment, group: list[str], why: str) -> InputError:
    return InputError(
        f"{asset.path} is a whole scene ({why}), but `assets` gives it to each of "
        f"{some_of(group, 3)}. Write `scene:` in place of `assets:`, to have it split, aligned "
        "and matched. Or export one file an object, and put {instance} or {label} in `assets`."
    )


def doubt(listing: Listing, asset: Assignment, group: list[str]) -> list[str]:
    """Warns of a shared file that is named for its scene, though it did not look like one."""
    told = (
        f"{asset.name} is scored as each of {some_of(group, 3)}. If it holds the whole scene, "
        "write `scene:` in place of `assets:`."
    )
    return [told] if "{scene}" in (listing["pattern"] or "") else []
