"""What a reader must know before quoting a gap."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from objecttwin.base.names import counted, some_of
from objecttwin.formats.tables.terms import ANCHOR
from objecttwin.measures.table import HEADLINE
from objecttwin.report.results import Results, Row
from objecttwin.stats.verdict.doubts import is_weak

_FEW_SCENES = 10
_NAMED = 4


class Caution(NamedTuple):
    title: str
    text: str


def cautions(results: Results) -> list[Caution]:
    return [*_of_up(results), *_of_scenes(results), *_of_counts(results), *_of_assets(results)]


def _of_up(results: Results) -> Iterator[Caution]:
    for warning in results.up_warnings[:_NAMED]:
        yield Caution("Not upright", warning.replace("`", ""))
    if (rest := len(results.up_warnings) - _NAMED) > 0:
        yield Caution("Not upright", f"{rest:,} more such are among the run's warnings, below.")


def _of_scenes(results: Results) -> Iterator[Caution]:
    weak = sorted(
        (found["share"], found["seen_share"], f"{domain}/{scene}")
        for domain, scenes in results.scenes.items()
        for scene, facts in scenes.items()
        if is_weak(found := facts["agreement"])
    )
    if weak:
        names = (f"{name} (agreement {share:.2f}, seen {seen:.2f})" for share, seen, name in weak)
        yield Caution(
            "Weak calibration",
            f"The scan agrees poorly with the depth in {some_of(names, _NAMED)}. "
            "Run objecttwin check, and look at its overlays.",
        )
    if lenient := [
        domain
        for domain, scenes in results.scenes.items()
        if any(facts["occlusion"] != "recorded" for facts in scenes.values())
    ]:
        yield Caution(
            "Another occlusion rule",
            f"{some_of(lenient, _NAMED)}: `occlusion: others` is a lenient setting, under which "
            "a mesh that sits too deep is not hidden.",
        )
    if excluded := [
        f"{domain}/{scene} ({reason})"
        for domain, scenes in results.summary["excluded"].items()
        for scene, reason in scenes.items()
    ]:
        yield Caution("Excluded scenes", f"{some_of(excluded, _NAMED)}.")


def _of_counts(results: Results) -> Iterator[Caution]:
    rows = results.rows("gaps", endpoint=ANCHOR, measure=HEADLINE.name, population="conditional")

    def named(least: int, most: int) -> str:
        """Names the cells with so many scenes; a domain's name stands for all of its own."""
        found = [row for row in rows if least <= row["n_scenes"] <= most]
        mixed = {row["domain"] for row in rows if row not in found}
        names = (
            f"{row['domain']}/{row['generator']}" if row["domain"] in mixed else row["domain"]
            for row in found
        )
        return some_of(dict.fromkeys(names), _NAMED)

    if alone := named(1, 1):
        yield Caution("One scene", f"In {alone}, the figures speak for that scene alone.")
    if few := named(2, _FEW_SCENES - 1):
        yield Caution(
            "Few scenes",
            f"With under {_FEW_SCENES} scenes ({few}), the usual error bars (the bootstrap) tend "
            "to be too narrow. Go by the wider ones, named jackknife t, in the details.",
        )


def _of_assets(results: Results) -> Iterator[Caution]:
    rows = [row for row in results.anchored if row["generator"] not in results.baselines]
    given = [row for row in rows if row["status"] != "missing"]
    placed = [row for row in given if row["status"] != "invalid"]

    def share(title: str, among: list[Row], test: Callable[[Row], Any], text: str) -> list[Caution]:
        totals = Counter(row["generator"] for row in among)
        found = Counter(row["generator"] for row in among if test(row))
        counts = [f"{found[name]:,} of {totals[name]:,} for {name}" for name in sorted(found)]
        return [Caution(title, f"{some_of(counts, _NAMED)}. {text}")] if counts else []

    yield from share(
        "Missing meshes",
        rows,
        lambda row: row["status"] == "missing",
        "The ranking counts them; figures on delivered objects do not.",
    )
    yield from share(
        "Invalid meshes",
        given,
        lambda row: row["status"] == "invalid",
        "These files cannot be used, and count as left out.",
    )
    yield from share(
        "Debris",
        placed,
        lambda row: row["debris"] and not row["debris"].startswith("removed"),
        "Loose specks or a floor slab enlarge these meshes; see `remove_debris`.",
    )
    yield from share(
        "Unsure heading",
        placed,
        lambda row: row["yaw_ambiguous"],
        "Their footprint does not tell front from side, so at anchor some may face another way.",
    )
    if not results.baselines:
        yield Caution(
            "No baseline",
            "To see what a plain box loses, add “box: {baseline: box}” to the generators.",
        )


def study_size(results: Results) -> str:
    """Tells the study's size in a line."""
    inventory = results.rows("inventory")
    kept = sum(row["included"] for row in inventory)
    generators = {row["generator"] for row in results.rows("gaps")}
    return (
        f"{counted(kept, 'object')} in {counted(sum(map(len, results.scenes.values())), 'scene')}"
        f", {counted(len(results.scenes), 'domain')}, {counted(len(generators), 'generator')}"
    )
