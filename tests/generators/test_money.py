"""What is counted, what needs consent, and what never causes a second purchase."""

import hashlib
import io
import shutil

import pytest
from click.testing import CliRunner
from PIL import Image
from support.task_server import error
from support.tiny_study import file_bytes, frames_domain, furniture, write_scene

from objecttwin.base.errors import InputError
from objecttwin.cli import main
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.generators.images import pixel_digest
from objecttwin.generators.keys import Completion, Generator
from objecttwin.generators.ledger import Ledger
from objecttwin.steps.planner import Planner


def add_domain(study):
    write_scene(study.folder / "more" / "b", furniture(1))
    study.content["domains"]["hall"] = frames_domain("more")


def test_the_limit_spans_domains_generators_and_completion(study, tasks, edits, capsys):
    add_domain(study)
    study.complete_with(edits)
    study.use("one", "tripo", tasks)
    study.use("same", "tripo", tasks, poll_s=0.002)
    study.use("two", "tripo", tasks, seed=2)
    study.content["max_requests"] = 11  # four instances, each completed and made twice
    with pytest.raises(InputError, match="needs 12 paid requests, and `max_requests` is 11"):
        study.run()
    assert "Paid requests to make: at most 12 (completion 4, " in capsys.readouterr().out
    assert not tasks.requests
    assert not edits.requests
    study.content["max_requests"] = 12
    study.run()
    assert (edits.charged.total(), [*tasks.charged.values()]) == (4, [2] * 4)


def test_a_cell_pays_only_for_itself(study, tasks):
    add_domain(study)
    del study.content["max_requests"]
    study.use("one", "tripo", tasks, max_requests=2)
    study.use("two", "tripo", tasks, max_requests=3, seed=2)
    study.run("cell", "hall", "one")
    assert tasks.charged.total() == 2
    with pytest.raises(InputError, match=r"needs 4 .* `generators.two.max_requests` is 3"):
        study.run()
    planner = Planner(study.file, Layout(study.results))
    planner.plan(job_name("cell", "hall", "two"))
    with pytest.raises(InputError, match="one cell at a time"):
        planner.plan(job_name("cell", "room", "two"))


def test_the_limit_on_tasks_at_once_spans_scenes(study, tasks):
    study.add_scene("b", 1)
    tasks.polls_needed = 10
    study.use("made", "tripo", tasks, concurrency=3)
    study.run()
    assert (tasks.most_at_once, tasks.charged.total()) == (3, 4)


@pytest.mark.parametrize("is_completed", [False, True])
def test_a_changed_crop_needs_consent(study, tasks, edits, is_completed):
    study.use("made", "tripo", tasks)
    if is_completed:
        study.complete_with(edits)
    study.run()
    study.content["protocol"]["crop_margin"] = 0.3
    with pytest.raises(InputError, match=r"changed for 2 .*room/a/chair_1.*--rebuy changed"):
        study.run(rebuy=["unknown"])
    assert (tasks.charged.total(), edits.charged.total()) == (2, 2 * is_completed)
    study.run(rebuy=["changed"])
    study.content["protocol"]["crop_margin"] = 0.2
    with pytest.raises(InputError, match="--rebuy changed"):
        study.run()
    del study.content["protocol"]["crop_margin"]
    study.run()
    assert (tasks.charged.total(), edits.charged.total()) == (4, 4 * is_completed)


def test_a_new_prompt_asks_before_the_completions_are_bought(study, tasks, edits):
    study.use("made", "tripo", tasks)
    study.complete_with(edits)
    study.run()
    study.complete_with(edits, prompt="Another {label}")
    with pytest.raises(InputError, match=r"generators.made: the input has changed"):
        study.run()
    assert edits.charged.total() == 2


