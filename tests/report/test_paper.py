"""The main table, the qualitative figure and the methods paragraph."""

import csv
import io

import numpy as np
import pytest
from PIL import Image
from support.instance_rows import instance_row
from support.made_up_report import made_up_results
from support.tiny_study import TinyStudy

from objecttwin.base.errors import InputError
from objecttwin.report.objects import Basis, worst_first
from objecttwin.report.paper.choice import choose
from objecttwin.report.paper.figure import Shown, write_figure
from objecttwin.report.paper.main_table import write_main_table

MISSING = {"status": "missing", "depth_l1_m": None}


def rows_of(scores, **columns):
    """`scores` has each generator's MaskIoU in each scene's one instance; None if it is missing."""
    scores = scores | {"scan": [1.0] * len(next(iter(scores.values())))}
    return [
        instance_row(f"s{scene}", "i", name, score or 0.0, **(MISSING if score is None else {}))
        | {column: own[name][scene] for column, own in columns.items() if name in own}
        for name, own in scores.items()
        for scene, score in enumerate(own)
    ]


def main_table(folder, rows):
    write_main_table(folder, made_up_results(folder, rows))
    with (folder / "main_table.csv").open(encoding="utf-8") as file:
        cells = {
            (row["scope"], row["measure"], row["generator"]): row for row in csv.DictReader(file)
        }
    return cells, *((folder / f"main_table.{kind}").read_text("utf-8") for kind in ("md", "tex"))


def test_the_best_is_bold_and_a_lead_that_is_not_shown_is_a_tie(tmp_path):
    # Over 8 scenes, a lead in all has p = 2 / 2**8, or 0.023 for three pairs. `near` wins half.
    scores = {"top": [0.8] * 8, "near": [0.9, 0.6] * 4, "far": [0.3] * 8}
    depths = {"top": [0.5] * 8, "near": [0.25] * 8, "far": [0.125] * 8}
    cells, markdown, latex = main_table(tmp_path, rows_of(scores, depth_l1_m=depths))
    assert [cells["domain", "mask_iou", name]["mark"] for name in scores] == ["best", "tied", ""]
    assert [cells["domain", "depth_l1_m", name]["mark"] for name in scores] == ["", "", "best"]
    assert float(cells["domain", "depth_l1_m", "top"]["p_holm"]) == pytest.approx(3 * 2 / 2**8)
    assert "| top | **0.800** | 0.5000 | 0.200 | 0 |" in markdown
    assert "| near | 0.750† | 0.2500 | 0.250 | 0 |" in markdown
    assert r"far & 0.300 & \textbf{0.1250} & 0.700 & 0 \\" in latex
    assert r"0.750\rlap{$^\dagger$}" in latex


def test_skipping_a_hard_object_wins_no_column(tmp_path):
    depths = {"whole": [0.125, 0.75], "skips": [0.25, None]}
    rows = rows_of({"whole": [0.8, 0.2], "skips": [0.7, None]}, depth_l1_m=depths)
    _, markdown, _ = main_table(tmp_path, rows)
    assert "| whole | **0.500** | **0.1250** | 0.500 | 0 |" in markdown
    assert "| skips | 0.350† | 0.2500† | 0.300 | 1 |" in markdown
    assert "| objects compared | 2 | 1 |" in markdown


@pytest.mark.parametrize(
    ("scores", "n_bold"),
    [({"a": [0.5]}, 0), ({"a": [0.5], "b": [0.5]}, 4), ({"a": [None], "b": [None]}, 0)],
    ids=["alone", "equal", "all missing"],
)
def test_bold_needs_a_rival_and_is_shared_by_equals(tmp_path, scores, n_bold):
    assert main_table(tmp_path, rows_of(scores))[2].count(r"\textbf") == n_bold


