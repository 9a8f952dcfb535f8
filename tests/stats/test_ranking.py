import pytest
from click.testing import CliRunner
from pydantic import ValidationError
from rich.cells import cell_len
from support.instance_rows import instance_row
from support.made_up_report import made_up_results
from support.tiny_study import read_rows

from objecttwin.cli import main
from objecttwin.formats.ranking import Ranking
from objecttwin.formats.settings import Statistics
from objecttwin.formats.tables.files import as_table
from objecttwin.report.ranking import ranking
from objecttwin.stats.compute import all_statistics, ranking_statistics
from objecttwin.stats.printout import gap_table_text
from objecttwin.study.model import Study

SETTINGS = Statistics(replicates=100)
BLANK = "blank"


def study(scores, domain="d"):
    """Each generator's F-scores at `fitted`, a scene each; None is missing. MaskIoU is opposite."""
    rows = []
    for n, column in enumerate(zip(*scores.values(), strict=True)):
        ids = f"s{n}", 1
        rows.append(instance_row(*ids, "scan", 1, domain=domain, label=("chair", "table")[n % 2]))
        for name, score in zip(scores, column, strict=True):
            if score is None:
                own = {"mask_iou": 0, "status": "missing"}
            elif score == BLANK:
                own = {"mask_iou": 0.5}
            else:
                own = {"mask_iou": 1 - score, "fscore": score, "chamfer_m": 1 - score}
                own["novel_fscore"] = score / 2 if n else None
            for endpoint in ("anchor", "fitted"):
                rows.append(instance_row(*ids, name, domain=domain, endpoint=endpoint, **own))
    return rows


def ranked(rows, table="ranking", scope="overall", cells=(), **asked):
    found = ranking_statistics(as_table("instances", rows), SETTINGS, Ranking(**asked), cells)
    return [row for row in as_table(table, found[table]).to_pylist() if row["scope"] == scope]


def columns(rows, *names):
    return [
        tuple(round(row[n], 9) if isinstance(row[n], float) else row[n] for n in names)
        for row in rows
    ]


def test_a_generator_that_skips_hard_objects_pays_for_them():
    rows = ranked(study({"picky": [None, 0.9, None, 0.9], "steady": [0.6] * 4}))
    assert columns(rows, "generator", "rank", "score", "n_missing", "lead", "is_shown") == [
        ("steady", 1, 0.6, 0, 0.15, False),
        ("picky", 2, 0.45, 2, None, None),
    ]
    # The first instance has no novel view, so its loss does not count there.
    assert columns(rows, "novel_score", "n_novel") == [(0.3, 3), (0.3, 3)]
    assert rows[0]["note"] == "No lead can be shown with 4 scenes: 2 generators need at least 6."


def test_leads_are_corrected_for_all_pairs_and_ties_share_a_rank():
    rows = study({"a": [0.4] * 7, "b": [0.4] * 7, "c": [0.8] * 7})
    assert columns(ranked(rows), "generator", "rank", "n_beaten", "is_shown", "note") == [
        ("c", 1, 2, True, None),
        ("a", 2, 0, False, None),
        ("b", 2, 0, None, None),
    ]
    expected = [(1, 1), (2 / 128, 6 / 128), (2 / 128, 6 / 128)]
    assert columns(ranked(rows, "leads"), "p_value", "p_holm") == expected
    paired = all_statistics(as_table("instances", rows), SETTINGS)["paired"]
    own = [row for row in paired if (row["endpoint"], row["measure"]) == ("anchor", "mask_iou")]
    assert columns(own, "p_value", "p_holm") == expected


def test_a_failed_fit_keeps_its_score_and_is_told():
    rows = study({"a": [0.4, 0.6]})
    rows[-1]["status"] = "failed"
    (row,) = ranked(rows)
    assert columns([row], "score", "n_failed", "n_missing") == [(0.5, 1, 0)]
    assert "a has no fitted pose for 1 asset" in row["note"]


def test_rescans_of_one_room_count_once():
    rows = [row | {"scene_group": "room"} for row in study({"a": [0.4] * 9, "b": [0.8] * 9})]
    assert columns(ranked(rows), "n_scenes", "p_holm")[0] == (1, 1)


