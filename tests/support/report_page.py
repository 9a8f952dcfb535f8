"""Reading a report in a browser, as a user would."""

import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest

DESKTOP, PHONE = 1366, 390
# The software renderer remarks on its own speed.
_OF_THE_DRIVER = "GL Driver Message", "software WebGL"
# Whatever reaches past the window, or hides some of itself. A tile shows one square of a sheet.
_CUT_OFF = """[...document.querySelectorAll('body *:not(.tile, .tile *, option, select, svg *)')]
    .filter((one) => one.checkVisibility())
    .filter((one) => {
        const { left, right } = one.getBoundingClientRect();
        const clips = getComputedStyle(one).overflowX !== 'visible';
        return left < 0 || right > innerWidth + 0.5 || (clips && one.scrollWidth > one.clientWidth);
    }).map((one) => one.outerHTML.slice(0, 120))"""

# axe walks hidden views too, which takes most of its time, so they are emptied meanwhile.
_VIOLATIONS = """async () => {
    const hidden = [...document.querySelectorAll('.view')].filter((one) => !one.checkVisibility());
    const contents = hidden.map((one) => [...one.childNodes]);
    hidden.forEach((one) => one.replaceChildren());
    const { violations } = await axe.run({ resultTypes: ['violations'], preload: false });
    hidden.forEach((one, n) => one.replaceChildren(...contents[n]));
    return violations;
}"""


@cache
def _tab(browser):
    """One tab serves every test, since opening another costs a second of CPU."""
    page = browser.new_page()
    return page, page.context.new_cdp_session(page)


@contextmanager
def opened(browser, file, address="", width=DESKTOP, scheme="light", has_scripts=True):
    """The page, which must log nothing and ask for nothing outside its folder."""
    (page, session), said, asked = _tab(browser), [], []
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    session.send("Emulation.setScriptExecutionDisabled", {"value": not has_scripts})
    listeners = dict.fromkeys(
        ("console", "pageerror", "dialog", "requestfailed"), lambda one: said.append(str(one))
    ) | {"request": lambda request: asked.append(request.url)}
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.goto(file.as_uri() + address)
        yield page, asked
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        page.goto("about:blank")
    assert [one for one in said if not any(part in one for part in _OF_THE_DRIVER)] == []
    assert [url for url in asked if not url.startswith(f"{file.parent.as_uri()}/")] == []


def visit(page, address):
    """Follows a link, and waits until its view is drawn."""
    page.evaluate("(to) => { history.pushState(null, '', to); return follow(); }", address)


def cells_of(page, rows):
    return page.eval_on_selector_all(
        rows, "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def listed(page):
    """Gives each row of the list: its object's name and place, then each generator's score."""
    page.wait_for_selector("#count:not(:empty)")
    return page.eval_on_selector_all(
        "#list tbody tr",
        """rows => rows.map(row => [...row.querySelectorAll('a, th small, .score')]
            .map(one => one.textContent))""",
    )


def cut_off(page):
    return page.evaluate(_CUT_OFF)


def violations(page):
    """Gives what axe-core finds serious or critical in what is showing."""
    if not page.evaluate("'axe' in window"):
        page.add_script_tag(path=axe_core())
    found = page.evaluate(_VIOLATIONS)
    return [
        (one["id"], node["html"])
        for one in found
        for node in one["nodes"]
        if node["impact"] in ("serious", "critical")
    ]


@cache
def axe_core():
    probe = ["node", "-p", "require.resolve('axe-core/axe.min.js')"]
    found = shutil.which("node") and subprocess.run(probe, capture_output=True, text=True).stdout
    if not found:
        pytest.skip("needs node, and the npm package axe-core on NODE_PATH")
    return found.strip()


def shown(value, digits=3):
    return "n/a" if value is None else f"{value:z.{digits}f}"


def with_intervals(row, column):
    ends = ((row[f"{kind}_low"], row[f"{kind}_high"]) for kind in ("ci", "t"))
    spans = ("n/a" if low is None else f"[{shown(low)}, {shown(high)}]" for low, high in ends)
    return [shown(row[column]), *spans]


def measures(row):
    digits = {"fscore": 3, "mask_iou": 3, "coverage": 3, "depth_l1_m": 4, "chamfer_m": 4}
    return [shown(row[name], places) for name, places in digits.items()]
