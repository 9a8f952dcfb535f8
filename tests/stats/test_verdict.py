import json
from collections import defaultdict
from dataclasses import replace

import pytest
from rich.cells import cell_len
from support.instance_rows import instance_row

from objecttwin.formats.job_names import TABLES, job_name
from objecttwin.formats.layout import Layout
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table
from objecttwin.stats.compute import all_statistics, ranking_statistics
from objecttwin.stats.ranking_wording import by_scope, notes
from objecttwin.stats.terms import terms_in
from objecttwin.stats.verdict import Circumstances, Verdict, build_verdict
from objecttwin.stats.verdict.printout import verdict_text
from objecttwin.study.loading import load_study
from objecttwin.workflow.outcome import outcome_text

FACTS = Circumstances(0.95, {"box": "box", "hull": "hull"}, ["best_pose"])
NO_BOX = replace(FACTS, baselines={})


def study(scores, domain="d", start="anchor", at_start=lambda score: score / 2):
    """Each generator's scores at `fitted`, a scene each. None is a missing mesh."""

    def row(n, generator, score, **more):
        measures = dict.fromkeys(("fscore", "novel_fscore"), score)
        measures |= dict.fromkeys(("chamfer_m", "novel_chamfer_m"), 1 - score)
        return instance_row(f"s{n}", 1, generator, score, domain=domain, **measures | more)

    rows = [row(n, "scan", 1) for n in range(len(next(iter(scores.values()))))]
    for name, own in scores.items():
        for n, score in enumerate(own):
            placed = {"anchor": (score or 0) / 2, start: at_start(score or 0), "fitted": score or 0}
            lost = (
                {"status": "missing", "chamfer_m": None, "novel_chamfer_m": None}
                if score is None
                else {}
            )
            rows += [row(n, name, value, endpoint=at, **lost) for at, value in placed.items()]
    return rows


def changed(rows, where, **columns):
    return [row | columns if where.items() <= row.items() else row for row in rows]


def tables_of(rows, **asked):
    instances, settings = as_table("instances", rows), Statistics(replicates=100)
    tables = all_statistics(instances, settings)
    return tables | ranking_statistics(instances, settings, Ranking(**asked))


def verdict(rows, facts=FACTS, **asked):
    return build_verdict(defaultdict(list, tables_of(rows, **asked)).__getitem__, facts)


def test_a_clear_winner():
    found = verdict(study({"good": [0.8] * 8, "poor": [0.3] * 7 + [None], "box": [0.5] * 8}))
    assert found.sentences == [
        "good scores best: F-score 0.800 on 8 objects in 8 scenes, once each mesh is fitted to its "
        "object. That is 0.300 ahead of the plain box.",
        # All 8 signs agree in 2 of 256 flips, and there are 3 pairs.
        "Its lead over each of the others is real: across 8 scenes, it is more than chance "
        f"(p-value {3 * 2 / 256:.2g}).",
        "good beats the plain box (0.500); poor loses to the box.",
        "Of the 8 objects, poor left out 1 and the others none. An object left out scores 0.",
        "At the paper's anchor, good loses 0.600 of F-score against the scan: 67% of that is "
        "placement, which fitting wins back, and 33% is shape. Even a perfect mesh sits a little "
        "off at the anchor.",
    ]
    assert found.doubts == []
    first = ["1. good", "0.800", "0.800-0.800", "0", "67% / 33%", "0.600", "0.600"]
    assert (found.rows[0], found.rows[2][-2:]) == (first, ["0.850", "0.869"])


def test_a_lead_that_could_be_chance_still_scores_best_and_is_unproven():
    found = verdict(study({"a": [0.9, 0.6] * 5, "b": [0.6, 0.8] * 5, "box": [0.2] * 10}))
    assert found.sentences[0].startswith("a scores best")
    assert found.sentences[1].startswith("Its lead over b is unproven: across 10 scenes")
    assert found.sentences[1].endswith("Its lead over the plain box is real.")


def test_a_tie():
    found = verdict(study({"a": [0.6, 0.8] * 4, "b": [0.8, 0.6] * 4}), NO_BOX)
    assert found.sentences[0].startswith("a and b tie for best: F-score 0.700")
    assert found.sentences[1] == "With a tie, neither has a lead."
    assert "add `box: {baseline: box}`" in found.sentences[2]


def test_one_scene_proves_nothing():
    found = verdict(study({"a": [0.9], "box": [0.1]}))
    assert found.sentences[1:3] == [
        "Its lead is unproven: a test needs at least 6 scenes, and there is only 1.",
        "a scores better than the plain box (0.100), but that is unproven.",
    ]
    assert found.doubts == ["With one scene, all this speaks for that scene alone."]


