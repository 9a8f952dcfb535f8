"""The main table: generators by measures, with each column's best and those that tie with it.

Every column is a ranking of its own, made as the `ranking` table is. So all its generators have
the same instances, and a tie means what it does there.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from objecttwin.base.sheets import write_sheet
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import read_table
from objecttwin.formats.tables.terms import ANCHOR, DEPTH_ORIGIN
from objecttwin.measures.table import HEADLINE, MEASURES
from objecttwin.report.blocks import TIED, Best, Table
from objecttwin.report.latex import latex
from objecttwin.report.markup import markdown
from objecttwin.report.objects import Basis
from objecttwin.report.results import Results, Row
from objecttwin.stats.cells import split_cells
from objecttwin.stats.ranking import ranking_tables
from objecttwin.stats.ranking_wording import by_scope, notes
from objecttwin.stats.wording import number

# Beside the ranking's own measure, those of these that the study took.
_BESIDE = (
    "fscore",
    "chamfer_m",
    "mask_iou",
    "whole_chamfer_m",
    "psnr_db",
    "ssim",
    "dinov2_similarity",
)
_AT_ANCHOR = ("mask_iou", "depth_l1_m")
_SHEET = (
    *("scope", "domain", "generator", "endpoint", "measure", "value", "mark"),
    *("p_holm", "n_instances", "n_scenes", "n_missing", DEPTH_ORIGIN),
)
_UNSHOWN = re.compile("interval|novel score")  # in the ranking's notes, and not in this table
_GAP = f"{HEADLINE.name}_gap"

Place = tuple[str, str, str]  # scope, domain, generator


class _Column(NamedTuple):
    basis: Basis
    cells: dict[Place, Row]  # with the columns of `_SHEET`


def write_main_table(folder: Path, results: Results) -> Table:
    rankings, columns = by_scope(results.rows("ranking")), [*_columns(results)]
    entries = [(title, row) for title, rows in rankings for row in rows]
    gaps = {_place(row): _gap(results, row) for _, row in entries}
    sheet = [
        cell | {DEPTH_ORIGIN: row[DEPTH_ORIGIN]}
        for _, row in entries
        for cell in (*(one.cells[_place(row)] for one in columns), gaps[_place(row)])
    ]
    write_sheet(folder / "main_table.csv", _SHEET, sheet)

    rows = []
    for title, own in rankings:
        for row in own:
            name = row["generator"] + " (baseline)" * (row["generator"] in results.baselines)
            values = (_text(one.cells[_place(row)], one.basis.measure.digits) for one in columns)
            missing = str(row["n_missing"]) if row["rank"] else number(None)
            rows.append([title, name, *values, number(gaps[_place(row)]["value"]), missing])
        sizes = (max(one.cells[_place(row)]["n_instances"] for row in own) for one in columns)
        rows.append([title, "objects compared", *(f"{size:,}" for size in sizes), "", ""])
    header = ["domain", "generator", *(_heading(one.basis) for one in columns), "gap", "left out"]
    spans = ["", "", *(f"at {one.basis.endpoint}" for one in columns), f"at {ANCHOR}", ""]
    told = [
        *_legend(results, columns),
        *(one for one in notes(rankings) if not _UNSHOWN.search(one)),
        *results.depth_notes,
    ]
    table = Table("main_table", "Each generator's mean scores", header, rows, 2, False, spans, told)
    for suffix, write in (("tex", latex), ("md", markdown)):
        (folder / f"main_table.{suffix}").write_text(write(table), "utf-8", "replace")
    return table


def _columns(results: Results) -> Iterator[_Column]:
    ranked_by = Basis.of(results.rows("ranking"))
    wanted = [ranked_by, *(Basis(MEASURES[name], ranked_by.endpoint) for name in _BESIDE)]
    wanted += [Basis(MEASURES[name], ANCHOR) for name in _AT_ANCHOR]
    taken = {row["measure"] for row in results.rows("scores") if row["score"] is not None}
    every = dict.fromkeys((row["domain"], row["generator"]) for row in results.rows("ranking"))
    cells = split_cells(read_table("instances", results.folder), [one for one in every if one[0]])
    # The tests draw no replicates, and the intervals are not shown.
    settings = Statistics(**results.summary["statistics"] | {"replicates": 100})
    for basis in dict.fromkeys(wanted):
        if basis == ranked_by:
            yield _Column(basis, _marked(results.rows("ranking"), results.rows("leads")))
        elif basis.measure.name in taken:
            asked = Ranking(measure=basis.measure.name, endpoint=basis.endpoint)
            tables = ranking_tables(cells, settings, asked)
            if any(row["rank"] for row in tables["ranking"]):
                yield _Column(basis, _marked(tables["ranking"], tables["leads"]))


def _marked(ranking: Sequence[Row], leads: Sequence[Row]) -> dict[Place, Row]:
    """Marks the best of each ranking that has rivals, and those that it is not shown to lead."""
    firsts = {_place(row) for row in ranking if row["position"] == 1}
    from_best = {
        (row["scope"], row["domain"], row["follower"]): row
        for row in leads
        if (row["scope"], row["domain"], row["leader"]) in firsts
    }
    has_assets = {_place(row)[:2] for row in ranking if row["n_missing"] < row["n_inventory"]}
    contested = {place[:2] for place in from_best} & has_assets
    cells = {}
    for row in ranking:
        lead, mark = from_best.get(_place(row), {}), None
        if row["rank"] == 1 and _place(row)[:2] in contested:
            mark = "best"
        elif _place(row)[:2] in contested and lead and not lead["is_shown"]:
            mark = "tied"
        cells[_place(row)] = row | {
            "value": row["score"],
            "mark": mark,
            "p_holm": lead.get("p_holm"),
        }
    return cells


def _gap(results: Results, ranked: Row) -> Row:
    """Gives the paper's conditional gap. Several domains' are pooled, instance by instance."""
    where = {"endpoint": ANCHOR, "measure": HEADLINE.name, "population": "conditional"}
    rows = [
        row
        for row in results.rows("gaps", generator=ranked["generator"], **where)
        if ranked["domain"] in ("", row["domain"]) and row["gap"] is not None and ranked["rank"]
    ]
    counts = {name: sum(row[name] for row in rows) for name in ("n_instances", "n_scenes")}
    total = sum(row["gap"] * row["n_instances"] for row in rows)
    cell = {name: ranked[name] for name in ("scope", "domain", "generator")} | counts
    value = total / counts["n_instances"] if rows else None
    return cell | {"endpoint": ANCHOR, "measure": _GAP, "value": value}


def _place(row: Row) -> Place:
    return row["scope"], row["domain"], row["generator"]


def _text(cell: Row, digits: int) -> str:
    text = number(cell["value"], digits)
    return Best(text) if cell["mark"] == "best" else text + TIED * (cell["mark"] == "tied")


def _heading(basis: Basis) -> str:
    measure = basis.measure
    arrow = "\N{UPWARDS ARROW}" if measure.higher_is_better else "\N{DOWNWARDS ARROW}"
    title = measure.title if len(measure.title) < 8 else measure.short_title
    return f"{measure.with_unit(title)} {arrow}"


def _legend(results: Results, columns: Sequence[_Column]) -> Iterator[str]:
    if any(cell["mark"] for one in columns for cell in one.cells.values()):
        level = f"{100 * (1 - results.summary['statistics']['confidence']):g}%"
        yield (
            f"Bold is best. {TIED} marks a tie, or too few scenes to tell: a sign-flip test "
            "across scenes, corrected for the column's pairs by Holm's rule, does not show the "
            f"best's lead at {level}."
        )
    yield (
        "In a column with an arrow, all generators have the same objects: one that a generator "
        "left out scores 0 or, for a distance or a colour measure, is dropped for all."
    )
    yield (
        f"The gap is the scan's {HEADLINE.title} minus the asset's, on all of that generator's "
        "visible objects; lower is better, and it is not tested."
    )
    if (endpoint := columns[0].basis.endpoint) in results.bounds:
        yield f"{endpoint} is fitted to the scoring views, so its scores are optimistic."
