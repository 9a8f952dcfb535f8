"""How the assets of one scene meet each other and the room: the rows of `contacts`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from objecttwin.geometry.arrays import Floats
from objecttwin.geometry.transforms import compose
from objecttwin.protocol.contacts.bodies import STEP_M, UNMOVED, Body
from objecttwin.protocol.contacts.scenery import Scenery, Thing
from objecttwin.protocol.contacts.weights import Weight
from objecttwin.protocol.room.panels import UP

_DIGITS = 4  # of a metre


def contacts(
    scenery: Scenery, assets: Mapping[str, Weight], world_from_asset: Mapping[str, Floats]
) -> Iterator[dict[str, Any]]:
    """Gives a row for each placed asset."""
    weights = {
        name: assets[name].transformed(compose(scenery.upright_from_world, pose))
        for name, pose in world_from_asset.items()
    }
    things = [*scenery.things, *(Thing("instance", name, weights[name].body) for name in weights)]
    between: dict[tuple[str, str | None], float] = {}
    for name, weight in weights.items():
        deepest_m, deepest = 0.0, None
        for thing in scenery.others(name, things):
            depth_m = between.get((thing.name, name)) if thing.kind == "instance" else None
            if depth_m is None:
                depth_m = round(weight.body.penetration_m(thing.body), _DIGITS)
            between[name, thing.instance] = depth_m
            if depth_m > deepest_m:
                deepest_m, deepest = depth_m, thing
        holder, rests_on = scenery.holder_of(name, things), scenery.room.holders[name]
        height_m = is_balanced = None
        if holder:
            way = away_from(holder)
            height_m = height_over(weight.body, holder.body, UNMOVED, way)
            if not rests_on.is_hanging:
                is_balanced = height_m is not None and (
                    weight.margin_m(holder.body, -height_m * way) >= -STEP_M
                )
        yield {
            "instance": name,
            "rests_on": rests_on.kind,
            "rests_on_instance": rests_on.instance,
            "height_m": None if height_m is None else round(height_m, _DIGITS) + 0.0,
            "penetration_m": deepest_m,
            "penetrates": deepest and deepest.kind,
            "penetrates_instance": deepest and deepest.instance,
            "is_balanced": is_balanced,
        }


def away_from(holder: Thing) -> Floats:
    """Gives the way in which an object's height is measured: up, or out from a wall."""
    return holder.panel.normal if holder.panel and holder.kind == "wall" else UP


def height_over(body: Body, holder: Body, shift_m: Floats, way: Floats) -> float | None:
    """Gives how far a body must go against `way` to rest on the holder, or None if it is beside it.

    That is negative if it is sunk in the holder, or is under it with nothing to fall on.
    """
    if not body.overlaps(holder, shift_m) and (
        (drop_m := body.travel_m(holder, shift_m, -way)) < np.inf
    ):
        return drop_m
    rise_m = rise_onto(body, holder, shift_m, way)
    return None if rise_m is None else -rise_m


def rise_onto(body: Body, holder: Body, shift_m: Floats, way: Floats) -> float | None:
    """Gives how far a body must go along `way` to come out on the holder's next surface."""
    rise_m = 0.0 if body.overlaps(holder, shift_m) else body.travel_m(holder, shift_m, way) + STEP_M
    if rise_m < np.inf:
        rise_m += body.way_out_m(holder, shift_m + rise_m * way, way)
    return rise_m if rise_m < np.inf else None