def test_one_generator():
    found = verdict(study({"a": [0.7] * 8}), NO_BOX)
    assert found.sentences[0].startswith("a scores best") and "ahead" not in found.sentences[0]
    assert found.sentences[1] == "It is the only one ranked, so there is no lead to test."


def test_baselines_only():
    text = " ".join(verdict(study({"hull": [0.7] * 8, "box": [0.6] * 8})).sentences)
    assert text.startswith("The plain hull scores best")
    assert "no real generator" in text and "beats" not in text


def test_the_box_is_best_only_for_what_the_other_left_out():
    found = verdict(study({"picky": [0.9, None] * 4, "weak": [0.1] * 8, "box": [0.6] * 8}))
    assert found.sentences[0].startswith("The plain box scores best")
    assert found.sentences[0].endswith("Baselines aside, picky scores best, with 0.450.")
    assert found.sentences[2] == (
        "No generator beats a plain box around each object. weak loses to it by more than chance."
    )
    assert found.doubts[0].endswith("picky scores best: 0.900 against 0.600 for box.")


@pytest.mark.parametrize("measure", [None, "fscore"])
def test_with_all_assets_missing_none_is_best(measure):
    found = verdict(study({"a": [None] * 3, "b": [None] * 3}), measure=measure)
    (only,) = found.sentences
    assert only.startswith("No generator scores best: none gave a usable mesh for the 3 objects.")
    assert " ".join(verdict_text(found).split()) == only


@pytest.mark.parametrize("measure", ["fscore", "chamfer_m"])
def test_one_generator_with_no_asset_beside_the_box(measure):
    text = " ".join(verdict(study({"a": [None] * 3, "box": [0.5] * 3}), measure=measure).sentences)
    assert text.startswith("The plain box scores best") and "a left out 3" in text
    assert "Only baselines" not in text


def test_a_lead_or_a_loss_that_comes_from_objects_left_out_says_so():
    found = verdict(study({"a": [0.9] * 4, "b": [0.88] * 3 + [None], "box": [0.5] * 4}))
    assert found.doubts[0].endswith("nobody left out, a scores 0.900 and b 0.880.")
    found = verdict(study({"a": [0.9] * 4, "b": [0.6] * 3 + [None], "box": [0.5] * 4}))
    assert found.doubts[0].endswith("b (0.600) scores better than the box (0.500).")


def test_scenes_that_were_not_aligned():
    states = ("aligned", None), ("aligned", "two turns fit alike"), ("unaligned", None)
    tables = tables_of(study({"a": [0.9, 0.5, None]}))
    tables["whole_scenes"] = [{"generator": "a", "status": s, "doubt": why} for s, why in states]
    lost, doubted = build_verdict(tables.__getitem__, NO_BOX).doubts
    assert lost.startswith("1 of the 3 scenes of a could not be read or aligned")
    assert doubted == "In 1 of the 3 scenes of a, the alignment may be wrong."


def test_domains_that_disagree():
    rows = study({"a": [0.9] * 4, "b": [0.3] * 4}, "rooms")
    found = verdict(rows + study({"a": [0.5] * 4, "b": [0.6] * 4}, "tables"), NO_BOX)
    assert found.sentences[0].startswith("a scores best: F-score 0.700 on 8 objects in 8 scenes")
    assert found.doubts == ["The domains disagree: the best is b in tables."]


def test_a_generator_that_skipped_a_domain_has_no_gap_on_all():
    found = verdict(study({"a": [0.9], "b": [0.8]}, "rooms") + study({"a": [0.9]}, "tables"))
    assert found.rows[1][0::3] == ["2. b", "1", "n/a"]


def test_a_distance_is_won_by_the_least():
    found = verdict(study({"a": [0.9] * 8, "box": [0.5] * 8}), measure="chamfer_m")
    assert found.sentences[0].startswith("a scores best: Chamfer distance 0.1000 m (lower is")
    assert (found.sentences[2], found.doubts) == ("a beats the plain box (0.5000 m).", [])


@pytest.mark.parametrize(
    ("at_start", "told"),
    [(0.2, "75% of that is placement"), (0.9, ": 0% of that"), (0.999, "next to nothing")],
)
def test_a_methods_own_poses_are_split_and_no_share_is_out_of_range(at_start, told):
    rows = study({"a": [0.8] * 2}, start="as_given", at_start=lambda _: at_start)
    last = verdict(rows).sentences[-1]
    assert last.startswith("Where it put its meshes itself") and told in last


A, B = ({"generator": name, "endpoint": "fitted"} for name in "ab")


