"""What the chunks are that no instance took: loose bits of another chunk, background, or extra."""

import numpy as np

from objecttwin.assets.scenes.clouds import Outline, scale_of
from objecttwin.assets.scenes.interface import Fate
from objecttwin.assets.scenes.matching import Matching
from objecttwin.geometry.arrays import Floats

_BIT = 0.1  # of the area of the chunk that it goes with
_FLAT = 0.08  # of a floor's or wall's width
_AROUND = 0.15  # of an extent


def false_sheets(matching: Matching) -> set[int]:
    """Gives the parts whose sheet is an object's top or sides: it lies about a scan, off its foot.

    In a scene of one or two objects, those have all the rest on one side, as a floor has.
    """
    return {
        chunk.part
        for chunk, cloud in zip(matching.chunks, matching.clouds, strict=True)
        if chunk.is_sheet
        for one in (target.outline for target in matching.targets)
        if _lies_within(cloud, one) and cloud[:, 2].mean() > one.low[0] + _AROUND * one.extent
    }


def _lies_within(cloud: Floats, outline: Outline) -> bool:
    return bool((outline.outside(cloud) < _AROUND * outline.extent).mean() > 0.7)


def fates_of(matching: Matching) -> dict[int, int | Fate]:
    """Gives the instance or the fate of each chunk that is not cut."""
    chunks, outlines = matching.chunks, matching.outlines
    owners = {share.chunk: at for at, shares in matching.held.items() for share in shares}
    fates: dict[int, int | Fate] = {
        at: one for at, one in owners.items() if at not in matching.cuts
    }
    siblings: dict[int, list[int]] = {}
    for at in owners:
        siblings.setdefault(chunks[at].part, []).append(at)
    for at in sorted(
        set(range(len(chunks))) - set(owners),
        key=lambda at: (chunks[at].is_sheet, -chunks[at].area),
    ):
        hosts = siblings.setdefault(chunks[at].part, [])
        hosts_near = sorted(hosts, key=lambda host: max(outlines[host].gap(outlines[at]), 0))
        host = next((one for one in hosts_near[:3] if _is_bit_of(matching, at, one)), None)
        if host is None:
            fates[at] = "background" if _is_background(matching, at) else "extra"
            hosts.append(at)
        elif host in matching.cuts:
            cloud = matching.clouds[at]
            sharers = np.unique(matching.cuts[host])
            apart = [matching.targets[one].outline.outside(cloud).mean() for one in sharers]
            fates[at] = int(sharers[np.argmin(apart)])
        else:
            fates[at] = fates[host]
    # What is left of a part that holds a floor or walls, and no instance, is their trim.
    rooms = {chunks[at].part for at, one in fates.items() if one == "background"}
    rooms -= {chunks[at].part for at in owners}
    return {at: "background" if chunks[at].part in rooms else one for at, one in fates.items()}


def _is_bit_of(matching: Matching, at: int, host: int) -> bool:
    """Tells whether a chunk is a small or enclosed bit of another of its part."""
    chunk, other, outline = matching.chunks[at], matching.chunks[host], matching.outlines[host]
    if chunk.is_sheet and other.area < _BIT * chunk.area:
        return False
    cloud = matching.clouds[at]
    is_small = chunk.area < _BIT * other.area and outline.outside(cloud).mean() < outline.extent
    return bool(is_small) or _lies_within(cloud, outline)


def _is_background(matching: Matching, at: int) -> bool:
    """Tells a sheet, or a level or upright plane that is wider than most objects."""
    chunk, outline = matching.chunks[at], matching.outlines[at]
    typical = np.median([one.extent for one in matching.targets])
    area = chunk.area * scale_of(matching.pose) ** 2
    thinnest = (outline.high - outline.low).min()
    is_flat = outline.height < _FLAT * outline.width or thinnest < (_FLAT + 0.2) * outline.width
    normals = matching.clouds[at][:, 3:]
    facing = np.einsum("ni,ki->kn", normals, normals[:16])
    is_plane = (np.abs(facing) > 0.9).mean(axis=1).max() > 0.8
    return chunk.is_sheet or bool(is_flat and is_plane and area > 1.5 * typical**2)
