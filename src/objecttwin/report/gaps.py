"""The sections on each cell's gap: overall, and by scene, label and kind of view."""

from collections import defaultdict
from statistics import fmean

from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import ANCHOR, PLACEMENTS
from objecttwin.report.blocks import (
    Forest,
    Group,
    Line,
    Mark,
    Section,
    Table,
    digits_of,
    estimate,
    estimate_marks,
    number,
)
from objecttwin.report.results import MEASURE_NAMES, Results, Row

_PRIMARY = {"endpoint": ANCHOR, "measure": "mask_iou"}
_AXIS = "MaskIoU gap"
_MOST_SCENES = 40
_MOST_LABELS = 12


def overview(results: Results) -> Section:
    groups, rows = [], []
    for cell, found in results.by_cell("gaps", measure="mask_iou").items():
        gaps = {(row["endpoint"], row["population"]): row for row in found}
        lines = []
        for endpoint in PLACEMENTS:
            if row := gaps.get((endpoint, "conditional")):
                complete = gaps[endpoint, "complete"]
                marks = estimate_marks(row, "gap")
                if complete["gap"] is not None:
                    marks.append(Mark("other", complete["gap"]))
                values = [*estimate(row, "gap"), number(complete["gap"])]
                lines.append(Line(endpoint, marks, values, endpoint != ANCHOR))
                visible = f"{row['n_instances']}/{complete['n_instances']}"
                rows.append([*cell, endpoint, visible, str(row["n_scenes"]), *values])
        sentence = _sentence(gaps[ANCHOR, "conditional"], gaps[ANCHOR, "complete"])
        groups.append(Group(results.title(cell), lines, sentence=sentence))
    intervals = results.interval_names
    columns = ["conditional", *intervals.values(), "complete"]
    legend = {"point": "conditional: visible instances", **intervals}
    legend["other"] = "complete: all instances, a lost one scoring 0"
    return Section(
        "gaps",
        "What is lost against the scan",
        "The gap is the scan's MaskIoU minus the asset's: 0 is no loss, and more is worse. "
        "The main result is at anchor, which puts each asset's centroid on its scan's. Even a "
        "perfect mesh loses there, so bounds_anchor, which centres the bounds, is beside it.",
        Forest("gaps", _AXIS, columns, groups, legend),
        [
            Table(
                "gaps",
                "MaskIoU gap",
                ["domain", "generator", "endpoint", "visible", "scenes", *columns],
                rows,
                3,
            ),
            _scores(results),
        ],
    )


def _sentence(row: Row, complete: Row) -> str:
    total = counted(complete["n_instances"], "instance")
    if row["gap"] is None:
        return f"has no conditional gap: none of its {total} is visible."
    verb = "gains" if round(row["gap"], 3) < 0 else "loses"
    start = f"{verb} {number(abs(row['gap']))} of MaskIoU on"
    scenes = counted(row["n_scenes"], "scene")
    if row["n_instances"] == complete["n_instances"]:
        return f"{start} its {total}, in {scenes}."
    return (
        f"{start} the {row['n_instances']:,} visible of its {total}, in {scenes}; "
        f"over all of them the gap is {number(complete['gap'])}."
    )


def _scores(results: Results) -> Table:
    return Table(
        "scores",
        "Scores at anchor, on each generator's visible instances and on those common to all",
        ["domain", "generator", "measure", "population", "instances", "scan", "asset"],
        [
            [
                *cell,
                MEASURE_NAMES[measure],
                row["population"],
                str(row["n_instances"]),
                *(number(row[one], digits_of(measure)) for one in ("scan_score", "score")),
            ]
            for cell, rows in results.by_cell("scores", endpoint=ANCHOR).items()
            for measure in MEASURE_NAMES
            for row in rows
            if row["measure"] == measure and row["population"] != "complete"
        ],
        4,
    )


