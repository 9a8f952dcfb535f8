"""A new measure is one module and one line. This one is a distance, so that less is better."""

import json
import re

import pytest
from support.extended import Extended
from support.tiny_study import TinyStudy, block, read_rows, write_asset

HEIGHT_ERROR = '''
    """How far the asset's height is from the scan's."""

    from objecttwin.measures.interface import Measure, Placed


    def height_error_m(placed: Placed) -> float:
        import numpy as np

        asset = placed.asset.transformed(placed.world_from_asset)
        return abs(np.ptp(asset.vertices[:, 2]) - np.ptp(placed.scan.vertices[:, 2]))


    MEASURE = Measure(
        name="height_error_m",
        title="height error",
        short_title="height",
        unit="m",
        description="The difference between the asset's height and the scan's.",
        function=height_error_m,
        higher_is_better=False,
        lost=None,
        valid=(0, 100),
        tolerance=1e-6,
        digits=5,
    )
'''
NAME = "height_error_m"
AT_ANCHOR = {"endpoint": "anchor", "measure": NAME}
CRATE = (0.7, 0.4, 0.3)
TALL = (0.7, 0.4, 0.6)
# The anchor scales an asset until its diagonal is the scan's.
TALL_ERROR_M = 0.6 * (0.74 / 1.01) ** 0.5 - 0.3


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    copy = Extended(tmp_path_factory.mktemp("extended"))
    copy.add(f"objecttwin.measures.{NAME}", HEIGHT_ERROR, below="objecttwin.measures.depth_l1_m")
    return copy


@pytest.fixture(scope="module")
def study(extended, tmp_path_factory):
    """The generators `exact` and `tall` made the crate, and neither made the chair."""
    study = TinyStudy(tmp_path_factory.mktemp("measured") / "study", ["a"])
    study.content["generators"] = {}
    for name, size in (("exact", CRATE), ("tall", TALL)):
        write_asset(study.folder / name / "crate_1.glb", block(size, (0, 0, 0)))
        study.content["generators"][name] = {"assets": f"{name}/{{instance}}.glb"}
    study.printed = extended.finish(study)
    return study


def near(value):
    return pytest.approx(value, abs=1e-6)


def test_instances_have_it_and_a_missing_mesh_has_no_perfect_score(study):
    rows = study.table("instances", endpoint="anchor")
    assert {(row["generator"], row["instance"]): row[NAME] for row in rows} == {
        ("exact", "chair_1"): None,
        ("tall", "chair_1"): None,
        ("exact", "crate_1"): near(0),
        ("tall", "crate_1"): near(TALL_ERROR_M),
    }
    assert all(row[f"source_{NAME}"] == row[f"novel_{NAME}"] == row[NAME] for row in rows)


def test_more_of_it_is_a_loss(study):
    (gap,) = study.table("gaps", generator="tall", **AT_ANCHOR)
    assert (gap["population"], gap["n_instances"]) == ("conditional", 1)
    assert gap["gap"] == near(TALL_ERROR_M)
    (pair,) = study.table("paired", generator_a="exact", **AT_ANCHOR)
    assert (pair["wins"], pair["losses"], pair["difference"]) == (1, 0, near(-TALL_ERROR_M))


def test_it_is_printed(study):
    assert re.search(rf"height \(m\).*\n.*\n.*\nroom/tall +{TALL_ERROR_M:.5f} ", study.printed)


def test_the_report_shows_it(study):
    report, shown = study.results / "report", f"{TALL_ERROR_M:.5f}"
    page = (report / "index.html").read_text("utf-8")
    assert "<h1>What is lost in height error</h1>" in page
    assert (report / "figures" / f"gaps_{NAME}.pdf").is_file()
    assert (
        f"| tall | anchor | 1/2 | 1 | {shown} |" in (report / f"tables/gaps_{NAME}.md").read_text()
    )
    index = json.loads(re.search(r"{.*}", (report / "data/index.js").read_text())[0])
    measure = [one["title"] for one in index["measures"]].index("height error (m)")
    tall = [one["name"] for one in index["generators"]].index("tall")
    crates = [one for one in index["objects"] if one[3] == "crate_1"]
    assert [one[-1][tall][0][measure] for one in crates] == [shown]


def test_stats_reads_it_from_a_users_table(extended, study, tmp_path):
    extended.run("stats", study.results / "tables/instances.csv", "--out", tmp_path, cwd=tmp_path)
    assert read_rows(tmp_path / "gaps.parquet", **AT_ANCHOR) == study.table("gaps", **AT_ANCHOR)


def test_results_from_before_it_was_added_still_open_and_keep_their_numbers(extended, tmp_path):
    old = TinyStudy(tmp_path / "old", ["a"])
    old.run()
    tables = old.results / "tables"
    out = tmp_path / "again"
    extended.run(
        "stats", tables / "instances.parquet", "--out", out, "--replicates", 200, cwd=tmp_path
    )
    assert len([*out.glob("*.csv")]) == 12
    for table in out.glob("*.csv"):
        assert table.read_bytes() == (tables / table.name).read_bytes()
    extended.run("export", old.results, "--out", tmp_path / "twin", cwd=tmp_path)
    assert [row[NAME] for row in read_rows(tmp_path / "twin/transforms.parquet")] == [None, None]


def test_a_lost_object_takes_the_declared_value_where_a_domain_has_the_measure(tmp_path):
    capped = Extended(tmp_path / "capped")
    code = HEIGHT_ERROR.replace("lost=None", "lost=2.0")
    capped.add(f"objecttwin.measures.{NAME}", code, below="objecttwin.measures.mask_iou")
    (tmp_path / "instances.csv").write_text(
        f"domain,scene,instance,generator,endpoint,status,mask_iou,coverage,depth_l1_m,{NAME}\n"
        "has,s,1,scan,scan,visible,1,1,0,0\n"
        "has,s,1,g,anchor,visible,1,1,0,0.5\n"
        "has,s,2,scan,scan,visible,1,1,0,0\n"
        "has,s,2,g,anchor,missing,,,,\n"
        "lacks,s,1,scan,scan,visible,1,1,0,\n"
        "lacks,s,1,g,anchor,missing,,,,\n"
    )
    capped.run("stats", "instances.csv", "--out", "out", cwd=tmp_path)
    gaps = read_rows(tmp_path / "out/gaps.parquet", measure=NAME)
    assert [(row["domain"], row["population"], row["gap"]) for row in gaps] == [
        ("has", "complete", 1.25),
        ("has", "conditional", 0.5),
    ]
