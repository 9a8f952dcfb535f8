"""The label page in Chromium, and its server, with a stand-in segmenter."""

import http.client
import io
import json
import shutil
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
from PIL import Image
from support import layouts_room as room
from support.clicking import SCENE, ByColour, middle_of, true_ids, unlabelled
from support.layouts_files import put

from objecttwin.base.errors import InputError
from objecttwin.base.sheets import read_sheet
from objecttwin.labelling.server import Labelling, Server

COLUMNS = ["scene", "instance", "frame", "x", "y"], ["x2", "y2", "negative", "seen by"]
HOSTILE = '=1+1 <img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def domain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlabelled")
    domain = unlabelled(folder)
    shutil.copytree(folder / "captures" / SCENE, folder / "captures" / "second")
    return domain


@pytest.fixture
def study(domain, tmp_path):
    return put(tmp_path / "study.yaml", {"domains": {"room": domain | {"clicks": "clicks.csv"}}})


@contextmanager
def serving(study):
    labelling = Labelling(study, study.parent / "results", ByColour)
    with closing(labelling), Server(labelling) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def request(server, path, body=None, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        headers = {"Content-Type": "application/json"} | headers
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return (response := connection.getresponse()).status, response.read()


def adding(name, x, y):
    return {"action": "add", "name": name, "click": {"frame": 0, "x": x, "y": y}}


def saved(study):
    rows = read_sheet(study.with_name("clicks.csv"), *COLUMNS)
    return [{column: text for column, text in row.cells.items() if text} for row in rows]


def test_clicking_naming_undoing_and_resuming(browser, study):
    from playwright.sync_api import expect

    with serving(study) as server, browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server.url)
        expect(page.locator("#frame")).to_have_text("Frame 0 (1 of 11)")
        page.keyboard.press("ArrowRight")
        page.wait_for_function("() => photograph.loaded?.endsWith('frame=1')")
        stage = page.locator("#photograph").bounding_box()
        scale = stage["width"] / room.SHAPE[1]

        def on_screen(x, y):
            return stage["x"] + (x + 0.5) * scale, stage["y"] + (y + 0.5) * scale

        x, y = middle_of("bench", 1)
        with page.expect_response(lambda response: "/mask" in response.url) as answer:
            page.mouse.click(*on_screen(x, y))
        mask = np.array(Image.open(io.BytesIO(answer.value.body())))[..., 3] > 0
        assert np.array_equal(mask, true_ids(1) == room.LABELS.index("bench"))
        first = {"scene": SCENE, "instance": "object_1", "frame": "1", "x": str(x), "y": str(y)}
        assert saved(study) == [first]
        for picture in ("#mask", "#extents", "#solid"):
            expect(page.locator(picture)).to_be_visible(timeout=60_000)

        page.mouse.click(*on_screen(*middle_of("jar", 1)), button="right")
        expect(page.locator(".mark")).to_have_count(2)
        assert saved(study)[1]["negative"] == "yes"
        page.locator(".mark.negative").click()
        expect(page.locator(".mark")).to_have_count(1)
        page.keyboard.press("r")
        page.keyboard.insert_text(HOSTILE)
        page.keyboard.press("Enter")
        expect(page.locator("#objects span")).to_have_text([HOSTILE])
        assert "'=1+1" in study.with_name("clicks.csv").read_text(encoding="utf-8")

        page.keyboard.press("n")
        page.mouse.move(*on_screen(90, 80))
        page.mouse.down()
        page.mouse.move(*on_screen(60, 40))
        page.mouse.up()
        expect(page.locator("#objects span")).to_have_text([HOSTILE, "object_1"])
        assert page.evaluate("() => new Set(state.objects.map(one => `${one.colour}`)).size") == 2
        kept = [
            first | {"instance": HOSTILE},
            first | {"x": "60", "y": "40", "x2": "90", "y2": "80"},
        ]
        assert saved(study) == kept
        page.keyboard.press("Delete")
        expect(page.locator("#objects span")).to_have_count(1)
        page.keyboard.press("z")
        expect(page.locator("#objects span")).to_have_count(2)
        assert saved(study) == kept

        with serving(study) as resumed:
            page.goto(resumed.url)
            expect(page.locator("#objects span")).to_have_text([HOSTILE, "object_1"])
            page.select_option("#scene", "room/second")
            expect(page.locator("#objects span")).to_have_count(0)
        assert (errors, page.locator("#objects img").count()) == ([], 0)


def test_saving_keeps_other_scenes_bad_rows_extra_columns_and_outside_edits(study):
    text = f"Scene;instance;seen by;frame;x;y\nsecond;mug;Ann;0;5;6\n{SCENE};odd;Bo;0;?;6\n"
    sheet = put(study.with_name("clicks.csv"), text)
    before, (x, y) = saved(study), middle_of("bench", 0)
    with serving(study) as server:
        state = json.loads(request(server, "/change?scene=0", adding("bench", x, y))[1])
        assert state["faults"] == ["clicks.csv, line 3: x is '?'. Write a plain number."]
        assert saved(study)[:2] == before and saved(study)[2]["instance"] == "bench"
        put(sheet, sheet.read_text(encoding="utf-8").replace("Ann", "Cy"))
        request(server, "/change?scene=0", {"action": "undo"})
        assert saved(study) == [before[0] | {"seen by": "Cy"}, before[1]]
        for refused in (adding("far", 999, 5), adding("ODD", x, y), adding("a\nb", x, y)):
            assert request(server, "/change?scene=0", refused)[0] == 409
        assert len(saved(study)) == 2


def test_a_change_that_is_undone_at_once_does_not_stop_the_lifting(study):
    def finished(server):
        for _ in range(600):
            state = json.loads(request(server, "/state?scene=0")[1])
            if state["faults"] or all(one["is_finished"] for one in state["objects"]):
                return state
            time.sleep(0.05)

    with serving(study) as server:
        request(server, "/change?scene=0", adding("bench", *middle_of("bench", 0)))
        finished(server)
        request(server, "/change?scene=0", adding("jar", *middle_of("jar", 0)))
        time.sleep(0.02)
        request(server, "/change?scene=0", {"action": "undo"})
        time.sleep(1)
        state = finished(server)
    assert ([one["name"] for one in state["objects"]], state["faults"]) == (["bench"], [])


def test_only_its_own_page_is_answered(study):
    with serving(study) as server:
        assert server.server_address[0] == "127.0.0.1"
        port, change = server.server_port, adding("bench", *middle_of("bench", 0))
        rebound = {"Host": f"other.test:{port}", "Origin": f"http://other.test:{port}"}
        for headers in (
            {"Origin": "http://other.test"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Host": f"127.0.0.1.other.test:{port}"},
            rebound,
        ):
            assert request(server, "/change?scene=0", change, **headers)[0] == 403
            assert request(server, "/photograph?scene=0&frame=0", **headers)[0] == 403
        assert (
            request(server, "/change?scene=0", change, **{"Content-Type": "text/plain"})[0] == 400
        )
        assert not study.with_name("clicks.csv").exists()
        assert request(server, "/change?scene=0", change, Origin=server.url[:-1])[0] == 200


def test_a_study_that_takes_no_clicks_is_told_the_key(domain, tmp_path):
    study = put(tmp_path / "study.yaml", {"domains": {"room": domain}})
    with pytest.raises(InputError, match=r"Add `clicks: clicks\.csv`"):
        Labelling(study, tmp_path, ByColour)
