"""Reading a report in a browser, as a user would."""

from contextlib import contextmanager

from support.tiny_study import read_rows

LIST_COLUMNS = (
    *("instance", "gap", "cell", "scene", "label", "status"),
    *("iou", "coverage", "depth", "chamfer", "fscore"),
)


@contextmanager
def opened(browser, folder, width=1366):
    """The page, which must log nothing and ask for nothing outside its folder."""
    page, said, asked = browser.new_page(viewport={"width": width, "height": 800}), [], []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda one: said.append(str(one)))
    page.on("request", lambda request: asked.append(request.url))
    page.goto((folder / "index.html").as_uri())
    yield page, asked
    page.close()
    assert said == []
    assert [url for url in asked if not url.startswith(f"{folder.as_uri()}/")] == []


def cells_of(page, rows):
    return page.eval_on_selector_all(
        rows, "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def listed(page):
    rows = cells_of(page, "#list tbody tr")
    # A study with no surface measures lacks the last two.
    return [dict(zip(LIST_COLUMNS[: len(row) - 1], row[1:], strict=True)) for row in rows]


def all_listed(page):
    page.select_option("#filter-status", "")
    rows = listed(page)
    while page.is_enabled("#later"):
        page.click("#later")
        rows += listed(page)
    return rows


def open_row(page, n):
    page.locator("#list tbody button").nth(n).press("Enter")
    page.wait_for_selector("dialog[open]")


def shown(value, digits=3):
    return "n/a" if value is None else f"{value:z.{digits}f}"


def with_intervals(row, column):
    ends = ((row[f"{kind}_low"], row[f"{kind}_high"]) for kind in ("ci", "t"))
    spans = ("n/a" if low is None else f"[{shown(low)}, {shown(high)}]" for low, high in ends)
    return [shown(row[column]), *spans]


def measures(row):
    digits = {"mask_iou": 3, "coverage": 3, "depth_l1_m": 4, "chamfer_m": 4, "fscore": 3}
    return [shown(row[name], places) for name, places in digits.items()]


def assert_gaps_equal(page, tables):
    """The first screen's figures."""
    found = {}
    for row in cells_of(page, "#gaps .forest tbody tr"):
        if len(row) == 1:
            domain, _, generator = row[0].split()[:3]
            sentence = row[0]
        else:
            found[domain, generator, row[0]] = row[2:]
            assert row[0] != "anchor" or f"loses {row[2]} of MaskIoU" in sentence
    rows = read_rows(tables / "gaps.parquet", measure="mask_iou")
    expected = {}
    for row in sorted(rows, key=lambda row: row["population"], reverse=True):
        if row["endpoint"] in ("anchor", "bounds_anchor", "fitted"):
            figures = with_intervals(row, "gap")[: 1 if row["population"] == "complete" else 3]
            key = row["domain"], row["generator"], row["endpoint"]
            expected[key] = expected.get(key, []) + figures
    assert found == expected


def assert_list_equals(page, tables):
    rows = read_rows(tables / "instances.parquet")
    place = lambda row: (row["domain"], row["scene"], row["instance"])  # noqa: E731
    scans = {place(row): row["mask_iou"] for row in rows if row["endpoint"] == "scan"}
    expected = [
        [
            row["instance"],
            shown(scans[place(row)] - row["mask_iou"]),
            f"{row['domain']} / {row['generator']}",
            *(row[column] for column in ("scene", "label", "status")),
            *measures(row),
        ]
        for row in rows
        if row["endpoint"] == "anchor"
    ]
    found = [list(row.values()) for row in all_listed(page)]
    assert sorted(found) == sorted(expected)
    gaps = [float(row[1]) for row in found]
    assert gaps == sorted(gaps, reverse=True)


def assert_instance_equals(page, tables, n):
    """Opens the list's row `n`, which has pictures."""
    row = listed(page)[n]
    domain, generator = row["cell"].split(" / ")
    key = {"domain": domain, "generator": generator, "scene": row["scene"]}
    key["instance"] = row["instance"]
    open_row(page, n)
    found = {
        name.removesuffix(" (optimistic)"): scores
        for name, _, *scores, _ in cells_of(page, "#instance-scores tbody tr")[1:]
    }
    endpoints = read_rows(tables / "instances.parquet", **key)
    assert found == {one["endpoint"]: measures(one) for one in endpoints}
    captions = page.locator("#instance-views figcaption").all_text_contents()
    assert [caption.split("\nL1")[0] for caption in captions] == [
        f"{view['role']} {view['frame']}\nIoU {shown(view['mask_iou'])}"
        for endpoint in found
        for view in read_rows(tables / "views.parquet", **key, endpoint=endpoint)
    ]
    assert page.locator("dialog img").count() == 2 + len(endpoints) + 2 * len(captions)
    page.wait_for_function(
        "[...document.querySelectorAll('dialog img')].every(i => i.naturalWidth)"
    )
    assert (endpoints[0]["asset_sha256"] or "baseline") in page.text_content("#instance-lineage")
