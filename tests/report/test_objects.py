"""The list of objects, one object, and the 3D view, in Chromium."""

import io
import shutil
from statistics import fmean

import numpy as np
from click.testing import CliRunner
from PIL import Image
from support.instance_rows import instance_row
from support.made_up_report import made_up_results
from support.report_page import PHONE, cells_of, listed, measures, opened, shown, visit

from objecttwin.cli import main
from objecttwin.report import single_file
from objecttwin.report.faults import causes_of
from objecttwin.report.page import write_report

CHAIR = "#object?id=room/a/chair_1"
LOADED = "[...document.querySelectorAll('#cards img')].every((one) => one.naturalWidth)"


def test_the_list_is_worst_first_by_the_rankings_measure_and_sorts_and_filters(
    browser, reported, index
):
    def score(scene, instance, generator, measure="fscore"):
        where = {"scene": scene, "instance": instance, "generator": generator}
        return reported.table("instances", **where, endpoint="fitted")[0][measure]

    def places():
        return [(place[-1], name) for name, place, *_ in listed(page)]

    every = [(scene, name) for scene in "ab" for name in ("chair_1", "crate_1")]
    with opened(browser, index, "#objects") as (page, _):
        assert places() == sorted(
            every, key=lambda one: fmean(score(*one, name) for name in ("made", "odd"))
        )
        assert [row[2:] for row in listed(page)] == [
            [shown(score(*one, name)) for name in ("made", "odd", "box")] for one in places()
        ]
        page.select_option("[name=measure]", "chamfer_m")
        for order, is_falling in (("descending", True), ("ascending", False)):
            page.click("#list thead a:has-text('made')")
            page.wait_for_selector(f"[aria-sort={order}]")
            distances_m = [shown(score(*one, "made", "chamfer_m"), 4) for one in places()]
            assert [row[2] for row in listed(page)] == distances_m
            assert distances_m == sorted(distances_m, reverse=is_falling)
        page.select_option("[name=sort]", "scene")
        page.select_option("[name=label]", "crate")
        assert places() == [("a", "crate_1"), ("b", "crate_1")]
        page.select_option("#objects [name=scene]", "b")
        assert places() == [("b", "crate_1")]
        page.fill("[name=q]", "CHAIR")
        assert (places(), page.text_content("#count")) == ([], "No object matches.")


def test_a_link_to_the_last_placement_loads_its_pictures(browser, index):
    with opened(browser, index, f"{CHAIR}&at=best_pose") as (page, _):
        page.wait_for_selector("#cards img[style*='--column: 3']", state="attached")
        page.wait_for_function(LOADED, timeout=10_000)


def test_an_object_has_every_generator_side_by_side(browser, reported, index):
    where = {"scene": "a", "instance": "chair_1"}
    rows = {(r["generator"], r["endpoint"]): r for r in reported.table("instances", **where)}
    with opened(browser, index, CHAIR) as (page, _):
        page.wait_for_selector("#cards article")
        cards, names = page.locator("#cards article").all(), ["scan", "made", "odd", "box"]
        assert len({card.bounding_box()["y"] for card in cards}) == 1
        assert not page.is_visible("#small")
        for endpoint in ("fitted", "anchor"):
            page.select_option("#object [name=at]:visible", endpoint)
            for name, card in zip(names, cards, strict=True):
                row = rows[name, "scan" if name == "scan" else endpoint]
                assert card.locator(".score, dd").all_text_contents() == measures(row)
                assert card.locator("img").count() == 3
        page.wait_for_function(LOADED)
        table = cells_of(page, "#all-scores tbody tr")[1:]
        assert {row[0].removesuffix(" optimistic"): row[1:] for row in table} == {
            f"{name} at {at}": measures(row) for (name, at), row in rows.items() if at != "scan"
        }
        captions = page.locator("#all-views figcaption").all_text_contents()
        assert [caption.split(" · ")[0] for caption in captions] == [
            f"Frame {view['frame']}, {view['role']}\nIoU {shown(view['mask_iou'])}"
            for name in names[1:]
            for view in reported.table("views", **where, generator=name, endpoint="anchor")
        ]
        assert rows["odd", "anchor"]["asset_sha256"] in page.text_content("#lineage")

        page.select_option("#object [name=at]:visible", "best_pose")
        assert "not scored at best_pose" in cards[1].text_content()
        # Of `odd`'s four endpoints this is the last, and each has two rows of error pictures.
        tiles = cards[2].locator("img").evaluate_all("all => all.map((one) => one.style.cssText)")
        assert "--column: 3;" in tiles[0] and "--row: 6; --rows: 8;" in tiles[1]
        visit(page, "#object?id=room/b/crate_1")
        assert cards[2].locator(".badge").text_content() == "missing"


def canvas_of(page):
    encoded = page.locator("canvas").screenshot()
    return np.asarray(Image.open(io.BytesIO(encoded)).convert("RGB")).astype(int)


def orange_share(picture):
    return (picture[..., 0] - picture[..., 2] > 40).mean()