def test_nothing_else_buys_again(study, tasks, edits, monkeypatch, tmp_path):
    settings = study.use("made", "tripo", tasks)
    study.complete_with(edits)
    study.run()
    table = study.anchored("made")
    for name in ("TRIPO_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    assert study.run().started == []
    study.content["max_requests"] = 0
    study.content["generators"] = {"renamed": settings | {"concurrency": 4}}
    study.run()
    store = study.results / "store"
    pruned = CliRunner().invoke(main, ["store", str(study.results), "--prune"]).output
    assert "never pruned" in pruned
    assert "Removed 0" not in pruned
    assert [one.state for one in Ledger(store).purchases()] == ["done"] * 4

    Ledger(store).purchases("tripo")[0].result.write_bytes(b"damaged")
    study.run()
    shutil.rmtree(store)
    study.run()
    store.rename(kept := tmp_path / "kept")
    shutil.rmtree(study.results)
    study.content["generators"] = {"made": settings}
    study.run(store=kept)
    assert study.anchored("made") == table
    assert (len(tasks.requests["create"]), len(edits.requests["create"])) == (2, 2)


def test_a_damaged_record_is_not_taken_for_a_request_never_made(study, tasks):
    study.use("made", "tripo", tasks)
    study.run()
    purchase = Ledger(study.results / "store").purchases()[0]
    purchase.record_file.write_text("{")
    purchase.result.unlink()
    shutil.rmtree(study.results / "provenance" / "generate")
    with pytest.raises(InputError, match="is damaged"):
        study.run()
    assert tasks.charged.total() == 2


def test_a_forgotten_store_is_not_paid_for_again(study, tasks, tmp_path):
    study.use("made", "tripo", tasks)
    tasks.inject("create", lambda work: work(), error(403, 2010, "no credit"))
    with pytest.raises(InputError, match="no credit"):
        study.run(store=tmp_path / "kept")
    for _ in range(2):
        with pytest.raises(InputError, match=r"1 of .*--store .*kept"):
            study.run()
    study.run(store=tmp_path / "kept")
    assert [*tasks.charged.values()] == [1, 1]


def test_a_mesh_outlives_its_record(study, tasks):
    study.use("made", "tripo", tasks)
    study.run()
    Ledger(study.results / "store").purchases()[0].record_file.write_text("{")
    for _ in range(2):
        shutil.rmtree(study.results / "work")
        study.run()
    assert (study.statuses("made"), tasks.charged.total()) == (["visible"] * 2, 2)


def test_a_mesh_that_seems_damaged_is_not_deleted(study, tasks):
    study.use("made", "tripo", tasks)
    study.run()
    purchase = Ledger(study.results / "store").purchases()[0]
    purchase.result.write_bytes(kept := purchase.result.read_bytes() + b" ")
    shutil.rmtree(study.results / "assets")
    tasks.polls_left.clear()  # the service has forgotten the task
    with pytest.raises(InputError, match="2001"):
        study.run()
    assert kept in [file.read_bytes() for file in purchase.folder.iterdir()]


def test_keys_are_of_pixels_and_settings_and_never_change(tmp_path):
    image = Image.new("RGBA", (2, 1), (1, 2, 3, 4))
    pixels = hashlib.sha256(b"2x1:\1\2\3\4\1\2\3\4").hexdigest()
    for level in (0, 9):
        image.save(buffer := io.BytesIO(), "PNG", compress_level=level)
        assert pixel_digest(buffer.getvalue()) == pixels
    for service, request in {
        "tripo": '{"model":"v3.1-20260211","seed":1234,"service":"tripo","texture":true}',
        "hunyuan_cloud": '{"model":"3.0","service":"hunyuan_cloud","texture":true}',
    }.items():
        text = f'{{"pixels_sha256":"{pixels}","request":{request}}}'
        key = hashlib.sha256(text.encode()).hexdigest()
        purchase = Ledger(tmp_path).purchase(Generator(service=service).request, pixels)
        assert purchase.folder == tmp_path / "paid" / "v1" / service / key
    assert Completion(service="openai", model="m").request == {
        "service": "openai",
        "model": "m",
        "size": "1024x1024",
        "transparent": True,
        "prompt": "Show this object whole. Fill in the parts that are hidden or cut off, and keep "
        "the viewpoint, proportions, colours and every visible part as they are. Show nothing "
        "else, and no shadow, on a plain background.",
    }


def test_what_was_paid_for_outlives_its_scene_and_even_the_store(study, tasks):
    study.add_scene("b", 1)
    study.use("made", "tripo", tasks)
    study.run()
    bought = file_bytes(study.results / "assets/room/made/b")
    study.content["domains"]["room"]["exclude"] = {"b": "for now"}
    study.run()
    assert not (study.results / "assets/room/made/b").exists()
    assert file_bytes(study.results / "outdated/kept/assets/room/made/b") == bought
    shutil.rmtree(study.results / "store")
    del study.content["domains"]["room"]["exclude"]
    study.run()
    assert file_bytes(study.results / "assets/room/made/b") == bought
    assert tasks.charged.total() == 4
