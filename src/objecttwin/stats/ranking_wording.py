"""The ranking in words, for the terminal and the report alike. It imports no Arrow."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from objecttwin.formats.tables.terms import FITTED, OVERALL
from objecttwin.measures.table import MEASURES
from objecttwin.stats.wording import FITTED_MEANING, AnyRow, grouped

_SENTENCE_END = re.compile(r"(?<=\.) ")


def by_scope(
    rows: Sequence[AnyRow], ranking: Sequence[AnyRow] = ()
) -> list[tuple[str, list[AnyRow]]]:
    """Titles each ranking's rows: the overall one first, unless it only repeats the one domain.

    Give the `ranking` beside another table's rows, which may lack a domain.
    """
    n_domains = len({row["domain"] for row in ranking or rows} - {""})
    groups = grouped(rows, "scope", "domain")
    overall = groups.pop((OVERALL, ""), [])
    titled = [(domain, own) for (_, domain), own in groups.items()]
    return [("All domains", overall), *titled] if overall and n_domains > 1 else titled


def basis(row: Mapping[str, Any]) -> str:
    """Gives, for instance, "F-score at fitted"."""
    return f"{MEASURES[row['measure']].heading} at {row['endpoint']}"


def explanation(row: Mapping[str, Any]) -> list[str]:
    measure = MEASURES[row["measure"]]
    lost = "is left out for all" if measure.lost is None else f"scores {measure.lost:g}"
    better = "Higher" if measure.higher_is_better else "Lower"
    return [
        f"{better} is better. All have the same instances, and a missing asset {lost}.",
        *([FITTED_MEANING] if row["endpoint"] == FITTED else []),
    ]


def lead_word(row: Mapping[str, Any], following: Mapping[str, Any] | None) -> str:
    """Says whether a generator's lead over the next is shown."""
    if following is None or row["lead"] is None:
        return ""
    if row["rank"] == following["rank"]:
        return "tied"
    return "shown" if row["is_shown"] else "not shown"


def notes(rankings: Sequence[tuple[str, Sequence[Mapping[str, Any]]]]) -> list[str]:
    """Gives each sentence of the notes once, after its rankings' titles unless all have it."""
    owners: dict[str, dict[int, str]] = {}
    for n, (title, rows) in enumerate(rankings):
        for note in dict.fromkeys(filter(None, (row["note"] for row in rows))):
            for sentence in _SENTENCE_END.split(note):
                owners.setdefault(sentence, {})[n] = title
    return [
        sentence if len(titles) == len(rankings) else f"{', '.join(titles.values())}: {sentence}"
        for sentence, titles in owners.items()
    ]
