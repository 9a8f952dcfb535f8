"""The verdict's one table: the ranking, and the paper's figures beside it."""

from collections.abc import Callable

from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.table import HEADLINE
from objecttwin.stats.verdict.evidence import Evidence, Row
from objecttwin.stats.verdict.losses import split_of
from objecttwin.stats.wording import number

ANCHOR_GAP, GAP_ON_ALL, SPLIT = "anchor gap", "gap on all", "placement / shape"


def range_name(evidence: Evidence) -> str:
    return f"{evidence.facts.confidence * 100:g}% range"


def table(evidence: Evidence) -> tuple[list[str], list[list[str]]]:
    """Gives the header and the rows, without the columns that would say nothing."""
    if evidence.is_void:
        return [], []
    digits = evidence.measure.digits

    def name(row: Row) -> str:
        is_baseline = row["generator"] in evidence.facts.baselines
        return f"{row['rank'] or '-'}. {row['generator']}" + " (baseline)" * is_baseline

    def spread(row: Row) -> str:
        ends = (number(row[end], digits) for end in ("ci_low", "ci_high"))
        return number(None) if row["ci_low"] is None else "-".join(ends)

    def left_out(row: Row) -> str:
        """An unranked generator may have no rows at the endpoint, and so no count."""
        return f"{row['n_missing']:,}" if row["rank"] or row["n_missing"] else number(None)

    def shares(row: Row) -> str:
        split = split_of(evidence, row["generator"])
        percent = split and split.placement_percent
        return number(None) if percent is None else f"{percent}% / {100 - percent}%"

    def gap(population: str) -> Callable[[Row], str]:
        key = ANCHOR, HEADLINE.name, population
        return lambda row: number(evidence.mean("gaps", "gap", row["generator"], *key))

    columns: dict[str, Callable[[Row], str]] = {
        "generator": name,
        evidence.measure.heading: lambda row: number(row["score"], digits),
        range_name(evidence): spread,
        "left out": left_out,
        SPLIT: shares,
        ANCHOR_GAP: gap("conditional"),
    }
    # Out of its frame a method has no meshes, and is not to lose for that.
    if any(row["n_missing"] for row in evidence.rows) and not evidence.is_in_frame:
        columns[GAP_ON_ALL] = gap("complete")
    cells = {title: [*map(cell, evidence.rows)] for title, cell in columns.items()}
    cells = {title: texts for title, texts in cells.items() if {*texts} != {number(None)}}
    return [*cells], [[*line] for line in zip(*cells.values(), strict=True)]
