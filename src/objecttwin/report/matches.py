"""The section on generators that write whole scenes: their layouts, and what they miss and add."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np

from objecttwin.base.names import counted
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.terms import FITTED
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import HEADLINE, MEASURES
from objecttwin.report.blocks import Forest, Group, Line, Plan, Section, Table, estimate_marks
from objecttwin.report.plans import plan_of
from objecttwin.report.results import Cell, Results, Row
from objecttwin.stats.intervals import Sample, with_intervals
from objecttwin.stats.wording import CELL, estimate, grouped, number

# The worst are shown, so that a study of thousands of scenes still makes a light page.
_MOST_PLANS, _MOST_SCENES, _MOST_MATCHES = 48, 200, 400
_COUNTS = {"n_matched": "matched", "n_missed": "missed", "n_extra": "extra"}
_ESTIMATED = {"nothing": "nothing", "scale": "scale", "pose_and_scale": "pose and scale"}


def section(results: Results) -> Section | None:
    if not (results.folder / "whole_scenes.parquet").exists():
        return None
    if not (cells := results.by_cell("whole_scenes")):
        return None
    scenes = _worst_first(cells)
    matches = grouped(results.rows("matches"), *CELL, "scene")
    measure = MEASURES["fscore"] if MEASURES["fscore"] in results.measures else HEADLINE
    costs = {cell: cost for cell in cells if (cost := _layout_cost(results, cell, measure))}
    lead = (
        "These generators wrote whole scenes. Each scene was laid on the capture in one piece, and "
        "its parts were matched to the scanned objects. An object with no part is missed, and a "
        "part that is no object is extra: both lower the scene's F-score."
    )
    if costs:
        lead += (
            " The cost of the layout is what a part gains when it is moved from where the method "
            "put it (as_given) to where it fits best (fitted)."
        )
    if len(scenes) > _MOST_PLANS:
        lead += f" The plans show each generator's worst scenes, {_MOST_PLANS} of {len(scenes):,}."
    tables = [_totals(cells), _scenes(scenes), _matches(scenes, matches)]
    return Section(
        "matches",
        "Whole scenes",
        lead,
        _forest(results, costs, measure) if costs else None,
        [*([_costs(results, costs, measure)] if costs else []), *tables],
        [_finding(results.title(cell), cells[cell], costs.get(cell), measure) for cell in cells],
        plans=[*_plans(scenes[:_MOST_PLANS], matches)],
    )


def _worst_first(cells: dict[Cell, list[Row]]) -> list[Row]:
    """Orders the scenes by F-score, doubtful ones first, taking one from each cell in turn."""
    ranked = [
        (at, row) for rows in cells.values() for at, row in enumerate(sorted(rows, key=_badness))
    ]
    return [row for _, row in sorted(ranked, key=lambda pair: pair[0])]


def _badness(row: Row) -> tuple[bool, bool, float]:
    return row["status"] == "missing", not row["doubt"], row["fscore"] or 0


def _key(row: Row) -> tuple[str, str, str]:
    return row["domain"], row["generator"], row["scene"]


def _layout_cost(results: Results, cell: Cell, measure: Measure) -> Row | None:
    """Gives the mean gain from `as_given` to `fitted`, over the instances that have a part."""
    rows = results.rows("instances", generator=cell[1], domain=cell[0])
    given = {(r["scene"], r["instance"]): r for r in rows if r["endpoint"] == "as_given"}
    pairs = [
        {"group": row["scene_group"], FITTED: row[measure.name], "as_given": other[measure.name]}
        for row in rows
        if row["endpoint"] == FITTED and row["status"] in ("visible", "out_of_view")
        for other in [given[row["scene"], row["instance"]]]
    ]
    if not pairs:
        return None
    groups = dict(sorted(grouped(pairs, "group").items()))
    gains = np.array([one[FITTED] - one["as_given"] for own in groups.values() for one in own])
    sample = Sample(gains, tuple(groups), tuple(map(len, groups.values())), None)
    means = {end: fmean(one[end] for one in pairs) for end in ("as_given", FITTED)}
    settings = Statistics(**results.summary["statistics"])
    return with_intervals([({"measure": measure.name, **means}, sample)], "cost", settings)[0]


def _finding(title: str, scenes: Sequence[Row], cost: Row | None, measure: Measure) -> str:
    aligned = sum(row["status"] == "aligned" for row in scenes)
    matched, missed, extra = (sum(row[column] for row in scenes) for column in _COUNTS)
    doubted = sum(bool(row["doubt"]) for row in scenes)
    told = (
        f"{title}: {aligned:,} of {counted(len(scenes), 'scene')} aligned"
        f"{f', {doubted:,} in doubt' if doubted else ''}; {counted(matched, 'object')} matched, "
        f"{missed:,} missed, and {counted(extra, 'extra part')}."
    )
    if scenes[0]["seen_frame"] is not None:
        told += " It saw one frame a scene, and is asked only for the objects in that."
    if cost:
        told += (
            f" Its layout costs {number(cost['cost'])} of {measure.title}: "
            f"{number(cost['as_given'])} as given, {number(cost[FITTED])} fitted."
        )
    return told


def _forest(results: Results, costs: dict[Cell, Row], measure: Measure) -> Forest:
    lines = [
        (cell[0], Line(cell[1], estimate_marks(row, "cost"), _cost_values(row)[:3]))
        for cell, row in costs.items()
    ]
    domains = dict.fromkeys(domain for domain, _ in lines)
    groups = [Group(one, [line for domain, line in lines if domain == one]) for one in domains]
    legend = {"point": "fitted minus as_given", **results.interval_names}
    axis = f"cost of the layout, in {measure.title}"
    return Forest(axis, ["as_given", FITTED, "cost"], groups, legend)


def _cost_values(row: Row) -> list[str]:
    return [number(row["as_given"]), number(row[FITTED]), *estimate(row, "cost")]


def _costs(results: Results, costs: dict[Cell, Row], measure: Measure) -> Table:
    header = [*CELL, "instances", "as_given", FITTED, "cost", *results.interval_names.values()]
    rows = [[*cell, str(row["n_instances"]), *_cost_values(row)] for cell, row in costs.items()]
    return Table("layout_cost", f"The cost of the layout, in {measure.title}", header, rows, 2)


def _totals(cells: dict[Cell, list[Row]]) -> Table:
    def mean(scenes: list[Row], column: str) -> str:
        values = [row[column] for row in scenes if row[column] is not None]
        return number(fmean(values) if values else None)

    header = [*CELL, "scenes", "aligned", *_COUNTS.values(), "depth error (m)", "F-score"]
    rows = [
        [
            *cell,
            str(len(scenes)),
            str(sum(row["status"] == "aligned" for row in scenes)),
            *(str(sum(row[column] for row in scenes)) for column in _COUNTS),
            *(mean(scenes, column) for column in ("depth_l1_m", "fscore")),
        ]
        for cell, scenes in cells.items()
    ]
    return Table("whole_scene_totals", "Totals, and means over scenes", header, rows, 2, True)


def _scenes(scenes: Sequence[Row]) -> Table:
    header = [*CELL, "scene", "status", "estimated", "doubt or cause", "scale", *_COUNTS.values()]
    rows = [
        [
            *_key(row),
            row["status"],
            _ESTIMATED.get(row["estimated"], ""),
            row["doubt"] or ("" if row["status"] == "aligned" else row["note"]),
            "" if row["scale"] is None else f"{row['scale']:.4g}",
            *(str(row[column]) for column in _COUNTS),
            number(row["depth_l1_m"]),
            number(row["fscore"]),
        ]
        for row in sorted(scenes[:_MOST_SCENES], key=_key)
    ]
    caption = "Each scene" + _cut(len(rows), len(scenes), "whole_scenes")
    return Table("whole_scenes", caption, [*header, "depth error (m)", "F-score"], rows, 6)


def _matches(scenes: Sequence[Row], matches: dict[tuple[str, ...], list[Row]]) -> Table:
    every = [row for scene in scenes for row in matches.get(_key(scene), ())]
    rows = [
        [*_key(row), row["part"], row["instance"], row["fate"], number(row["distance_m"])]
        for row in sorted(every[:_MOST_MATCHES], key=_key)
    ]
    header = [*CELL, "scene", "part", "instance", "fate", "distance (m)"]
    return Table("matches", "Each part" + _cut(len(rows), len(every), "matches"), header, rows, 6)


def _cut(shown: int, every: int, table: str) -> str:
    return f", worst scenes only; {table}.csv has all {every:,} rows" if shown < every else ""


def _plans(scenes: Sequence[Row], matches: dict[tuple[str, ...], list[Row]]) -> Iterator[Plan]:
    for row in sorted(scenes, key=_key):
        note = ", ".join(f"{row[column]} {word}" for column, word in _COUNTS.items())
        note += f"; F-score {number(row['fscore'], 2)}."
        if row["status"] != "aligned":
            note = f"{row['status'].capitalize()}: {row['note']}."
        elif row["doubt"]:
            note += f" In doubt: {row['doubt']}."
        if rows := matches.get(_key(row)):
            yield plan_of(" / ".join(_key(row)), note, rows)