def test_a_method_that_saw_one_frame_competes_only_on_the_objects_in_it(tmp_path):
    rows = rows_of({"all": [0.5, 0.7], "one": [0.9, None]}, in_frame={"one": [True, False]})
    _, markdown, _ = main_table(tmp_path, rows)
    assert "| d, objects in frame | one | **0.900** |" in markdown
    assert "| d, objects in frame | all | 0.500† |" in markdown
    assert "| d | all | 0.600 |" in markdown
    assert "| d | one | n/a | n/a | n/a | n/a |" in markdown


@pytest.mark.parametrize(
    ("asked", "scenes"),
    [
        (["best", "median", "worst"], "124"),
        (["worst", "Worst"], "40"),
        (["best", "d/s1/i", "s5/i"], "315"),
        (["best"] * 9, "13204"),
        ([], ""),
    ],
)
def test_objects_are_chosen_by_rule_or_by_name(tmp_path, asked, scenes):
    rows = rows_of({"g": [0.2, 0.9, 0.5, 0.7, 0.1, None], "box": [1, 0, 0, 0, 1, 1]})
    basis = Basis.of(made_up_results(tmp_path, rows).rows("ranking"))
    objects = worst_first(rows, basis, ["box"], [])
    assert "".join(one.place[1][1] for one in choose(objects, ["box"], asked)) == scenes
    with pytest.raises(InputError, match="Did you mean 'd/s1/i'"):
        choose(objects, ["box"], ["d/s1/ii"])
    with pytest.raises(InputError, match="Write one of d/s0/i"):
        choose(objects, ["box"], ["i"])


def test_the_figure_has_each_tile_upright_in_its_column(tmp_path):
    def png(*colours):
        tiles = np.full((8, 8 * len(colours), 3), 255, np.uint8)
        tiles[:4] = np.repeat(colours, 8, axis=0)
        tiles[4:] = (0, 255, 255)
        Image.fromarray(tiles).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 0, 255)]
    tiles = {"scan": png((255, 255, 0), *colours[:2]), "b": png(colours[2]), "a": png(colours[3])}
    results = made_up_results(tmp_path, rows_of({"a": [0.1], "b": [0.9], "c": [None]}))
    write_figure(tmp_path, results, [Shown(("d", "s0", "i"), "worst", tiles)])
    pixels = np.asarray(Image.open(tmp_path / "qualitative.png").convert("RGB"))
    *tops, bottom = (
        np.argwhere((pixels == one).all(axis=2)).mean(axis=0) for one in (*colours, (0, 255, 255))
    )
    assert (np.diff([x for _, x in tops]) > 100).all() and all(y < bottom[0] for y, _ in tops)
    assert "d/s0/i" in (tmp_path / "qualitative.txt").read_text()


def test_the_methods_and_the_figure_follow_the_study(tmp_path):
    study = TinyStudy(tmp_path, scenes=("a",))
    study.content["generators"]["made"]["mirrored"] = True
    study.content |= {
        "protocol": study.content.get("protocol", {}) | {"views": 2, "crop_margin": 0.25},
        "report": {"pictures": 0, "figure": "crate_1"},
    }
    study.run("report")
    paper = study.results / "report/paper"
    methods = (paper / "methods.txt").read_text("utf-8")
    for told in (
        "room (2 objects in 1 scene",
        "at most 2,",
        "crop_margin = 0.25",
        "made (mirrored = true)",
        f"numpy {np.__version__}",
        "no lead can be shown",
    ):
        assert told in methods
    assert str(tmp_path) not in methods and "fitted" not in methods
    assert (paper / "qualitative.txt").read_text("utf-8").endswith("room/a/crate_1.\n")
    page = (study.results / "report/index.html").read_text("utf-8")
    assert all(f'href="paper/{file.name}"' in page for file in paper.iterdir())
    study.content["report"]["figure"] = ["wrost"]
    with pytest.raises(InputError, match=r"study\.yaml: `report\.figure`.*Did you mean 'worst'"):
        study.run("pictures")
