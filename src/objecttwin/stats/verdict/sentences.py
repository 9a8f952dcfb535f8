"""The verdict's sentences. Each claim about an order is a row of `ranking` or `leads`."""

from collections.abc import Iterator

from objecttwin.base.names import counted, listed
from objecttwin.formats.tables.terms import ANCHOR, AS_GIVEN, FITTED, JUDGED_ON_NOVEL, OVERALL
from objecttwin.stats.verdict.evidence import MOST_NAMED, Evidence, Row, agreeing, leaders, named
from objecttwin.stats.verdict.losses import split_of
from objecttwin.stats.wording import number

RESHAPED = "reshaped"
_PLACED = {
    FITTED: "once each mesh is fitted to its object",
    ANCHOR: "with each mesh at the paper's anchor",
    AS_GIVEN: "with each mesh where its generator put it",
}
_BOX_CLAIMS = {  # by who is ahead, and whether that is shown
    ("generator", True): ("beats {box}", "beat {box}"),
    ("generator", False): (
        "scores better than {box}, but that is unproven",
        "score better than {box}, but that is unproven",
    ),
    ("neither", False): ("ties with {box}", "tie with {box}"),
    ("box", False): (
        "scores worse than {box}, but that is unproven",
        "score worse than {box}, but that is unproven",
    ),
    ("box", True): ("loses to {box}", "lose to {box}"),
}


def sentences(evidence: Evidence) -> list[str]:
    if evidence.is_void:
        return [_why_none(evidence)]
    parts = _best, _lead, _beyond_the_frame, _box, _left_out, _loss, _reshaped
    return [text for part in parts if (text := " ".join(part(evidence)))]


def _why_none(evidence: Evidence) -> str:
    rows = evidence.rows
    if not any(row["n_inventory"] for row in rows):
        why = "there is no object to score"
    elif all(row["n_missing"] == row["n_inventory"] for row in rows):
        objects = counted(rows[0]["n_inventory"], "object")
        why = f"none gave a usable mesh for the {objects}. Check the paths to the meshes"
    else:
        why = f"no object has a {evidence.measure.title} at {evidence.endpoint} for all of them"
    return f"No generator scores best: {why}."


def _name(evidence: Evidence, generator: str) -> str:
    kind = evidence.facts.baselines.get(generator)
    if kind is None:
        return generator
    what = "the plain box" if kind == "box" else f"the plain {kind}"
    return what if generator == kind else f"{what} ({generator})"


def _best(evidence: Evidence) -> Iterator[str]:
    first, winners, measure = evidence.ranked[0], evidence.winners, evidence.measure
    who = named(_name(evidence, one) for one in winners)
    if winners[0] in evidence.facts.baselines:  # a generator's name keeps its case
        who = who[0].upper() + who[1:]
    objects, scenes = counted(first["n_instances"], "object"), counted(first["n_scenes"], "scene")
    placed = _PLACED.get(evidence.endpoint, f"at {evidence.endpoint}")
    lower = "" if measure.higher_is_better else " (lower is better)"
    yield (
        f"{who} {agreeing(winners, 'scores best', 'tie for best')}: {measure.title} "
        f"{evidence.figure(first['score'])}{lower} on {objects} in {scenes}, {placed}."
    )
    if rest := evidence.ranked[len(winners) :]:
        lead = evidence.figure(evidence.lead(first, rest[0])["lead"])
        yield f"That is {lead} ahead of {_name(evidence, rest[0]['generator'])}."
    if evidence.endpoint in JUDGED_ON_NOVEL and first["novel_score"] is not None:
        novel = evidence.figure(first["novel_score"])
        yield f"The figure to quote is {novel}, on novel views, to which no mesh was bent."
    if all(row["generator"] in evidence.facts.baselines for row in evidence.rows):
        yield "Only baselines are scored here, and no real generator."
    elif len(evidence.generators) > 1 and evidence.generators[0]["rank"] > 1:
        best = [row for row in evidence.generators if row["rank"] == evidence.generators[0]["rank"]]
        yield (
            f"Baselines aside, {named(row['generator'] for row in best)} "
            f"{agreeing(best, 'scores', 'score')} best, with {evidence.figure(best[0]['score'])}."
        )


def _lead(evidence: Evidence) -> Iterator[str]:
    first, *rivals = evidence.ranked
    if not rivals:
        yield "It is the only one ranked, so there is no lead to test."
        return
    if len(evidence.winners) > 1:
        yield f"With a tie, {'neither' if len(evidence.winners) == 2 else 'none'} has a lead."
        return
    leads = [evidence.lead(first, rival) for rival in rivals]
    shown, unshown = (
        named(_name(evidence, one["follower"]) for one in leads if one["is_shown"] == is_shown)
        for is_shown in (True, False)
    )
    scenes, p_value = counted(first["n_scenes"], "scene"), max(one["p_holm"] for one in leads)
    chance = f"p-value {p_value:.2g}"
    if not unshown:
        others = " over each of the others" if len(rivals) > 1 else ""
        yield f"Its lead{others} is real: across {scenes}, it is more than chance ({chance})."
    elif first["n_scenes"] < first["scenes_needed"]:
        yield (
            f"Its lead is unproven: a test needs at least {first['scenes_needed']} scenes, and "
            f"there {'is' if first['n_scenes'] == 1 else 'are'} only {first['n_scenes']}."
        )
    else:
        over = f" over {unshown}" if shown else ""
        yield f"Its lead{over} is unproven: across {scenes}, it could be chance ({chance})."
        if shown:
            yield f"Its lead over {shown} is real."


