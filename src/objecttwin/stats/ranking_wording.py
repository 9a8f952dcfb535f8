"""The ranking in words, for the terminal and the report alike. It imports no Arrow."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from objecttwin.formats.tables.terms import FITTED, IN_FRAME, IN_FRAME_OVERALL, OF_DOMAIN, OVERALL
from objecttwin.measures.table import MEASURES
from objecttwin.stats.wording import FITTED_MEANING, AnyRow, grouped

_SENTENCE_END = re.compile(r"(?<=\.) ")


def by_scope(
    rows: Sequence[AnyRow], ranking: Sequence[AnyRow] = ()
) -> list[tuple[str, list[AnyRow]]]:
    """Titles each ranking's rows: a pooled one first, unless it only repeats the one domain.

    Those on the instances in a method's frame go first, since every generator competes in them.
    Give the `ranking` beside another table's rows, which may lack a domain.
    """
    ranking = ranking or rows
    n_domains = len({row["domain"] for row in ranking} - {""})
    kinds = [(IN_FRAME_OVERALL, IN_FRAME, ", objects in frame"), (OVERALL, OF_DOMAIN, "")]
    if not any(row["scope"] == IN_FRAME_OVERALL and row["n_instances"] for row in ranking):
        kinds.reverse()
    groups, titled = grouped(rows, "scope", "domain"), []
    for pooled, scope, suffix in kinds:
        if n_domains > 1 and (pooled, "") in groups:
            titled.append((f"All domains{suffix}", groups[pooled, ""]))
        titled += [(key[1] + suffix, own) for key, own in groups.items() if key[0] == scope]
    return titled


def basis(row: Mapping[str, Any]) -> str:
    """Gives, for instance, "F-score at fitted"."""
    return f"{MEASURES[row['measure']].heading} at {row['endpoint']}"


def explanation(row: Mapping[str, Any]) -> list[str]:
    measure = MEASURES[row["measure"]]
    lost = "is left out for all" if measure.lost is None else f"scores {measure.lost:g}"
    better = "Higher" if measure.higher_is_better else "Lower"
    return [
        f"{better} is better. All have the same objects, and one with no mesh {lost}.",
        *([FITTED_MEANING] if row["endpoint"] == FITTED else []),
    ]


def lead_word(row: Mapping[str, Any], following: Mapping[str, Any] | None) -> str:
    """Says whether a generator's lead over the next is shown."""
    if following is None or row["lead"] is None:
        return ""
    if row["rank"] == following["rank"]:
        return "tied"
    return "shown" if row["is_shown"] else "not shown"


def _novel_notes(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Tells where one ranking's novel scores rest on fewer instances than its scores."""
    for row in rows[:1]:
        if 0 < row["n_novel"] < row["n_instances"]:
            yield (
                f"The novel score rests on only {row['n_novel']:,} of the "
                f"{row['n_instances']:,} objects: those that have a second view."
            )


def notes(rankings: Sequence[tuple[str, Sequence[Mapping[str, Any]]]]) -> list[str]:
    """Gives each sentence of the notes once, after its rankings' titles unless all have it."""
    owners: dict[str, dict[int, str]] = {}
    for n, (title, rows) in enumerate(rankings):
        own = [*filter(None, (row["note"] for row in rows)), *_novel_notes(rows)]
        for note in dict.fromkeys(own):
            for sentence in _SENTENCE_END.split(note):
                owners.setdefault(sentence, {})[n] = title
    return [
        sentence if len(titles) == len(rankings) else f"{', '.join(titles.values())}: {sentence}"
        for sentence, titles in owners.items()
    ]
