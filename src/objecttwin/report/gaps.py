"""The sections on each cell's gap: overall, and by scene, label and kind of view."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import ANCHOR, FITTED, PLACEMENTS
from objecttwin.measures.interface import Measure
from objecttwin.measures.table import HEADLINE
from objecttwin.report.blocks import Forest, Group, Line, Mark, Section, Table, estimate_marks
from objecttwin.report.results import GAP_AXIS, Results, Row
from objecttwin.stats.terms import POPULATIONS, tolerance_text
from objecttwin.stats.wording import CELL, FITTED_MEANING, KEY_SURFACE_MEASURES, estimate, number

_PRIMARY = {"endpoint": ANCHOR, "measure": HEADLINE.name}
_MOST_SCENES = 40
_MOST_LABELS = 12


def overview(results: Results) -> Section:
    lead = (
        f"The paper's figures. The gap is the scan's {HEADLINE.title} minus the mesh's: 0 is no "
        "loss, and more is worse. The paper places a mesh at anchor, with its centre on the "
        "scan's. A scan has no back, so even a perfect mesh is off centre there; bounds_anchor, "
        "which centres the mesh's box, is beside it."
    )
    if results.rows("gaps", endpoint=FITTED):
        lead += f" {FITTED_MEANING}"
    forest, table = _gaps(results, HEADLINE, "gaps")
    return Section("gaps", "What is lost against the scan", lead, forest, [table, _scores(results)])


def of_surfaces(results: Results) -> Section | None:
    """Shows every measure that comes in a group: one of them drawn, and all in one table."""
    measures = [one for one in results.measures if one.group]
    if not measures:
        return None
    drawn = next((one for one in KEY_SURFACE_MEASURES if one in measures), measures[0])
    rows = []
    for cell, found in results.by_cell("gaps", population="conditional").items():
        gaps = {(row["measure"], row["endpoint"]): row for row in found}
        rows += [
            [*cell, measure.heading, endpoint, str(row["n_instances"]), *estimate(row, "gap")]
            for measure in measures
            for endpoint in PLACEMENTS
            if (row := gaps.get((measure.name, endpoint)))
        ]
    header = [*CELL, "measure", "placement", "objects", "gap", *results.interval_names.values()]
    return Section(
        "surface",
        "What is lost in shape",
        "These measures compare the surfaces themselves, and not their outlines. A gap of 0 is no "
        f"loss against the scan, and more is worse. The figure shows {drawn.title}; the table has "
        f"the others. The tolerance is {tolerance_text(results.scenes)}.",
        _gaps(results, drawn, "surface", (ANCHOR, FITTED))[0],
        [Table("surface", "Each surface measure's gap, on delivered objects", header, rows, 4)],
    )


def of_measure(measure: Measure, results: Results) -> Section | None:
    """Shows the gaps of a measure that no other section is about."""
    if measure not in results.measures:
        return None
    name = f"gaps_{measure.name}"
    lead = f"{measure.description} A gap of 0 is no loss against the scan, and more is worse."
    forest, table = _gaps(results, measure, name)
    return Section(name, f"What is lost in {measure.title}", lead, forest, [table])


def _gaps(
    results: Results, measure: Measure, name: str, endpoints: Sequence[str] = PLACEMENTS
) -> tuple[Forest, Table]:
    groups, rows, intervals = [], [], results.interval_names
    columns = ["delivered", *intervals.values()]
    legend = {"point": "delivered: the objects whose mesh is in view", **intervals}
    if measure.lost is not None:
        columns.append("all objects")
        legend["other"] = f"all objects, with one left out scoring {measure.lost:g}"
    inventory = results.by_cell("availability", endpoint=ANCHOR)
    for cell, found in results.by_cell("gaps", measure=measure.name).items():
        gaps = {(row["endpoint"], row["population"]): row for row in found}
        lines, total = [], inventory[cell][0]["n_instances"]
        for endpoint in endpoints:
            if row := gaps.get((endpoint, "conditional")):
                complete = gaps.get((endpoint, "complete"), {}).get("gap")
                values = [*estimate(row, "gap"), number(complete, measure.digits)][: len(columns)]
                marks = estimate_marks(row, "gap", complete)
                lines.append(Line(endpoint, marks, values, endpoint not in (ANCHOR, FITTED)))
                counts = f"{row['n_instances']}/{total}", str(row["n_scenes"])
                rows.append([*cell, endpoint, *counts, *values])
        sentence = ""
        if measure == HEADLINE:
            sentence = _sentence(gaps[ANCHOR, "conditional"], gaps[ANCHOR, "complete"])
        groups.append(Group(results.title(cell), lines, sentence=sentence))
    title = measure.with_unit(f"{measure.title} gap")
    header = [*CELL, "placement", "objects", "scenes", *columns]
    return Forest(title, columns, groups, legend), Table(name, title, header, rows, 3)


def _sentence(row: Row, complete: Row) -> str:
    total = counted(complete["n_instances"], "object")
    if row["gap"] is None:
        return f"delivered none of its {total}."
    verb = "gains" if round(row["gap"], 3) < 0 else "loses"
    start = f"{verb} {number(abs(row['gap']))} of {HEADLINE.title} on"
    scenes = counted(row["n_scenes"], "scene")
    if row["n_instances"] == complete["n_instances"]:
        return f"{start} its {total}, in {scenes}."
    return (
        f"{start} the {row['n_instances']:,} it delivered of its {total}, in {scenes}; "
        f"over all of them the gap is {number(complete['gap'])}."
    )


def _scores(results: Results) -> Table:
    rows = [
        [*cell, measure.heading, POPULATIONS[row["population"]], str(row["n_instances"]), *scores]
        for cell, found in results.by_cell("scores", endpoint=ANCHOR).items()
        for measure in results.measures
        for row in found
        if row["measure"] == measure.name and row["population"] != "complete"
        for scores in [[number(row[one], measure.digits) for one in ("scan_score", "score")]]
    ]
    caption = "Scores at anchor, on the objects that each delivered and on those that all did"
    header = [*CELL, "measure", "on those", "objects", "scan", "mesh"]
    return Table("scores", caption, header, rows, 4)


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
    caption = f"{GAP_AXIS} in each scene, and with that scene left out"
    caption += f" (each generator's worst {_MOST_SCENES})" if is_cut else ""
    return Section(
        "scenes",
        "Scene by scene",
        "The gap at anchor within each scene, and with each scene left out in turn. "
        "A narrow second row means that no one scene carries the result.",
        Forest(GAP_AXIS, ["least", "most"], groups, legend),
        [Table("scenes", caption, [*CELL, "scene", "objects", "gap", "gap without it"], rows, 3)],
    )


def _ticks(gaps: list[float]) -> list[Mark]:
    """Marks the gaps, but for those that would be drawn over each other."""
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
    header = [*CELL, "label", "gap", "objects"]
    return Section(
        "labels",
        "By kind of object",
        "The mean gap at anchor for each label, over the objects that were delivered. These have "
        "no error bars: mind the counts.",
        Forest(GAP_AXIS, ["gap", "count"], groups, {}),
        [Table("labels", f"{GAP_AXIS} by label", header, rows, 3)],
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
    header = [*CELL, "objects", *columns]
    return Section(
        "views",
        "The side that it saw, and the others",
        "A generator is given the source view alone. A positive difference means that its "
        "meshes lose more, at anchor, in the novel views, which it did not see. Only objects with "
        "a second view count, so a generator that has none is not listed.",
        Forest("novel gap minus source gap", columns[:4], groups, legend),
        [Table("views", f"{GAP_AXIS} on source and on novel views", header, rows, 2)],
    )
