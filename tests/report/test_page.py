"""The verdict, the sections, and how the whole page behaves, in Chromium."""

import pytest
from support.instance_rows import instance_row, random_rows
from support.made_up_report import made_up_results
from support.report_page import (
    DESKTOP,
    PHONE,
    cells_of,
    cut_off,
    listed,
    opened,
    shown,
    violations,
    visit,
    with_intervals,
)

from objecttwin.report.page import write_report
from objecttwin.report.verdict import verdict_of

ORBIT = "#object?id=room/a/chair_1&orbit=made"
# Gives the number of views that show.
UNFOLD = """document.querySelectorAll('details').forEach((one) => (one.open = true));
    [...document.querySelectorAll('.view')].filter((one) => one.checkVisibility()).length"""
NO_WEBGL = "() => { HTMLCanvasElement.prototype.getContext = () => null; }"


def test_the_verdict_comes_first_and_needs_no_script(browser, tmp_path):
    results = made_up_results(tmp_path, random_rows(1, {"g": ["anchor"], "h": ["anchor"]}))
    write_report(tmp_path / "report", results, {})
    verdict, file = verdict_of(results), tmp_path / "report/index.html"
    with opened(browser, file, has_scripts=False) as (page, asked):
        assert page.locator("h1").first.text_content() == verdict.sentences[0]
        text = page.inner_text("#verdict")
        for line in (*verdict.sentences[1:], *verdict.doubts, *verdict.terms.values()):
            assert line.replace("`", "") in text
        assert cells_of(page, "#table-verdict tr") == [verdict.header, *verdict.rows]
        assert page.is_visible("#ranking") and not page.is_visible("#objects")
        assert asked == [file.as_uri()]


def test_the_sections_show_the_tables_numbers(browser, reported, index):
    with opened(browser, index, "#gaps") as (page, _):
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
        links = "all => all.map(a => a.attributes.href.value)"
        for link in page.eval_on_selector_all("a[href]:not([href^='#'])", links):
            assert (index.parent / link).stat().st_size
        assert str(reported.folder) not in page.content()
        best = reported.table("ranking", rank=1)[0]
        assert page.locator("#table-main_table b").first.text_content() == shown(best["score"])
        assert (index.parent / "paper/methods.txt").read_text() in page.text_content("#paper")

        def middle(selector, n=0):
            box = page.locator(f"#gaps .forest {selector}").nth(n).bounding_box()
            return box["x"] + box["width"] / 2

        # A mark lies at its value on the scale.
        (row,) = reported.table("gaps", **primary, generator="made", population="conditional")
        first, second = map(float, page.locator("#gaps .scale span").all_text_contents()[:2])
        start, step = middle(".scale span"), middle(".scale span", 1) - middle(".scale span")
        for mark, value in ((".point", row["gap"]), (".t", (row["t_low"] + row["t_high"]) / 2)):
            assert middle(mark) == pytest.approx(
                start + step * (value - first) / (second - first), abs=1
            )


@pytest.mark.parametrize(
    ("width", "scheme", "audited"),
    [
        (DESKTOP, "light", ["#verdict", "#objects", "#ranking", ORBIT]),
        (PHONE, "dark", ["#verdict", "#objects", "#twin", "#paper"]),
    ],
)
def test_nothing_is_cut_off_and_axe_finds_nothing_serious(browser, index, width, scheme, audited):
    with opened(browser, index, width=width, scheme=scheme) as (page, _):
        names = page.eval_on_selector_all(".view", "all => all.map((one) => '#' + one.id)")
        assert {"#verdict", "#objects", "#twin", "#ranking", "#gaps", "#paper"} < {*names}
        for address in (*names, ORBIT) if width == PHONE else audited:
            visit(page, address)
            if address in audited:
                assert violations(page) == [], address
            assert page.evaluate(UNFOLD) == 1
            assert cut_off(page) == [], address


def test_a_link_a_reload_and_back_keep_the_view(browser, index):
    with opened(browser, index) as (page, _):
        page.click("#by-cause tr:has-text('odd') [data-label=missing] a")
        absent = listed(page)
        assert [row[2:] for row in absent] == [["0.000"]] * 3
        page.type("[name=q]", "crate")
        page.reload()
        assert listed(page) == [row for row in absent if row[0] == "crate_1"]
        assert page.input_value("#objects [name=generator]") == "odd"
        page.click("#list tbody tr:has-text('room / b')")
        page.select_option("#object [name=at]:visible", "anchor")
        page.reload()
        page.wait_for_selector("#cards article")
        assert page.title().startswith("crate_1") and "room / b" in page.inner_text("#object")
        assert page.input_value("#object [name=at]:visible") == "anchor"
        for _ in ("the placement", "the object", "the whole search"):
            page.go_back()
        page.wait_for_selector("#count:has-text('3 of 4')")
        assert (listed(page), page.input_value("[name=q]")) == (absent, "")
        page.go_back()
        page.wait_for_selector("#verdict")

        visit(page, "#object?id=room/a/gone")
        assert "no object of that name" in page.inner_text("[role=alert]")
        for address, view in (("#instances", "#objects"), ("#no-such-view", "#verdict")):
            visit(page, address)
            assert page.is_visible(view)


def test_the_keyboard_alone_reaches_an_object_and_comes_back_even_without_webgl(browser, index):
    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            if page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {selector}")

    with opened(browser, index, width=PHONE) as (page, asked):
        page.evaluate(NO_WEBGL)
        tab_to("[href='#objects']")
        second = listed(page)[1]
        tab_to("#list tbody a")
        page.wait_for_selector("#object h1:focus")
        tab_to("#orbit-open")
        page.wait_for_selector("#orbit select:focus")
        assert "needs WebGL" in page.inner_text(".stage [role=status]")
        assert not [url for url in asked if "/models/" in url]
        page.press("#next", "Enter")
        page.wait_for_selector("#previous[href]")
        page.press("#back", "Enter")
        focused = page.wait_for_selector("#list tbody tr:focus-within")
        assert focused.text_content().startswith("".join(second[:2]))


def test_users_text_stays_text(browser, tmp_path):
    odd = ["</script><script>alert(1)</script>", '"><img src=x>', "a_b & 50%", "=1+1", r"$\no{$"]
    odd[0] += " v2. b: c"
    odd += ["a/b#c?d" + 12 * "long_"]
    rows = [
        instance_row(text, text, by, score, label=text, domain=odd[1], note=text)
        for text in odd
        for by, score in (("scan", 1), (odd[0], 0.5), (odd[5], 0.4))
    ]
    write_report(tmp_path / "report", made_up_results(tmp_path, rows, warnings=odd), {})
    with opened(browser, tmp_path / "report/index.html", width=PHONE) as (page, _):
        assert page.text_content("h1").startswith(odd[0])
        assert page.text_content("h1 span").startswith("MaskIoU")
        assert {row[2] for row in cells_of(page, "#table-labels tbody tr")} == set(odd)
        assert page.locator("#warnings .of-run").all_text_contents() == odd
        assert cut_off(page) == []
        for text in odd[0], odd[2], odd[5]:
            visit(page, "#objects")
            page.select_option("[name=label]", text)
            assert [row[0] for row in listed(page)] == [text]
            assert cut_off(page) == []
            page.click("#list tbody a")
            page.wait_for_selector("#cards article")
            assert page.text_content("#object h1") == text
            assert f"Note: {text}" in page.text_content("#cards")
            assert cut_off(page) == []
        assert page.locator("img").count() == 0