def test_overall_keeps_domains_scenes_apart_and_counts_a_skipped_domain_as_missing():
    rows = study({"a": [0.5] * 3, "b": [0.8] * 3}, "overall") + study({"a": [0.5] * 3}, "other")
    assert columns(ranked(rows), "domain", "generator", "score", "n_scenes", "n_missing") == [
        ("", "a", 0.5, 6, 0),
        ("", "b", 0.4, 6, 3),
    ]
    assert "b has no rows in other: 3 instances missing" in ranked(rows)[0]["note"]
    alone, *both = ranked(rows, scope="domain")
    assert "one generator" in alone["note"]
    assert columns(both, "domain", "generator") == [("overall", "b"), ("overall", "a")]


def test_a_distance_ranks_on_what_all_have_and_less_is_better():
    rows = study({"a": [0.1, 0.6, 0.6], "b": [None, 0.5, 0.5], "c": [BLANK] * 3})
    found = ranked(rows, measure="chamfer_m")
    assert columns(found, "generator", "rank", "score", "lead") == [
        ("a", 1, 0.4, 0.1),
        ("b", 2, 0.5, None),
        ("c", None, None, None),
    ]
    assert "on the 2 of 3 instances" in found[0]["note"]
    assert "c is not ranked" in found[2]["note"]


def test_a_blank_never_puts_generators_on_different_instances():
    rows = study({"a": [0.1, 0.6], "b": [BLANK, 0.5], "c": [None, BLANK]})
    assert {*columns(ranked(rows), "measure", "endpoint", "is_fallback", "n_instances")} == {
        ("mask_iou", "anchor", True, 2)
    }
    assert "lacking for some or all of d/b, d/c" in ranked(rows)[0]["note"]
    chosen = ranked(rows, measure="fscore")
    assert columns(chosen, "score", "n_instances") == [(0.6, 1), (0.5, 1), (None, 0)]


def test_a_domain_without_the_measure_is_left_out_of_the_overall_ranking():
    rows = study({"a": [0.5, 0.7]}) + study({"a": [BLANK, None]}, "bare")
    (row,) = ranked(rows, measure="fscore")
    assert columns([row], "score", "n_instances") == [(0.6, 2)]
    assert "Left out, for lack of values: bare." in row["note"]


def test_with_no_instances_nobody_is_ranked():
    found = ranked([], cells=[("d", "a"), ("d", "b")])
    assert columns(found, "rank", "score", "note") == [(None, None, "There are no instances.")] * 2


def test_each_label_has_its_own_order():
    found = ranked(study({"a": [0.9, 0.2, 0.7, None], "b": [0.5] * 4}), "label_ranking")
    assert columns(found, "label", "generator", "score", "n_instances", "n_missing") == [
        ("chair", "a", 0.8, 2, 0),
        ("chair", "b", 0.5, 2, 0),
        ("table", "b", 0.5, 2, 0),
        ("table", "a", 0.1, 2, 1),
    ]


def stats(tmp_path, *flags, last_column="Label"):
    (tmp_path / "mine.csv").write_text(
        "domain,scene,instance,generator,endpoint,status,mask_iou,coverage,depth_l1_m,"
        f"{last_column}\n"
        "lab,r,7,scan,scan,visible,1,1,0,\n"
        "lab,r,7,a,anchor,visible,0.6,0.9,0.03,mug\n"
        "lab,r,7,b,anchor,visible,0.7,0.8,0.03,mug\n"
    )
    arguments = "stats", tmp_path / "mine.csv", "--out", tmp_path, *flags
    return CliRunner().invoke(main, [*map(str, arguments)])


def test_stats_ranks_an_old_table_by_mask_iou_and_says_so(tmp_path):
    assert stats(tmp_path).output.startswith("b scores best: MaskIoU 0.700")
    printed = stats(tmp_path, "--details").output
    assert printed.startswith("Ranking by MaskIoU at anchor")
    assert "since the table has no F-score at fitted" in printed
    found = read_rows(tmp_path / "label_ranking.parquet", scope="domain")
    assert columns(found, "label", "generator", "score") == [("mug", "b", 0.7), ("mug", "a", 0.6)]
    stats(tmp_path, "--measure", "Coverage", "--endpoint", "Anchor")
    assert read_rows(tmp_path / "ranking.parquet")[0]["generator"] == "a"


