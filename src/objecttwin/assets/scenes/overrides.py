"""Solving a scene under what a `matches` sheet claims of its parts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

from objecttwin.assets.scenes.files import is_background
from objecttwin.assets.scenes.interface import Fate, Part, Solution, Stated, Unaligned
from objecttwin.assets.scenes.request import Request
from objecttwin.assets.scenes.solving import solve
from objecttwin.base.names import Names
from objecttwin.protocol.instance import FrozenInstance

# By part: the fate of each of its shares, with the instance or "".
Claims = Mapping[str, set[tuple[str, str]]]


def claims_of(request: Request, parts: Sequence[str], instances: Sequence[str]) -> Claims:
    """Reads the sheet's rows, and refuses a part or an instance that the scene does not have."""
    claims = defaultdict(set)
    where, part_names, ids = request.get("overrides_file"), Names(parts), Names(instances)
    for row in request["overrides"]:
        part = part_names.require(row["part"], f"{where}: the scene has no part")
        lack = f"{where}: the scene has no included instance"
        claims[part].add((row["fate"], row["instance"] and ids.require(row["instance"], lack)))
    return dict(claims)


def solve_with(
    claims: Claims, parts: Sequence[Part], instances: Sequence[FrozenInstance], stated: Stated
) -> Solution:
    """Solves so that the claims hold, and a sheet that was copied unedited changes no match.

    A sheet cannot say which triangles are whose. So a part that it shares among instances and
    other fates, just as they are found without it, is left to the geometry.
    """
    named: dict[str, Fate] = {one.name: "background" for one in parts if is_background(one.name)}
    stated, found = replace(stated, overrides=named), defaultdict(set)
    if not claims:
        return solve(parts, instances, stated)
    with suppress(Unaligned):
        free = solve(parts, instances, stated)
        for match in free.matches:
            found[match.part].add((match.fate, match.instance or ""))
        if not free.doubt and all(found[part] == claims[part] for part in claims):
            return free
    overrides: dict[str, Sequence[str] | Fate] = {**named}
    for part, shares in claims.items():
        fates = {fate for fate, _ in shares}
        if len(fates) == 1 or shares != found[part]:
            owners = sorted(instance for _, instance in shares if instance)
            overrides[part] = owners or cast(Fate, max(fates))
    return solve(parts, instances, replace(stated, overrides=overrides))