def test_the_3d_view_loads_when_asked_for_and_orbits_by_keyboard(browser, index):
    with opened(browser, index, CHAIR, width=PHONE) as (page, asked):
        page.wait_for_selector("#cards article")
        assert not [url for url in asked if "/models/" in url]
        page.click("#orbit-open")
        page.wait_for_selector("canvas:focus")
        first = canvas_of(page)
        assert orange_share(first) > 0.03
        page.keyboard.press("ArrowLeft")
        assert (canvas_of(page) != first).any(axis=2).mean() > 0.03
        page.keyboard.press("0")
        assert (canvas_of(page) != first).any(axis=2).mean() < 0.001
        visit(page, f"{CHAIR}&orbit=box")
        assert orange_share(canvas_of(page)) > 1.1 * orange_share(first)
        visit(page, f"{CHAIR}&orbit=box&show=scan")
        assert orange_share(canvas_of(page)) == 0

        visit(page, "#twin?scene=room/a&generator=odd")
        assert page.locator("#twin-objects a").all_text_contents() == ["crate_1", "chair_1"]
        assert "1 object with no mesh" in page.text_content("#viewer-key")
        picture = canvas_of(page)
        y, x = np.median(np.argwhere(picture[..., 0] - picture[..., 2] > 40), axis=0)
        page.click("canvas", position={"x": x, "y": y})
        page.wait_for_url(f"**{CHAIR}")


def test_the_single_file_holds_pictures_3d_and_downloads(browser, reported, tmp_path):
    file = tmp_path / "sent.html"
    done = CliRunner().invoke(main, ["report", str(reported.results), "--single-file", str(file)])
    assert done.output == f"Wrote {file}: {file.stat().st_size / 1e6:.1f} MB\n"
    with opened(browser, file, f"{CHAIR}&orbit=made", width=PHONE) as (page, asked):
        assert orange_share(canvas_of(page)) > 0.03
        page.locator("#cards").scroll_into_view_if_needed()
        page.wait_for_function(LOADED)
        visit(page, "#ranking")
        with page.expect_download() as download:
            page.click("#ranking [download='ranking.pdf']")
        figure = reported.results / "report/figures/ranking.pdf"
        assert download.value.path().read_bytes() == figure.read_bytes()
        assert asked == [file.as_uri()]


def test_the_single_file_is_refused_with_the_fix(reported, tmp_path, monkeypatch):
    def refusal(results, out=tmp_path / "sent.html"):
        done = CliRunner().invoke(main, ["report", str(results), "--single-file", str(out)])
        assert done.exit_code == 1 and not out.exists()
        return done.output

    assert "Run the whole study first" in refusal(tmp_path)
    folder = shutil.copytree(reported.results / "report", tmp_path / "report")
    assert "inside the report's own folder" in refusal(tmp_path, folder / "sent.html")
    (folder / "figures/gaps.pdf").unlink()
    assert "gaps.pdf: the report links to it" in refusal(tmp_path)
    (folder / "index.html").write_text("<html></html>")
    assert "an earlier ObjectTwin wrote it" in refusal(tmp_path)
    monkeypatch.setattr(single_file, "MOST_BYTES", 100_000)
    assert "lower the study's `report.pictures`" in refusal(reported.results)


def test_a_long_list_loads_a_shard_at_a_time_and_says_how_to_get_pictures(browser, tmp_path):
    rows = [
        instance_row(f"s{n % 5}", n, by, score)
        for n in range(130)
        for by, score in (("scan", 1), ("g", n / 200))
    ]
    write_report(tmp_path / "report", made_up_results(tmp_path, rows), {})
    with opened(browser, tmp_path / "report/index.html", "#objects?page=6") as (page, asked):
        assert [row[0] for row in listed(page)] == [str(n) for n in range(100, 120)]
        page.click("#later")
        page.wait_for_selector("#page:has-text('7 of 7')")
        page.go_back()
        page.wait_for_function("scrollY > 500")  # where it was when Next was clicked
        page.go_forward()
        page.click("#list a:text-is('129')")
        assert page.locator("#cards .score").last.text_content() == "0.645"
        assert [url.rpartition("/")[2] for url in asked] == ["index.html", "index.js", "2.js"]
        assert "only 20 cm across" in page.inner_text("#small")
        told = page.inner_text("#unpictured")
        assert "report: {pictures: N}" in told and "130 covers every object" in told
        visit(page, "#twin")
        assert "none of its 5 scenes in 3D" in page.inner_text("#twin")


def test_a_scan_on_which_a_generator_scores_well_is_not_blamed_for_another(tmp_path):
    rows = [
        instance_row("s", n, by, score, endpoint=at, cut_edge_share=0.2)
        for n, scores in enumerate(({"g": 1, "h": 0.4, "box": 1}, {"g": 0.4, "h": 0.4, "box": 1}))
        for by, score in (scores | {"scan": 1}).items()
        for at in (["scan"] if by == "scan" else ["anchor", "fitted"])
    ]
    causes = causes_of(made_up_results(tmp_path, rows, baselines={"box": "box"}))
    assert [causes["d", "s", n, "h"].kind for n in "01"] == ["wrong shape", "poor scan"]
