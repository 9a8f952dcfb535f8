"""Which image a mesh was made from, where that can be known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from objecttwin.base.names import some_of

# Each `INSTANCE.png` that was ever laid out for the user: its digests, and when each first was.
Offered = dict[str, dict[str, int]]
CHANGED = "made from a crop that has since changed"
UNSURE = "the crop has changed, and it is unknown which one the mesh was made from"
TOO_OLD = "older than the crops in this results folder, so its input is unknown"
OUTDATED = (
    "the crop has changed since the mesh was written. Say `from_inputs: true` if meshes are made "
    "from the crops, or `false` if not"
)
OTHER_SERVER = "made by the server at {}. If `base_url` runs another model, change `model`"
NOT_MADE = "no mesh was made; the `note` column says why"


class Origin(NamedTuple):
    input_sha256: str | None = None
    flag: str | None = None


def offered_so_far(before: Offered, folder: Path, crops: Mapping[str, str]) -> Offered:
    # By the file system's clock, which also dates the meshes.
    return before | {
        name: {digest: (folder / name).stat().st_mtime_ns} | before.get(name, {})
        for name, digest in crops.items()
    }


def _offered_before(mesh: Path, offered: Mapping[str, int]) -> list[str]:
    """Lists the crops that had been offered when the mesh was written, oldest first."""
    written_ns = mesh.stat().st_mtime_ns
    return sorted((one for one in offered if offered[one] <= written_ns), key=offered.__getitem__)


def likeliest_crop(mesh: Path, crop: str, offered: Mapping[str, int]) -> str | None:
    """Guesses the crop of a mesh of which the user says nothing: enough to warn, not to link."""
    earlier = _offered_before(mesh, offered)
    return crop if crop in earlier else next(reversed(earlier), None)


def origin_by_hand(mesh: Path, known: str | None, crop: str, offered: Mapping[str, int]) -> Origin:
    """Traces a mesh that the user says was made from an `offered` crop; `crop` is today's.

    A file's time shows only that it was made no later. So it links the mesh to a crop only if no
    other had been offered by then.
    """
    if known and known not in offered:  # the user's own image, such as a completion of the crop
        return Origin(known)
    if known is None:
        earlier = _offered_before(mesh, offered)
        if len(earlier) != 1:
            return Origin(None, UNSURE if earlier else TOO_OLD)
        known = earlier[0]
    return Origin(known, None if known == crop else CHANGED)


def flag_warnings(cell: str, flagged: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    """Writes one warning for each kind of flag, from flags with their scene and instance."""
    by_flag = defaultdict(list)
    for flag, scene, instance in flagged:
        by_flag[flag].append(f"{scene}/{instance}")
    for flag, names in by_flag.items():
        yield f"{cell}: {some_of(names, 3)}: {flag}."
