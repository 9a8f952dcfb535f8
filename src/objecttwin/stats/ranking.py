"""The generators in order, each pair's lead, and the order within each label."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, groupby

import numpy as np

from objecttwin.base.names import counted
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.names import RANKING_TABLES
from objecttwin.formats.tables.terms import IN_FRAME, IN_FRAME_OVERALL, OF_DOMAIN, OVERALL
from objecttwin.geometry.arrays import Mask
from objecttwin.stats.cells import Cell
from objecttwin.stats.contests import Contest, domain_contest, overall_contest
from objecttwin.stats.intervals import Row, Sample, with_intervals
from objecttwin.stats.ranked_by import RankedBy, choose
from objecttwin.stats.significance import is_significant, p_values, scenes_needed

_NO_VALUES = Sample(np.empty(0), (), (), "no values")


def ranking_tables(
    cells: Sequence[Cell], settings: Statistics, asked: Ranking
) -> dict[str, list[Row]]:
    """Computes `RANKING_TABLES` from cells that are sorted by domain and generator."""
    by = choose(cells, asked)
    contests = _contests(cells, by, OF_DOMAIN, OVERALL)
    if any(cell.in_frame is not None for cell in cells):
        contests |= _contests(cells, by, IN_FRAME, IN_FRAME_OVERALL)
    tables: dict[str, list[Row]] = {name: [] for name in RANKING_TABLES}
    labelled: list[tuple[Row, Sample]] = []
    for (scope, domain), contest in contests.items():
        head = {"scope": scope, "domain": domain, "endpoint": by.endpoint}
        head["measure"] = by.measure.name
        standings = list(_standings(contest, contest.common, by, settings.tie))
        order = [row["generator"] for row, sample in standings if sample.scenes]
        leads = _leads(contest, order, by, settings)
        tables["ranking"] += (
            head | row for row in _ranking(contest, standings, leads, by, settings)
        )
        tables["leads"] += (head | row for row in leads)
        labelled += ((head | row, one) for row, one in _by_label(contest, by, settings.tie))
    tables["label_ranking"] = with_intervals(labelled, "score", settings)
    return tables


def _contests(
    cells: Sequence[Cell], by: RankedBy, scope: str, pooled_scope: str
) -> dict[tuple[str, str], Contest]:
    """Gives each domain's contest, and the pooled one, by scope and domain."""
    domains = {
        domain: domain_contest(list(own), by, scope == IN_FRAME)
        for domain, own in groupby(cells, key=lambda cell: cell.domain)
    }
    pooled = {(pooled_scope, ""): overall_contest(domains, by)} if domains else {}
    return {(scope, domain): contest for domain, contest in domains.items()} | pooled


def _standings(
    contest: Contest, members: Mask, by: RankedBy, tie: float, among: Mask | None = None
) -> Iterator[tuple[Row, Sample]]:
    """Orders the generators on `members`, and counts their lost assets `among` these, or all."""
    among = np.ones(len(members), bool) if among is None else among
    samples = {
        name: contest.sample(contest.entries[name].values, members) for name in contest.ranked
    }
    merits = {
        name: by.measure.lead(mean, 0)
        for name, sample in samples.items()
        if (mean := sample.mean()) is not None
    }
    ranks = {
        name: 1 + sum(other - merit > tie for other in merits.values())
        for name, merit in merits.items()
    }
    order = sorted(contest.entries, key=lambda name: (ranks.get(name, np.inf), name))
    for position, name in enumerate(order, start=1):
        entry = contest.entries[name]
        row = {
            "position": position,
            "generator": name,
            "rank": ranks.get(name),
            "n_inventory": int(among.sum()),
            "n_missing": entry.count(among, "missing", "invalid", "out_of_view"),
        }
        yield row, samples.get(name, _NO_VALUES)


def _leads(contest: Contest, order: Sequence[str], by: RankedBy, settings: Statistics) -> list[Row]:
    values = {name: contest.entries[name].values for name in order}
    pairs = [
        (
            {"leader": a, "follower": b},
            contest.sample(by.measure.lead(values[a], values[b]), contest.common),
        )
        for a, b in combinations(order, 2)
    ]
    tests = p_values([sample for _, sample in pairs], settings)
    return [
        row
        | test
        | {
            "is_shown": row["lead"] > settings.tie
            and is_significant(test["p_holm"], settings.confidence)
        }
        for row, test in zip(with_intervals(pairs, "lead", settings), tests, strict=True)
    ]


def _ranking(
    contest: Contest,
    standings: Sequence[tuple[Row, Sample]],
    leads: Sequence[Row],
    by: RankedBy,
    settings: Statistics,
) -> Iterator[Row]:
    needed = scenes_needed(len(leads), settings.confidence) if leads else None
    everything = np.ones(len(contest.labels), bool)
    for row in with_intervals(standings, "score", settings):
        name, entry = row["generator"], contest.entries[row["generator"]]
        own = [lead for lead in leads if lead["leader"] == name]
        over_next: Mapping[str, object] = own[0] if own else {}
        novel = _NO_VALUES
        if row["rank"]:
            novel = contest.sample(entry.novel, contest.common_novel)
        row["n_failed"] = entry.count(everything, "failed")
        yield row | {
            "novel_score": novel.mean(),
            "n_novel": len(novel.values),
            **{column: over_next.get(column) for column in ("lead", "p_holm", "is_shown")},
            "n_beaten": sum(lead["is_shown"] for lead in own),
            "scenes_needed": needed,
            "is_fallback": by.fallback is not None,
            "note": " ".join(filter(None, _notes(contest, row, needed, by))) or None,
        }


def _notes(contest: Contest, row: Row, needed: int | None, by: RankedBy) -> Iterator[str | None]:
    yield by.fallback
    yield from contest.remarks
    if not row["n_inventory"]:
        yield "There are no instances."
    elif row["generator"] in contest.one_frame:
        yield f"{row['generator']} saw one frame, and is ranked only on the instances in it."
    elif row["generator"] not in contest.ranked:
        yield f"{row['generator']} is not ranked: it has no {by.measure.title} at {by.endpoint}."
    elif not row["n_instances"]:
        yield row["note"]
    else:
        if row["n_instances"] < row["n_inventory"]:
            yield (
                f"Ranked on the {row['n_instances']:,} of {row['n_inventory']:,} instances for "
                f"which every ranked generator has {by.measure.name}."
            )
        if row["n_failed"]:
            yield (
                f"{row['generator']} has no {by.endpoint} pose for "
                f"{counted(row['n_failed'], 'asset')}, scored at anchor instead."
            )
        if needed is None:
            yield "With one generator, there is no lead to show."
        elif row["n_scenes"] < needed:
            yield (
                f"No lead can be shown with {counted(row['n_scenes'], 'scene')}: "
                f"{len(contest.ranked)} generators need at least {needed}."
            )
        yield row["note"]


def _by_label(contest: Contest, by: RankedBy, tie: float) -> Iterator[tuple[Row, Sample]]:
    if not contest.labels.any():
        return
    labels, label_index = np.unique(contest.labels, return_inverse=True)
    for n, label in enumerate(labels):
        among = label_index == n
        for row, sample in _standings(contest, contest.common & among, by, tie, among):
            if row["generator"] in contest.ranked:
                yield row | {"label": label}, sample