def _beyond_the_frame(evidence: Evidence) -> Iterator[str]:
    if not evidence.is_in_frame:
        return
    whole = evidence.by_scope[OVERALL]
    ranked = [row for row in whole if row["rank"]]
    absent = {row["generator"] for row in whole if not row["rank"]}
    framed = named(row["generator"] for row in evidence.ranked if row["generator"] in absent)
    yield (
        f"{framed or 'A method'} saw one image a scene, so all are compared on the "
        f"{evidence.rows[0]['n_inventory']:,} of {whole[0]['n_inventory']:,} objects in view there."
    )
    if len(ranked) > 1:
        best = [_name(evidence, one) for one in leaders(whole)]
        verb = agreeing(best, "scores best", "tie for best")
        proof = "a real" if ranked[0]["n_beaten"] == len(ranked) - 1 else "an unproven"
        lead = f", by {proof} lead" if len(best) == 1 else ""
        yield f"Among the others, on all objects, {named(best)} {verb}{lead}."


def _box(evidence: Evidence) -> Iterator[str]:
    if "box" not in evidence.facts.baselines.values():
        yield "There is no plain box to beat: add `box: {baseline: box}` to the study's generators."
        return
    if not ((box := evidence.box) and evidence.generators):
        return
    claims: dict[tuple[str, bool], list[str]] = {claim: [] for claim in _BOX_CLAIMS}
    for row in evidence.generators:
        claims[_against(evidence, row, box)].append(row["generator"])
    names = [f"the plain box ({evidence.figure(box['score'])})", *["the box"] * len(claims)]
    if box["rank"] <= evidence.generators[0]["rank"]:
        yield "No generator beats a plain box around each object."
        if not claims["box", True]:
            return
        claims, names = {("box", True): claims["box", True]}, ["it by more than chance"]
    told = (
        f"{named(some)} {agreeing(some, *_BOX_CLAIMS[claim])}"
        for claim, some in claims.items()
        if some
    )
    yield (
        "; ".join(one.replace("{box}", name) for one, name in zip(told, names, strict=False)) + "."
    )


def _against(evidence: Evidence, row: Row, box: Row) -> tuple[str, bool]:
    if row["rank"] == box["rank"]:
        return "neither", False
    if row["rank"] < box["rank"]:
        return "generator", evidence.lead(row, box)["is_shown"]
    return "box", evidence.lead(box, row)["is_shown"]


def _left_out(evidence: Evidence) -> Iterator[str]:
    rows = sorted((row for row in evidence.rows if row["n_missing"]), key=lambda r: -r["n_missing"])
    objects = counted(evidence.rows[0]["n_inventory"], "object")
    if not rows:
        yield "No object was left out."
        return
    counts = [f"{row['generator']} left out {row['n_missing']:,}" for row in rows[:MOST_NAMED]]
    if n_more := len(rows[MOST_NAMED:]):
        counts.append(f"{n_more} more left out some")
    elif others := [row["generator"] for row in evidence.ranked if not row["n_missing"]]:
        counts.append(f"{agreeing(others, others[0], 'the others')} none")
    yield f"Of the {objects}, {listed(counts)}."
    lost = evidence.measure.lost
    yield "Those count for nobody." if lost is None else f"An object left out scores {lost:g}."


def _loss(evidence: Evidence) -> Iterator[str]:
    delivered = (
        row
        for row in evidence.generators + evidence.ranked
        if row["n_missing"] < row["n_inventory"]
    )
    row = next(delivered)
    name = _name(evidence, row["generator"])
    if not (split := split_of(evidence, row["generator"])):
        yield "Placement and shape cannot be told apart here, since nothing was scored at fitted."
        return
    start = "At the paper's anchor" if split.start == ANCHOR else "Where it put its meshes itself"
    against = "against the scan" + ", on the objects that it gave" * bool(row["n_missing"])
    if split.placement_percent is None:
        yield f"{start}, {name} loses next to nothing {against}."
        return
    loss = f"{number(split.loss, split.measure.digits)} {split.measure.unit}".strip()
    fit = "fitting" if split.end == FITTED else split.end
    yield (
        f"{start}, {name} loses {loss} of {split.measure.title} {against}: "
        f"{split.placement_percent}% of that is placement, which {fit} wins back, and "
        f"{100 - split.placement_percent}% is shape."
    )
    if split.start == ANCHOR and split.placement_percent > 50:
        yield "Even a perfect mesh sits a little off at the anchor."


def _reshaped(evidence: Evidence) -> Iterator[str]:
    """Tells what reshaping gains. It fits the source view closely, so the novel views judge it."""
    measure = evidence.measure
    for row in evidence.generators:
        changes = {
            (one["domain"], one["endpoint"]): one
            for one in evidence.rows_of("controls")
            if (one["generator"], one["measure"]) == (row["generator"], measure.name)
            and one["views"] == "novel"
            and one["change"] is not None
        }
        pairs = [
            (one["n_instances"], measure.lead(one["change"], fitted["change"]))
            for (domain, endpoint), one in changes.items()
            if endpoint == RESHAPED and (fitted := changes.get((domain, FITTED)))
        ]
        if size := sum(n for n, _ in pairs):
            gain = sum(n * change for n, change in pairs) / size
            verb = "gain" if gain >= 0 else "lose"
            yield (
                f"When reshaped, the meshes of {row['generator']} {verb} "
                f"{evidence.figure(abs(gain))} of {measure.title} against fitted, on novel views."
            )
            return
