"""Which image a mesh was made from, where that can be known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from objecttwin.names import some_of

# Each `INSTANCE.png` that was ever laid out for the user: its digests, and when each first was.
Offered = dict[str, dict[str, int]]
CHANGED = "made from a crop that has since changed"
UNSURE = "the crop has changed, and it is unknown which one the mesh was made from"
TOO_OLD = "older than the crops in this results folder, so its input is unknown"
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


def origin_by_hand(mesh: Path, known: str | None, crop: str, offered: Mapping[str, int]) -> Origin:
    """For a mesh that the user says was made from one of the `offered` crops; `crop` is today's.

    A file's time shows only that it was made no later. So it links the mesh to a crop only if no
    other had been offered by then.
    """
    if known and known not in offered:  # the user's own image, such as a completion of the crop
        return Origin(known)
    if known is None:
        written_ns = mesh.stat().st_mtime_ns
        earlier = [digest for digest, since_ns in offered.items() if since_ns <= written_ns]
        if len(earlier) != 1:
            return Origin(None, UNSURE if earlier else TOO_OLD)
        known = earlier[0]
    return Origin(known, None if known == crop else CHANGED)


def flag_warnings(cell: str, flagged: Iterable[tuple[str, str, str]]) -> Iterator[str]:
    """From each flag with its scene and instance."""
    by_flag = defaultdict(list)
    for flag, scene, instance in flagged:
        by_flag[flag].append(f"{scene}/{instance}")
    for flag, names in by_flag.items():
        yield f"{cell}: {some_of(names, 3)}: {flag}."