@pytest.mark.parametrize("title", ["label_id", "score"])
def test_a_users_own_column_is_not_taken_for_a_misspelt_new_one(tmp_path, title):
    assert stats(tmp_path, last_column=title).exit_code == 0
    assert read_rows(tmp_path / "label_ranking.parquet") == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--measure", "fscore"], "mine.csv: has no fscore"),
        (["--measure", "fscor"], "Did you mean 'fscore'"),
        (["--endpoint", "fitted"], "mine.csv: has no endpoint 'fitted'"),
    ],
)
def test_stats_refuses_a_choice_that_the_table_cannot_give(tmp_path, flags, message):
    result = stats(tmp_path, *flags)
    assert (result.exit_code, message in result.output) == (1, True)
    assert not (tmp_path / "gaps.csv").exists()


def test_a_study_refuses_a_choice_that_it_does_not_score():
    def load(ranking, **more):
        domains = {"d": {"format": "frozen", "root": "."}}
        generators = {"box": {"baseline": "box"}}
        return Study(domains=domains, generators=generators, ranking=ranking, **more)

    assert load({"endpoint": "Best_Pose"}, controls=["best_pose"]).ranking.endpoint == "best_pose"
    assert load({"measure": "ssim"}, scoring={"color": True}).ranking.measure == "ssim"
    for choice, scoring in (
        ({"endpoint": "best_pose"}, {}),
        ({"endpoint": "fitted"}, {"fitted": False}),
        ({"measure": "fscore"}, {"surface": False}),
        ({"measure": "whole_fscore"}, {}),
        ({"measure": "dinov2_similarity"}, {"color": True}),
    ):
        with pytest.raises(ValidationError, match=r"ranking\.\w+: this study does not"):
            load(choice, scoring=scoring)


def test_the_terminal_and_the_page_show_the_same_ranking(tmp_path):
    rows = study({"[b]" + "長" * 40: [0.4] * 6, "good": [0.8] * 6})
    rows = [
        row | {"fscore": 1, "chamfer_m": 0} if row["endpoint"] == "scan" else row for row in rows
    ]
    results = made_up_results(tmp_path, rows)
    text = gap_table_text(results.rows("gaps"), 0.95, results.rows("ranking"))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[0] == "Ranking by F-score at fitted"
    assert "1 good 0.800 [0.800,0.800] 0.400 0 shown" in lines
    assert "d/good 0.200 0.200 0.2000 0.2000" in lines
    assert text.count("At fitted, each mesh") == 1
    assert max(map(cell_len, text.splitlines())) <= 80
    section = ranking(results)
    (group,) = section.figure.groups
    assert group.lines[0][::2] == ("1. good", ["0.800", "0.400", "0", "shown"])
    assert section.tables[-1].rows[0] == ["d", "chair", "3", "0.800", "0.400"]


def test_a_method_that_saw_one_frame_is_ranked_on_that_frame_and_moves_no_other_row():
    others = {"a": [0.9, 0.5, 0.9, 0.3], "b": [0.6, 0.6, 0.6, 0.6]}
    rows = study(others | {"one": [None, 0.8, None, 0.6]})
    for row in rows:
        if row["generator"] == "one":
            row["in_frame"] = row["scene"] in ("s1", "s3")

    for table in ("ranking", "leads", "label_ranking"):
        for scope in ("domain", "overall"):
            kept = [row for row in ranked(rows, table, scope) if row.get("generator") != "one"]
            assert kept == ranked(study(others), table, scope)
    last = ranked(rows)[-1]
    assert columns([last], "generator", "rank") == [("one", None)]
    assert "saw one frame" in last["note"]
    for scope in ("in_frame", "in_frame_overall"):
        assert columns(ranked(rows, scope=scope), "generator", "score", "n_inventory") == [
            ("one", 0.7, 2),
            ("b", 0.6, 2),
            ("a", 0.4, 2),
        ]
    assert not ranked(study(others), scope="in_frame")
