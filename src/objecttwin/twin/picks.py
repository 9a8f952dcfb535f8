"""Which generator's asset, at which endpoint, stands in for each instance."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from objecttwin.base.errors import InputError
from objecttwin.base.names import Names, some_of
from objecttwin.base.sheets import read_sheet
from objecttwin.formats.tables.terms import BEST_POSE
from objecttwin.twin.scored import Cell, Key, Scored

_KEY = ("domain", "scene", "instance")
COLUMNS = (*_KEY, "label", "generator", "endpoint", "merit", "runner_up", "margin")


class Pick(NamedTuple):
    generator: str
    endpoint: str


Picks = dict[Key, Pick | None]


def merit(row: Mapping[str, Any], tolerance_m: float) -> float:
    """Discounts MaskIoU by depth L1, since a solid hull has a shelf's very silhouette."""
    depth_l1_m = row["depth_l1_m"]
    return 0.0 if depth_l1_m is None else row["mask_iou"] / (1 + depth_l1_m / tolerance_m)


def of_generator(scored: Scored, typed: str | None, endpoint: str) -> tuple[Pick, Picks, list[str]]:
    """Picks one generator throughout, with warnings. If there are several, one must be `typed`."""
    names = sorted({generator for _, generator in scored.cells})
    if typed is None:
        real = sorted({cell[1] for cell in scored.cells if not scored.is_baseline(cell)})
        if len(real) != 1:
            raise InputError(f"give --best, or --generator with one of: {some_of(names)}.")
        typed = real[0]
    generator = Names(names).require(typed, "these results have no generator")
    cells = [cell for cell in scored.cells if cell[1] == generator]
    endpoints = {
        cell: {"anchor"}.union(*(one.rows for one in scored.candidates(cell).values()))
        for cell in cells
    }
    known = sorted(set().union(*endpoints.values()))
    pick = Pick(generator, Names(known).require(endpoint, f"{generator} was not scored at"))
    having = [cell for cell in cells if pick.endpoint in endpoints[cell]]
    picks: Picks = {key: pick for cell in having for key in scored.candidates(cell)}
    return pick, picks, _left_out([cell for cell in cells if cell not in having], pick.endpoint)


def best(scored: Scored) -> tuple[list[dict[str, Any]], list[str]]:
    """Picks each instance's best asset, and gives the rows of `picks.csv` and warnings."""
    real = [cell for cell in scored.cells if not scored.is_baseline(cell)]
    if not real:
        raise InputError("--best never picks a baseline, and these results have nothing else.")
    rivals = [cell for cell in real if BEST_POSE in scored.cells[cell].task.get("controls", ())]
    if not rivals:
        raise InputError(
            f"--best compares the meshes after {BEST_POSE}. Add `controls: [{BEST_POSE}]` to the "
            "study, and run it again."
        )
    rows = [
        _best_row(scored, key, [cell for cell in rivals if cell[0] == domain])
        for domain in dict(rivals)
        for key in scored.instances(domain)
    ]
    return rows, _left_out([cell for cell in real if cell not in rivals], BEST_POSE)


def _best_row(scored: Scored, key: Key, cells: list[Cell]) -> dict[str, Any]:
    index = scored.index(*key[:2])
    found = (scored.candidates(cell).get(key) for cell in cells)
    merits = {
        row["generator"]: merit(row, index.record["tolerance_m"])
        for row in (one.rows[BEST_POSE] for one in found if one)
        if row["world_from_asset"]
    }
    ranked = sorted(merits, key=lambda name: (-merits[name], name))
    row: dict[str, Any] = dict(zip(_KEY, key, strict=True), label=index.labels[key[2]])
    if ranked:
        row |= {"generator": ranked[0], "endpoint": BEST_POSE, "merit": round(merits[ranked[0]], 4)}
    if len(ranked) > 1:
        row |= {"runner_up": ranked[1], "margin": round(merits[ranked[0]] - merits[ranked[1]], 4)}
    return row


def read_picks(path: Path, scored: Scored) -> tuple[Picks, list[str]]:
    """Reads a user's picks, with warnings. An instance with no generator there gets no asset."""
    domains = sorted(dict(scored.cells.keys()))
    picks: Picks = {}
    lines: dict[Key, int] = {}
    for row in read_sheet(path, [*_KEY, "generator"], ["endpoint"]):
        where = f"{path}, line {row.line}"
        domain = Names(domains).require(row.cells["domain"], f"{where}: the results have no domain")
        scenes = Names(scored.scenes(domain))
        scene = scenes.require(row.cells["scene"], f"{where}: {domain} has no scene")
        instances = [*scored.index(domain, scene).instances]
        lack = f"{where}: {scene} has no scored instance"
        key = domain, scene, Names(instances).require(row.cells["instance"], lack)
        pick = _typed_pick(scored, key, row.cells, where)
        if picks.setdefault(key, pick) != pick:
            raise InputError(f"{where}: contradicts line {lines[key]}. Remove one of them.")
        lines.setdefault(key, row.line)
    unlisted = [key for domain in domains for key in scored.instances(domain) if key not in picks]
    names = some_of(map("/".join, unlisted), 3)
    warnings = [f"{path.name} has no row for {names}: left out."] if unlisted else []
    return picks | dict.fromkeys(unlisted), warnings


def _typed_pick(scored: Scored, key: Key, cells: Mapping[str, str], where: str) -> Pick | None:
    if not cells["generator"]:
        return None
    names = [generator for domain, generator in scored.cells if domain == key[0]]
    generator = Names(names).require(cells["generator"], f"{where}: {key[0]} has no generator")
    candidate = scored.candidates((key[0], generator)).get(key)
    if not (candidate and candidate.rows["anchor"]["world_from_asset"]):
        raise InputError(
            f"{where}: {generator} has no usable asset for {key[2]}. Name another generator, or "
            "leave the cell empty."
        )
    typed = cells.get("endpoint") or BEST_POSE
    endpoint = Names(candidate.rows).require(typed, f"{where}: {generator} was not scored at")
    return Pick(generator, endpoint)


def _left_out(cells: list[Cell], endpoint: str) -> list[str]:
    return [f"{'/'.join(cell)} was not scored at {endpoint}: left out." for cell in cells]