def by_scene(results: Results) -> Section | None:
    where = _PRIMARY | {"population": "conditional"}
    overall, left_out = (results.by_cell(table, **where) for table in ("gaps", "loso"))
    groups, rows, is_cut = [], [], False
    for cell, scenes in results.by_cell("scenes", **where).items():
        loso = {row["scene_group"]: row["gap"] for row in left_out.get(cell, ())}
        strips = {
            counted(len(scenes), "scene"): [row["gap"] for row in scenes],
            "one left out": [gap for gap in loso.values() if gap is not None],
        }
        whole = Mark("point", overall[cell][0]["gap"])
        lines = [
            Line(label, [*_ticks(gaps), whole], [number(min(gaps)), number(max(gaps))])
            for label, gaps in strips.items()
            if gaps
        ]
        groups.append(Group(results.title(cell), lines))
        is_cut |= len(scenes) > _MOST_SCENES
        for row in sorted(scenes, key=lambda row: -row["gap"])[:_MOST_SCENES]:
            name = row["scene_group"]
            gaps = number(row["gap"]), number(loso.get(name))
            rows.append([*cell, name, str(row["n_instances"]), *gaps])
    if not groups:
        return None
    legend = {"tick": "one scene, or the rest without it", "point": "all scenes"}
    caption = "MaskIoU gap in each scene, and with that scene left out"
    return Section(
        "scenes",
        "Scene by scene",
        "The gap within each scene, and with each scene left out in turn (LOSO). "
        "A narrow second row means that no one scene carries the result.",
        Forest("scenes", _AXIS, ["least", "most"], groups, legend),
        [
            Table(
                "scenes",
                caption + (f" (each cell's worst {_MOST_SCENES})" if is_cut else ""),
                ["domain", "generator", "scene", "instances", "gap", "LOSO gap"],
                rows,
                3,
            )
        ],
    )


def _ticks(gaps: list[float]) -> list[Mark]:
    """Of a thousand scenes, most would be drawn over each other."""
    distinct = {round(gap, 3 if len(gaps) <= 200 else 2): gap for gap in gaps}
    return [Mark("tick", gap) for gap in sorted({*distinct.values(), min(gaps), max(gaps)})]


def by_label(results: Results) -> Section | None:
    groups, rows = [], []
    for cell, visible in results.visible.items():
        gaps = defaultdict(list)
        for row in visible:
            gaps[row["label"] or "(no label)"].append(row["gap"])
        common = sorted(gaps, key=lambda label: (-len(gaps[label]), label))
        # A pool of one label would only hide its name.
        n_shown = _MOST_LABELS + (len(common) == _MOST_LABELS + 1)
        shown = sorted(common[:n_shown], key=lambda label: -fmean(gaps[label]))
        parts = [(label, gaps[label]) for label in shown]
        if rest := common[n_shown:]:
            others = [gap for label in rest for gap in gaps[label]]
            parts.append((f"({counted(len(rest), 'other label')})", others))
        lines = [
            Line(label, [Mark("blue", *sorted((0, mean)))], [number(mean), str(len(some))])
            for label, some in parts
            for mean in [fmean(some)]
        ]
        groups.append(Group(results.title(cell), lines))
        rows += [[*cell, line.label, *line.values] for line in lines]
    if not groups:
        return None
    header = ["domain", "generator", "label", "gap", "instances"]
    return Section(
        "labels",
        "By label",
        "The mean gap over each label's visible instances. These are descriptions, with no "
        "interval: mind the counts.",
        Forest("labels", _AXIS, ["gap", "count"], groups, {}),
        [Table("labels", "MaskIoU gap by label", header, rows, 3)],
    )


def by_view(results: Results) -> Section | None:
    lines, rows = defaultdict(list), []
    columns = ["source", "novel", "difference", *results.interval_names.values()]
    for cell, (row,) in results.by_cell("view_roles", **_PRIMARY).items():
        if row["difference"] is not None:
            gaps = row["source_gap"], row["novel_gap"]
            values = [*map(number, gaps), *estimate(row, "difference")]
            lines[cell[0]].append(Line(cell[1], estimate_marks(row, "difference"), values[:4]))
            rows.append([*cell, str(row["n_instances"]), *values])
    if not rows:
        return None
    groups = [Group(*one) for one in lines.items()]
    legend = {"point": "difference", **results.interval_names}
    header = ["domain", "generator", "instances", *columns]
    return Section(
        "views",
        "Source against novel views",
        "A generator is given the source view alone. A positive difference means that its "
        "assets lose more from the views that it did not see. Only instances with a novel view "
        "count, so a cell that has none is not listed.",
        Forest("views", "novel gap minus source gap", columns[:4], groups, legend),
        [Table("views", "MaskIoU gap on source and on novel views", header, rows, 2)],
    )
