"""What could overturn a verdict."""

from collections.abc import Iterator, Mapping

from objecttwin.base.names import counted
from objecttwin.formats.tables.terms import ANCHOR, ANCHORS, AS_GIVEN, FITTED, origins_of_domains
from objecttwin.measures.table import HEADLINE
from objecttwin.stats.depth_notices import depth_notices
from objecttwin.stats.verdict.evidence import Circumstances, Evidence, agreeing, leaders, named
from objecttwin.stats.wording import grouped

# Under what any rightly calibrated scene in docs/check.md reached.
_WEAK_AGREEMENT, _WEAK_SEEN_SHARE = 0.85, 0.5
_NEAR_CEILING = 0.95
_POOR_SCANS = 0.85  # their own mean MaskIoU
_FEW_NOVEL = 0.8  # of the ranked instances


def doubts(evidence: Evidence) -> list[str]:
    """Lists them, the gravest first: bad input, then other orders, then limits of the ranking."""
    parts = () if evidence.is_void else (_other_orders, _of_endpoint, _of_measure, _of_counts)
    found = (text for part in (_of_whole_scenes, *parts) for text in part(evidence))
    unmeasured = depth_notices(origins_of_domains(evidence.rows_of("gaps")))
    return [*unmeasured, *_of_input(evidence.facts), *found]


def _of_whole_scenes(evidence: Evidence) -> Iterator[str]:
    for generator, rows in grouped(evidence.rows_of("whole_scenes"), "generator").items():
        scenes = counted(len(rows), "scene")
        if n_lost := sum(row["status"] in ("unaligned", "invalid") for row in rows):
            yield (
                f"{n_lost} of the {scenes} of {generator} could not be read or aligned to the "
                "capture, so their objects count as left out."
            )
        if n_doubted := sum(bool(row["doubt"]) for row in rows if row["status"] == "aligned"):
            yield f"In {n_doubted} of the {scenes} of {generator}, the alignment may be wrong."


def is_weak(agreement: Mapping[str, float] | None) -> bool:
    """Whether a scene's scans agree poorly with its recorded depth."""
    return agreement is not None and (
        agreement["share"] < _WEAK_AGREEMENT or agreement["seen_share"] < _WEAK_SEEN_SHARE
    )


def _of_input(facts: Circumstances) -> Iterator[str]:
    if facts.up_warnings:
        places = named(warning.partition(": ")[0] for warning in facts.up_warnings)
        yield (
            f"Up may be wrong, or the scene tilted, in {places}, which lowers the figures at "
            "anchor. The warnings say what to set."
        )
    scenes = {
        f"{domain}/{scene}": one
        for domain, own in facts.scenes.items()
        for scene, one in own.items()
    }
    if scaled := [name for name, one in scenes.items() if "scale" in one]:
        yield (
            f"The size of {named(scaled)} comes from the study's `scale`, so the tolerance and all "
            "lengths there are only as right as that."
        )
    if weak := sorted(
        (found["share"], name) for name, one in scenes.items() if is_weak(found := one["agreement"])
    ):
        yield (
            f"The scan agrees poorly with the depth in {named(name for _, name in weak)}, "
            "so scores there may be off. Run `objecttwin check`."
        )
    if lenient := [
        domain
        for domain, own in facts.scenes.items()
        if any(one["occlusion"] != "recorded" for one in own.values())
    ]:
        yield f"In {named(lenient)}, `occlusion: others` spares a mesh that sits too deep."
    if n_excluded := sum(map(len, facts.excluded.values())):
        yield f"The study excludes {counted(n_excluded, 'scene')}."


def _other_orders(evidence: Evidence) -> Iterator[str]:
    """Tells where another reasonable way to look puts another generator first."""
    measure, names = evidence.measure, [row["generator"] for row in evidence.ranked]

    def upset(scores: Mapping[str, float | None], is_gap: bool = False) -> tuple[str, str] | None:
        """Names the best by these scores, and gives its figures, if it is none of the winners."""
        known = {name: score for name, score in scores.items() if score is not None}
        if not known.keys() >= {*evidence.winners}:
            return None
        digits = HEADLINE.digits if is_gap else measure.digits
        sign = 1 if measure.higher_is_better and not is_gap else -1
        # The winners come first, and so keep what is a tie as printed.
        best = max(known, key=lambda name: round(sign * known[name], digits))
        if best in evidence.winners:
            return None
        figures = (evidence.figure(known[name]) for name in (best, evidence.winners[0]))
        return best, "{} against {} for ".format(*figures) + evidence.winners[0]

    if any(row["n_missing"] for row in evidence.ranked):
        key = evidence.endpoint, measure.name, "common"
        common = {name: evidence.mean("scores", "score", name, *key) for name in names}
        if found := upset(common):
            yield (
                "The objects left out decide the order. On those that nobody left out, "
                "{} scores best: {}.".format(*found)
            )
        else:
            yield from _lead_by_default(evidence, common)
            yield from _behind_the_box(evidence, common)
    if others := [
        f"{named(best)} in {domain}"
        for domain, rows in evidence.by_domain.items()
        if (best := leaders(rows)) and not {*best} >= {*evidence.winners}
    ]:
        yield f"The domains disagree: the best is {named(others)}."
    if found := upset({row["generator"]: row["novel_score"] for row in evidence.ranked}):
        yield "On novel views alone, {} scores best: {}.".format(*found)
    if (evidence.endpoint, measure) != (ANCHOR, HEADLINE) and not evidence.is_in_frame:
        key = ANCHOR, HEADLINE.name, "complete"
        if found := upset({name: evidence.mean("gaps", "gap", name, *key) for name in names}, True):
            yield f"The paper's anchor disagrees: {found[0]} has the least gap on all objects."


