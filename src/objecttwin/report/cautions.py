"""What a reader must know before quoting a gap."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from objecttwin.names import some_of
from objecttwin.report.blocks import counted
from objecttwin.report.results import Results
from objecttwin.stats.terms import ANCHOR

_FEW_SCENES = 10
# Under what any rightly calibrated scene in docs/check.md reached.
_WEAK_AGREEMENT, _WEAK_SEEN_SHARE = 0.85, 0.5
_NAMED = 4


class Caution(NamedTuple):
    title: str
    text: str


def cautions(results: Results) -> list[Caution]:
    return [*_of_scenes(results), *_of_counts(results), *_of_assets(results)]


def _of_scenes(results: Results) -> Iterator[Caution]:
    weak = sorted(
        (found["share"], found["seen_share"], f"{domain}/{scene}")
        for domain, scenes in results.scenes.items()
        for scene, facts in scenes.items()
        if (found := facts["agreement"])
        and (found["share"] < _WEAK_AGREEMENT or found["seen_share"] < _WEAK_SEEN_SHARE)
    )
    if weak:
        names = (f"{name} (agreement {share:.2f}, seen {seen:.2f})" for share, seen, name in weak)
        yield Caution(
            "Weak calibration",
            f"The scan agrees poorly with the recorded depth in {some_of(names, _NAMED)}. "
            "Run objecttwin check, and look at its overlays.",
        )
    if lenient := [
        domain
        for domain, scenes in results.scenes.items()
        if any(facts["occlusion"] != "recorded" for facts in scenes.values())
    ]:
        yield Caution(
            "Another occlusion rule",
            f"{some_of(lenient, _NAMED)}: occlusion is others, a sensitivity setting under which "
            "an asset that sits too deep is not hidden.",
        )
    if excluded := [
        f"{domain}/{scene} ({reason})"
        for domain, scenes in results.summary["excluded"].items()
        for scene, reason in scenes.items()
    ]:
        yield Caution("Excluded scenes", f"{some_of(excluded, _NAMED)}.")


def _of_counts(results: Results) -> Iterator[Caution]:
    rows = results.rows("gaps", endpoint=ANCHOR, measure="mask_iou", population="conditional")
    scenes = {f"{row['domain']}/{row['generator']}": row["n_scenes"] for row in rows}

    def named(cells: list[str]) -> str:
        return "Every cell" if len(cells) == len(scenes) > 1 else some_of(cells, _NAMED)

    if alone := [cell for cell, count in scenes.items() if count == 1]:
        yield Caution(
            "One scene",
            f"{named(alone)}: the interval speaks for that scene alone, and there is no jackknife.",
        )
    if few := [cell for cell, count in scenes.items() if 1 < count < _FEW_SCENES]:
        yield Caution(
            "Few scenes",
            f"{named(few)}: with under {_FEW_SCENES} scenes the bootstrap interval is too narrow. "
            "Prefer the jackknife t.",
        )


def _of_assets(results: Results) -> Iterator[Caution]:
    totals = Counter(row["generator"] for row in results.anchored)
    found: dict[str, Counter[str]] = {one: Counter() for one in ("invalid", "debris", "yaw")}
    for row in results.anchored:
        found["invalid"][row["generator"]] += row["status"] == "invalid"
        found["debris"][row["generator"]] += not (row["debris"] or "removed").startswith("removed")
        found["yaw"][row["generator"]] += bool(row["yaw_ambiguous"])
    for kind, title, meaning in (
        ("invalid", "Invalid assets", "They score 0 in the complete gap."),
        ("debris", "Debris", "Floaters or a floor slab stretch these assets; see remove_debris."),
        ("yaw", "Ambiguous yaw", "The footprint left the turn open, so some may face another way."),
    ):
        counts = [
            f"{count:,} of {totals[name]:,} for {name}"
            for name, count in sorted(found[kind].items())
            if count and name not in results.baselines
        ]
        if counts:
            yield Caution(title, f"{some_of(counts, _NAMED)}. {meaning}")
    if not results.baselines:
        yield Caution(
            "No baseline",
            "For scale, add the generator box: {baseline: box} and see what a plain box loses.",
        )


def extent(results: Results) -> str:
    """The study's size, in a line."""
    inventory = results.rows("inventory")
    kept = sum(row["included"] for row in inventory)
    generators = {row["generator"] for row in results.rows("gaps")}
    return (
        f"{counted(kept, 'instance')} in {counted(sum(map(len, results.scenes.values())), 'scene')}"
        f", {counted(len(results.scenes), 'domain')}, {counted(len(generators), 'generator')}"
    )