@pytest.mark.parametrize(
    ("where", "columns", "told"),
    [
        (A | {"scene": "s0"}, {"status": "failed"}, "no pose at fitted, and keep their score"),
        (B, {"novel_fscore": 0.95}, "On novel views alone, b scores best: 0.950 against 0.900"),
        (B | {"endpoint": "anchor"}, {"mask_iou": 0.9}, "anchor disagrees: b has the least gap"),
        ({"scene": "s0"}, {"novel_fscore": None}, "optimistic: for 1 of the 3 objects"),
        ({"endpoint": "fitted"}, {"fscore": 0.99}, "near its ceiling of 1 for a and b"),
        (B, {"fscore": None}, "falls back on MaskIoU at anchor"),
        ({"generator": "scan"}, {"mask_iou": 0.7}, "they themselves reach a MaskIoU of only 0.70"),
    ],
)
def test_each_doubt_in_the_tables(where, columns, told):
    (doubt,) = verdict(changed(study({"a": [0.9] * 3, "b": [0.5] * 3}), where, **columns)).doubts
    assert told in doubt


def test_the_doubts_about_the_run():
    scene = {"agreement": {"share": 0.6, "seen_share": 0.9}, "tolerance_m": 0.015}
    facts = replace(
        FACTS, scenes={"d": {"s0": scene | {"occlusion": "recorded"}}}, up_warnings=["d/a: leans"]
    )
    found = verdict(study({"a": [0.9] * 3}, start="best_pose"), facts, endpoint="best_pose")
    told = "tilted, in d/a,", "the depth in d/s0,", "optimistic: best_pose"
    assert all(words in doubt for words, doubt in zip(told, found.doubts, strict=True))
    assert "within 1.5 cm" in found.terms["F-score"]


def test_a_method_that_saw_one_frame_is_judged_on_that_frame():
    rows = study({"a": [0.9, 0.5] * 2, "b": [0.6] * 4, "one": [None, 0.8] * 2})
    for row in rows:
        if row["generator"] == "one":
            row["in_frame"] = row["status"] != "missing"
    found = verdict(rows, NO_BOX)
    assert found.sentences[0].startswith("one scores best: F-score 0.800 on 2 objects")
    assert found.sentences[2] == (
        "one saw one image a scene, so all are compared on the 2 of 4 objects in view there. "
        "Among the others, on all objects, a scores best, by an unproven lead."
    )
    assert "No object was left out." in found.sentences
    assert [title for title, _ in by_scope(tables_of(rows)["ranking"])] == [
        "d, objects in frame",
        "d",
    ]


def test_reshaping_is_told_by_the_novel_views():
    rows = study({"a": [0.6] * 3}, start="reshaped", at_start=lambda _: 0.9)
    rows = changed(rows, {"endpoint": "reshaped"}, novel_fscore=0.7)
    assert "to quote is 0.700, on novel" in verdict(rows, endpoint="reshaped").sentences[0]
    found = verdict(rows)
    assert "a gain 0.100 of F-score against fitted, on novel views" in found.sentences[-1]


def test_a_novel_score_on_fewer_objects_says_so():
    rows = changed(study({"a": [0.6] * 3}), {"scene": "s0"}, novel_fscore=None)
    assert "rests on only 2 of the 3 objects" in notes(by_scope(tables_of(rows)["ranking"]))[-1]


def test_the_terminal_keeps_to_a_screen_and_explains_each_term():
    name = "[b]\x1b" + "長" * 20
    found = verdict(study({name: [0.9, None] * 4, "b": [0.3] * 8, "box": [0.6] * 8}))
    lines = verdict_text(found).splitlines()
    assert max(map(cell_len, lines)) <= 80 and len(lines) <= 40
    assert all(any(text in line for line in lines) for text in ("[b]?長", "0.600-0.600"))
    assert {"F-score", "fitted", "anchor", "anchor gap", "95% range"} <= found.terms.keys()


def test_terms_are_found_as_whole_words():
    texts = "Fine F-score at bounds_anchor", "room/anchor has incomplete assets"
    assert [*terms_in(texts)] == ["fine F-score", "bounds_anchor", "asset"]


def test_a_run_stores_the_verdict_and_a_cell_gets_its_own(tiny):
    tiny.content["generators"]["plain"] = {"baseline": "box"}
    tiny.run()
    layout, loaded = Layout(tiny.results), load_study(tiny.file)
    stored = Verdict(**json.loads(layout.summary.read_text())["verdict"])
    short = outcome_text(layout, TABLES, [], loaded)
    assert short.startswith(verdict_text(stored)) and "the plain box (plain)" in short.lower()
    assert "jackknife t" not in short
    assert "jackknife t the range in which" in " ".join(
        outcome_text(layout, TABLES, [], loaded, details=True).split()
    )
    alone = outcome_text(layout, job_name("cell", "room", "made"), [], loaded)
    assert alone.startswith("made scores best") and "no plain box" not in alone
