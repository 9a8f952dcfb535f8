"""The verdict: what a study found, in a few plain sentences and one small table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from objecttwin.measures.table import MEASURES
from objecttwin.stats.ranking_wording import by_scope, explanation, notes
from objecttwin.stats.wording import number


@dataclass(frozen=True)
class Verdict:
    """Every string is plain text."""

    sentences: list[str]  # the first says which generator scores best
    doubts: list[str]  # what could overturn them, the gravest first
    header: list[str]  # of the table, whose first column holds names and the rest figures
    rows: list[list[str]]
    terms: dict[str, str]  # what each term above means


def build_verdict(rows_of: Callable[[str], Sequence[Mapping[str, Any]]]) -> Verdict:
    rankings = by_scope(rows_of("ranking"))
    rows = rankings[0][1]
    measure = MEASURES[rows[0]["measure"]]
    return Verdict(
        [f"{rows[0]['generator']} scores best, by {measure.title}."],
        notes(rankings),
        ["generator", measure.heading, "left out"],
        [[row["generator"], number(row["score"]), str(row["n_missing"])] for row in rows],
        {measure.title: " ".join(explanation(rows[0]))},
    )