def _lead_by_default(evidence: Evidence, common: Mapping[str, float | None]) -> Iterator[str]:
    """Tells if most of the lead over the next is gone on the objects that all delivered."""
    if len(evidence.ranked) < 2 or len(evidence.winners) > 1:
        return
    first, second = evidence.ranked[:2]
    ahead, behind = common[first["generator"]], common[second["generator"]]
    if ahead is None or behind is None or second["n_missing"] <= first["n_missing"]:
        return
    if evidence.measure.lead(ahead, behind) < evidence.lead(first, second)["lead"] / 2:
        yield (
            "Most of the lead comes from objects left out. On those that nobody left out, "
            f"{first['generator']} scores {evidence.figure(ahead)} and {second['generator']} "
            f"{evidence.figure(behind)}."
        )


def _behind_the_box(evidence: Evidence, common: Mapping[str, float | None]) -> Iterator[str]:
    """Tells who trails the box only for its missing meshes, by the scores on delivered ones."""
    box = evidence.box
    if not box or (of_box := common[box["generator"]]) is None:
        return
    if robbed := [
        f"{row['generator']} ({evidence.figure(score)})"
        for row in evidence.generators
        if row["n_missing"] and row["rank"] > box["rank"]
        if (score := common[row["generator"]]) is not None
        if evidence.measure.lead(score, of_box) > 0
    ]:
        verb = agreeing(robbed, "scores", "score")
        yield (
            f"On the objects that nobody left out, {named(robbed)} {verb} better than the "
            f"box ({evidence.figure(of_box)})."
        )


def _of_endpoint(evidence: Evidence) -> Iterator[str]:
    first, endpoint = evidence.ranked[0], evidence.endpoint
    if first["is_fallback"]:
        mixed = ", which judges placement as much as shape" if endpoint in ANCHORS else ""
        yield (
            f"The ranking falls back on {evidence.measure.title} at {endpoint}{mixed}, because "
            f"the usual F-score at {FITTED} is lacking."
        )
    if failed := [row for row in evidence.ranked if row["n_failed"]]:
        counts = named(f"{row['n_failed']:,} of {row['generator']}" for row in failed)
        yield f"Some meshes got no pose at {endpoint}, and keep their score at anchor: {counts}."
    if endpoint in evidence.facts.bounds:
        yield f"The scores are optimistic: {endpoint} is fitted to the very images that score it."
    elif endpoint not in (*ANCHORS, AS_GIVEN) and evidence.measure.is_by_view:
        n_all, n_novel = first["n_instances"], first["n_novel"]
        if n_novel < _FEW_NOVEL * n_all:
            rests = f" The score on novel views rests on the other {n_novel:,}." if n_novel else ""
            yield (
                f"The scores may be optimistic: for {n_all - n_novel:,} of the "
                f"{counted(n_all, 'object')}, there is no score from a second image, to which the "
                f"mesh was not fitted.{rests}"
            )


def _of_measure(evidence: Evidence) -> Iterator[str]:
    measure = evidence.measure
    if measure.higher_is_better and measure.valid[1] == 1:
        near = [row["generator"] for row in evidence.ranked if row["score"] >= _NEAR_CEILING]
        if len(near) > 1:
            yield (
                f"{measure.title} is near its ceiling of 1 for {named(near)}, and can hardly tell "
                "them apart. Try `ranking: {measure: chamfer_m}`."
            )
    key = evidence.winners[0], ANCHOR, HEADLINE.name, "complete"
    own = evidence.mean("scores", "scan_score", *key)
    if own is not None and own < _POOR_SCANS:
        yield f"The scans are poor: they themselves reach a {HEADLINE.title} of only {own:.2f}."


def _of_counts(evidence: Evidence) -> Iterator[str]:
    first, title = evidence.ranked[0], evidence.measure.title
    if unranked := [row["generator"] for row in evidence.rows if not row["rank"]]:
        verb = agreeing(unranked, "is", "are")
        yield f"{named(unranked)} {verb} not ranked, for lack of a {title} at {evidence.endpoint}."
    if unused := [
        domain
        for domain, rows in evidence.by_domain.items()
        if rows[0]["n_inventory"] and not leaders(rows)
    ]:
        yield f"The ranking leaves out {named(unused)}, for lack of a {title} there."
    if first["n_instances"] < first["n_inventory"]:
        yield (
            f"The ranking rests on only {first['n_instances']:,} of the {first['n_inventory']:,} "
            f"objects: those with a {title} for every generator."
        )
    if first["n_scenes"] == 1:
        yield "With one scene, all this speaks for that scene alone."
