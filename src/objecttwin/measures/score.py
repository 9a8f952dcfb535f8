"""Applying every measure to one asset at one endpoint."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from objecttwin.geometry.arrays import Floats
from objecttwin.measures.interface import Placed, ViewScore
from objecttwin.measures.table import MEASURES


@dataclass(frozen=True, eq=False)
class Score:
    """One mesh at one endpoint. Each of `measures` is also an attribute, such as `mask_iou`."""

    status: str
    views: Sequence[ViewScore]
    measures: dict[str, float | None]  # by column of the `instances` table
    world_from_asset: Floats | None = None
    yaw_ambiguous: bool | None = None
    note: str | None = None
    clues: dict[str, float] = field(default_factory=dict)  # columns that hint at a fault's cause

    def __getattr__(self, name: str) -> Any:
        # Through `vars`, since pickle asks for attributes before it has set any.
        if name not in vars(self).get("measures", ()):
            raise AttributeError(f"a score has no {name!r}")
        return self.measures[name]


def placed_score(
    placed: Placed, yaw_ambiguous: bool | None = None, groups: Collection[str] = ()
) -> Score:
    """Measures a placed asset, with these groups of measures too. One that no view sees is lost."""
    is_visible = any(view.render_px for view in placed.views)
    measures = _measures(placed.views, placed if is_visible else None, groups)
    status = "visible" if is_visible else "out_of_view"
    return Score(status, placed.views, measures, placed.world_from_asset, yaw_ambiguous)


def lost_score(
    status: str, views: Sequence[ViewScore], note: str, groups: Collection[str] = ()
) -> Score:
    """Gives the score of an asset that could not be placed."""
    return Score(status, views, _measures(views, None, groups), note=note)


def with_groups(score: Score, placed: Placed, groups: Collection[str]) -> Score:
    """Takes these groups' measures, none of which is by view, and keeps the score's others."""
    values = {one.name: one.function(placed) for one in MEASURES.values() if one.group in groups}
    taken = {name: float(value) for name, value in values.items() if value is not None}
    return replace(score, measures=score.measures | taken)


def _measures(
    views: Sequence[ViewScore], placed: Placed | None, groups: Collection[str]
) -> dict[str, float | None]:
    by_role = [
        tuple(view for view in views if role in (None, view.role))
        for role in (None, "source", "novel")
    ]
    parts = [replace(placed, views=own) if placed else None for own in by_role]
    columns: dict[str, float | None] = {}
    for measure in MEASURES.values():
        for column, own, part in zip(measure.columns, by_role, parts, strict=False):
            value = None
            if own and measure.group in (None, *groups):
                value = measure.function(part) if part else measure.lost
            columns[column] = None if value is None else float(value)
    return columns
