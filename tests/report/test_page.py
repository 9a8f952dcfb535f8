"""The page, in Chromium."""

import shutil
import time

import pytest
from support.instance_rows import instance_row, random_rows
from support.made_up_report import made_up_results
from support.report_page import (
    assert_gaps_equal,
    assert_instance_equals,
    assert_list_equals,
    cells_of,
    listed,
    open_row,
    opened,
    shown,
    with_intervals,
)

from objecttwin.report.page import write_report


@pytest.fixture(scope="module")
def copy(reported, tmp_path_factory):
    return shutil.copytree(reported.results / "report", tmp_path_factory.mktemp("é #1") / "copy")


def test_a_copy_shows_the_tables_numbers(browser, reported, copy):
    tables = reported.results / "tables"
    with opened(browser, copy) as (page, _):
        assert_gaps_equal(page, tables)
        assert_list_equals(page, tables)
        page.select_option("#filter-cell", "room / odd")
        page.select_option("#filter-status", "visible")
        assert_instance_equals(page, tables, 0)
        assert "a/chair_1.glb" in page.text_content("#instance-lineage")
        assert str(reported.folder) not in page.content()

        primary = {"endpoint": "anchor", "measure": "mask_iou"}
        pairs = reported.table("paired", **primary)
        assert [row[4:] for row in cells_of(page, "#table-paired tbody tr")] == [
            [str(row[one]) for one in ("n_instances", "wins", "losses", "ties")]
            + with_intervals(row, "difference")
            for row in pairs
        ]
        where = primary | {"population": "conditional"}
        loso = {
            (one["generator"], one["scene_group"]): one for one in reported.table("loso", **where)
        }
        assert sorted(row[1:] for row in cells_of(page, "#table-scenes tbody tr")) == [
            [*key, str(row["n_instances"]), shown(row["gap"]), shown(loso.get(key, {}).get("gap"))]
            for row in reported.table("scenes", **where)
            for key in [(row["generator"], row["scene_group"])]
        ]
        terms = reported.table("decomposition", measure="mask_iou", population="conditional")
        assert {row[2]: row[3:] for row in cells_of(page, "#table-decomposition tbody tr")} == {
            row["term"].replace("_", " "): with_intervals(row, "gap") for row in terms
        }
        changes = {(row[1], row[2]): row[3:6] for row in cells_of(page, "#table-controls tbody tr")}
        where = {"generator": "odd", "endpoint": "best_pose", "measure": "mask_iou", "views": "all"}
        (fitted,) = reported.table("controls", **where)
        assert changes["odd", "best_pose (optimistic)"] == with_intervals(fitted, "change")
        assert changes["made", "best_pose (optimistic)"] == ["absent", "", ""]
        for link in page.eval_on_selector_all(
            ".files a", "all => all.map(a => a.attributes.href.value)"
        ):
            assert (copy / link).stat().st_size


def test_a_mark_lies_at_its_value_on_the_scale(browser, reported, copy):
    def middle(selector, n=0):
        box = page.locator(f"#gaps .forest {selector}").nth(n).bounding_box()
        return box["x"] + box["width"] / 2

    where = {"generator": "made", "endpoint": "anchor", "measure": "mask_iou"}
    (row,) = reported.table("gaps", **where, population="conditional")
    with opened(browser, copy) as (page, _):
        first, second = map(float, page.locator("#gaps .scale span").all_text_contents()[:2])
        start, step = middle(".scale span"), middle(".scale span", 1) - middle(".scale span")
        for mark, value in ((".point", row["gap"]), (".t", (row["t_low"] + row["t_high"]) / 2)):
            assert middle(mark) == pytest.approx(
                start + step * (value - first) / (second - first), abs=1
            )


def test_sorting_filtering_and_stepping_by_keyboard_on_a_phone(browser, copy):
    with opened(browser, copy, width=360) as (page, _):
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.text_content("#count") == "1 to 9 of 9; the filters hide 3 more"
        page.select_option("#filter-status", "")
        for descending in (True, False):
            page.press("[data-column=depth_l1_m] button", "Enter")
            depths = [row["depth"] for row in listed(page)]
            assert depths[-3:] == ["n/a"] * 3
            assert depths[:-3] == sorted(depths[:-3], key=float, reverse=descending)
        page.press("[data-column=cell] button", "Space")
        page.select_option("#filter-scene", "b")
        page.select_option("#filter-label", "crate")
        assert [(row["cell"], row["instance"], row["status"]) for row in listed(page)] == [
            ("room / box", "crate_1", "visible"),
            ("room / made", "crate_1", "visible"),
            ("room / odd", "crate_1", "missing"),
        ]
        open_row(page, 1)
        page.keyboard.press("ArrowRight")
        page.wait_for_selector("#instance-title:has-text('room / odd')")
        assert "There is no asset" in page.text_content("#instance-summary")
        page.keyboard.press("Escape")
        assert page.evaluate("document.activeElement.textContent") == "crate_1"
        page.fill("#filter-instance", "CHAIR")
        assert (listed(page), page.text_content("#count")) == ([], "No instance matches.")


def test_users_text_stays_text(browser, tmp_path):
    odd = ["</script><script>alert(1)</script>", '"><img src=x>', "a_b & 50%", "=1+1", r"$\no{$"]
    rows = [
        instance_row(text, text, by, score, label=text, domain=odd[1], note=text)
        for text in odd
        for by, score in (("scan", 1), (odd[0], 0.5), (odd[4], 0.4))
    ]
    write_report(tmp_path / "report", made_up_results(tmp_path, rows, warnings=odd), {})
    with opened(browser, tmp_path / "report") as (page, _):
        assert {row[2] for row in cells_of(page, "#table-labels tbody tr")} == set(odd)
        assert page.locator(".cautions p").all_text_contents() == odd
        for text in odd[:2]:
            page.select_option("#filter-label", text)
            assert [row["instance"] for row in listed(page)] == [text] * 2
        open_row(page, 0)
        assert f"Note: {odd[1]}" in page.text_content("#instance-summary")
        assert page.locator("img").count() == 0


def test_ten_thousand_instances_load_a_page_and_a_shard_at_a_time(browser, tmp_path):
    """With -s, this prints the times."""
    rows = random_rows(1, {"g": ["anchor"]}, sizes=[20] * 500)
    results, folder = made_up_results(tmp_path, rows), tmp_path / "report"
    start_s = time.process_time()
    write_report(folder, results, {})
    times = {"writing, CPU ms": 1000 * (time.process_time() - start_s)}
    with opened(browser, folder) as (page, asked):
        times["loading, ms"] = page.evaluate("performance.getEntries()[0].domComplete")
        page.select_option("#filter-status", "")
        assert page.text_content("#count") == "1 to 15 of 10,000"
        assert page.evaluate("document.querySelectorAll('*').length") < 3000
        assert sum((folder / one).stat().st_size for one in ("index.html", "data/index.js")) < 1.5e6
        times["sorting, ms"] = page.evaluate(
            """() => { const start = performance.now();
            document.querySelector('[data-column=gap] button').click();
            return performance.now() - start; }"""
        )
        open_row(page, 0)
        assert [url.rpartition("/")[2] for url in asked] == ["index.html", "index.js", "39.js"]
        best = min(
            scan["mask_iou"] - made["mask_iou"]
            for scan, made in zip(rows[::2], rows[1::2], strict=True)
        )
        assert cells_of(page, "#instance-scores tbody tr")[1][1] == shown(best)
    print({name: round(value) for name, value in times.items()})
