"""Each service's contract, and the way from capture to paired gap."""

import hashlib
import io
import re
import shutil
import sys
import time

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from support import edit_server, signed_server
from support.auditing import Audit, flipped
from support.blocking_server import FAILURE, BlockingServer
from support.loopback_server import Answer, after_working
from support.tiny_study import chair, read_rows, write_asset

from objecttwin.base.errors import InputError
from objecttwin.base.needs import Needs
from objecttwin.cli import main
from objecttwin.generators.faults import GenerationFailed
from objecttwin.generators.images import matted
from objecttwin.generators.keys import Generator
from objecttwin.generators.ledger import Ledger
from objecttwin.generators.order import Line
from objecttwin.study.loading import load_study


def usual(work):
    return work()


def digests(folder):
    return {file.stem: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.iterdir()}


def test_paired_generators_get_one_completed_image(study, tasks, blocking, edits):
    study.complete_with(edits, prompt="The whole {label}")
    study.use("far", "tripo", tasks, seed=7, face_count=5000)
    study.use("near", "hunyuan", blocking, steps=20)
    study.run()
    completed = digests(study.results / "completed" / "room" / "a")
    assert tasks.charged == blocking.charged == dict.fromkeys(completed.values(), 1)
    assert edits.charged.keys() == {*digests(study.results / "inputs" / "room" / "a").values()}
    for generator in ("far", "near"):
        assert {k: row["input_sha256"] for k, row in study.anchored(generator).items()} == completed
    (pair,) = study.table("paired", endpoint="anchor", measure="mask_iou")
    assert (pair["n_instances"], pair["same_input"]) == (2, "yes")
    alpha = np.zeros((160, 160))
    alpha[60:100, 40:120] = 255
    image = Image.open(study.results / "completed" / "room" / "a" / "chair_1.png")
    assert (np.array(image)[..., 3] == alpha).all()

    sent = tasks.requests["create"][0].json()
    assert (sent["model"], sent["model_seed"], sent["face_limit"]) == ("v3.1-20260211", 7, 5000)
    assert blocking.requests["create"][0].json()["num_inference_steps"] == 20
    form = edits.requests["create"][0].form()
    assert (form["model"], form["prompt"]) == (b"painter-1", b"The whole chair")

    assert "paired generators had one input" in Audit(study.results, "--recompute", 1).passes().text
    lineage = Audit(study.results, "--instance", "room/a/chair_1").text
    assert lineage.count(f"generator's input: sha256 {completed['chair_1'][:12]}") == 2
    for told in ('model="painter-1"', 'prompt="The whole chair"', "task task-0", "seed=7"):
        assert told in lineage
    for name in ("assets/room/far/a/chair_1.glb", "completed/room/a/crate_1.png"):
        with flipped(study.results / name, 60):
            Audit(study.results).names("altered", study.results / name)
    (study.results / "assets/room/far/a/chair_1.glb").write_bytes(b"lost")
    study.run()
    Audit(study.results).passes()
    assert tasks.charged.total() == 2


def test_the_filter_keeps_crops_from_services_only(study, tasks):
    study.use("called", "tripo", tasks)
    study.content["generators"]["own"] = {"assets": "assets/{scene}/{instance}.glb"}
    study.content["protocol"]["crop_min_px"] = 500
    study.run()
    assert not tasks.requests
    for row in study.anchored("called").values():
        assert (row["status"], row["input_sha256"]) == ("missing", None)
        assert row["note"].startswith("crop filtered: ")
    assert study.statuses("own") == ["visible"] * 2


def test_a_refused_completion_is_missing_for_every_generator(study, tasks, edits):
    study.use("made", "tripo", tasks)
    study.complete_with(edits)
    edits.inject("create", edit_server.error(429, "insufficient_quota"))
    with pytest.raises(InputError, match="insufficient_quota"):
        study.run()
    by_address = after_working(Answer(200, {"data": [{"url": f"{edits.url}/kept.png"}]}))
    busy = edit_server.error(429, "rate_limit_exceeded")
    edits.inject("create", edit_server.error(400, "moderation_blocked"), busy, by_address)
    study.run()
    rows = study.anchored("made")
    assert rows["chair_1"]["note"] == "completion failed: openai: moderation_blocked: no"
    assert (rows["crate_1"]["status"], tasks.charged.total()) == ("visible", 1)


def test_a_completion_that_breaks_off_is_not_repeated(study, tasks, edits):
    study.use("made", "tripo", tasks)
    study.complete_with(edits)
    edits.inject("create", lambda work: work()._replace(sent_bytes=50))
    for _ in range(2):
        with pytest.raises(InputError, match="outcome is unknown"):
            study.run()
    assert edits.charged.total() == 1


def test_a_404_is_a_failure_only_from_a_server_that_works(study, blocking):
    settings = study.use("made", "hunyuan", blocking, model="mini", base_url=f"{blocking.url}/x")
    with pytest.raises(InputError, match=r"HTTP 404.*Not Found"):
        study.run()
    settings["base_url"] = blocking.url
    blocking.inject("create", FAILURE, FAILURE)
    with pytest.raises(InputError, match="fails on every image"):
        study.run()
    blocking.inject("create", usual, FAILURE, FAILURE)  # it breaks half way
    with pytest.raises(InputError, match="fails on every image"):
        study.run()
    blocking.inject("create", FAILURE, usual, FAILURE, usual)
    study.run()
    rows = study.anchored("made")
    assert rows["chair_1"]["status"] == "visible"
    assert rows["crate_1"]["note"] == "hunyuan: the server made no mesh of this image"


@pytest.mark.parametrize(
    ("answers", "statuses"),
    [
        ([FAILURE], ["visible", "visible"]),
        ([usual, FAILURE], ["visible", "visible"]),
        ([FAILURE, usual, usual, FAILURE], ["missing", "visible"]),
    ],
    ids=["out of memory at first", "and later", "the first image is at fault"],
)
def test_a_404_counts_only_if_it_comes_again(study, blocking, answers, statuses):
    study.use("made", "hunyuan", blocking)
    blocking.inject("create", *answers)
    study.run()
    assert study.statuses("made") == statuses


def test_a_server_that_makes_nothing_is_not_sent_the_whole_study(study, blocking):
    for variant, scene in enumerate("bc", 1):
        study.add_scene(scene, variant)
    study.use("made", "hunyuan", blocking, texture=True)
    blocking.inject("create", *[FAILURE] * 6)
    with pytest.raises(InputError, match=r"--enable_tex(?s:.*)--give-up"):
        study.run()
    assert len(blocking.requests["create"]) == 5
    assert "failed" not in {one.state for one in Ledger(study.results / "store").purchases()}


def test_an_image_that_hangs_the_server_can_be_given_up(study, blocking):
    settings = study.use("made", "hunyuan", blocking, time_limit_s=0.05)
    blocking.inject("create", lambda _: time.sleep(0.5))
    with pytest.raises(InputError, match=r"chair_1: no answer within(?s:.*)--give-up") as caught:
        study.run()
    assert "pay" not in str(caught.value).replace(str(study.folder), "")
    key = re.search(r"KEY (\w{12})", str(caught.value))[1]
    CliRunner().invoke(main, ["paid", "--results", str(study.results), key, "--give-up"])
    settings["time_limit_s"] = 60
    study.run()
    assert study.statuses("made") == ["missing", "visible"]


def test_no_server_is_given_the_meshes_of_another_in_silence(study, blocking, capsys):
    with BlockingServer() as other:
        study.use("one", "hunyuan", blocking, model="mini")
        study.use("two", "hunyuan", other, model="mini")
        with pytest.raises(InputError, match="its own `model`"):
            study.run()
        moved = study.content["generators"].pop("two")
        study.run()
        assert "by the server" not in (study.results / "summary.json").read_text()
        study.content["generators"]["one"] = moved
        study.run()
    assert not other.requests
    assert f"keeping results from {blocking.url}" in capsys.readouterr().out
    assert f"made by the server at {blocking.url}" in (study.results / "summary.json").read_text()


def test_a_cell_of_generated_assets_has_its_controls(study, blocking, tasks):
    study.use("made", "hunyuan", blocking)
    study.use("other", "tripo", tasks)
    write_asset(study.asset("a", "chair_1"), chair(0.3))  # what the servers give
    write_asset(study.asset("a", "crate_1"), chair(0.3))
    study.content["generators"]["own"] = {"assets": "assets/{scene}/{instance}.glb"}
    study.content["controls"] = ["hybrid"]
    scores = []
    for generator in ("made", "own"):
        study.run("cell", "room", generator)
        table = study.results / "cells" / "room" / generator / "instances.parquet"
        rows = read_rows(table, endpoint="hybrid")
        scores.append([(row["status"], row["mask_iou"], row["world_from_asset"]) for row in rows])
    assert scores[0] == scores[1]
    assert [status for status, *_ in scores[0]] == ["visible"] * 2
    assert not tasks.requests


def test_two_open_servers_are_two_generators(study, blocking):
    with BlockingServer() as other:
        study.use("two", "hunyuan", blocking)
        study.use("two point one", "hunyuan", other)
        study.run()
        shutil.rmtree(study.results / "work")
        study.run()
    assert (blocking.charged.total(), other.charged.total()) == (2, 2)


def test_tencent_cloud(study, signed, monkeypatch):
    pytest.importorskip("tencentcloud.ai3d", exc_type=ImportError)
    study.use("made", "hunyuan_cloud", signed, model="3.1", texture=False)
    with pytest.raises(InputError, match="min_side_px: 128"):
        study.run()
    study.content["completion"] = {"min_side_px": 128}
    with monkeypatch.context() as patch:
        patch.setenv("TENCENTCLOUD_SECRET_ID", "a-wrong-id")
        with pytest.raises(InputError, match=r"AuthFailure.*Credential=\[key\]"):
            study.run()
    busy = signed_server.error("RequestLimitExceeded.JobNumExceed")
    signed.inject("create", busy, after_working(signed_server.error("InternalError")))
    with pytest.raises(InputError, match="outcome is unknown"):
        study.run()
    code = "OperationDenied.ImageIllegalDetected"
    failed = signed_server.response(Status="FAIL", ErrorCode=code, ErrorMessage="odd")
    signed.inject("poll", Answer(502), signed_server.response(Status="RUN"), failed)
    study.run(rebuy=["unknown"])
    rows = study.anchored("made")
    assert rows["chair_1"]["note"] == f"hunyuan_cloud: {code}: odd"
    assert rows["crate_1"]["status"] == "visible"
    assert signed.charged == {
        rows["chair_1"]["input_sha256"]: 2,
        rows["crate_1"]["input_sha256"]: 1,
    }
    sent = signed.requests["create"][-1].json()
    assert (sent["Model"], sent["GenerateType"]) == ("3.1", "Geometry")


def test_a_fault_inside_tencent_cloud_is_not_the_models(study, signed):
    pytest.importorskip("tencentcloud.ai3d", exc_type=ImportError)
    study.use("made", "hunyuan_cloud", signed)
    study.content["completion"] = {"min_side_px": 128}
    code = "FailedOperation.InnerError"
    signed.inject("poll", signed_server.response(Status="FAIL", ErrorCode=code, ErrorMessage="no"))
    with pytest.raises(InputError, match=r"InnerError(?s:.*)--give-up"):
        study.run()


def png(pixels):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def test_matting():
    framed = np.full((9, 9, 3), 255)
    framed[2:7, 2:7], framed[4, 4] = 0, 255  # white within the object is the object's
    assert (np.array(Image.open(io.BytesIO(matted(png(framed)))))[..., 3] > 0).sum() == 25
    own = np.array(Image.open(io.BytesIO(matted(png([[[9, 9, 9, 20], [7, 7, 7, 250]]])))))
    assert own.tolist() == [[[255, 255, 255, 0], [7, 7, 7, 255]]]
    noise = np.random.default_rng(0).integers(256, size=(9, 9, 3))
    for pixels, told in ((noise, "neither alpha"), (np.zeros((9, 9, 3)), "blank")):
        with pytest.raises(GenerationFailed, match=told):
            matted(png(pixels))


@pytest.mark.parametrize(
    ("entry", "told"),
    [
        ("{service: Tripo}", "add `max_requests`"),
        ("{service: hunyuan_cloud, seed: 1}", "does not take seed"),
        ("{assets: a.glb, seed: 1}", "only a `service` takes seed"),
        ("{service: tripo, base_url: 'http://host.invalid'}", "only by https"),
        ("{service: hunyuan, base_url: 'http://me:hush@host.invalid'}", "no password"),
        ("{service: hunyuan, base_url: 'localhost:8081'}", "write it as"),
        ("{service: hunyuan, frame: world}", "predicts no pose"),
        ("{service: command, command: 'run {image} {output}'}", "write a list"),
        ("{service: command, command: [run, {image}, {output}]}", "put quotes"),
        ("{service: command, command: [run, '{image}']}", "with {image} and {output}"),
        ("{service: command, command: [run, '{manifest}'], output: ../a.glb}", "inside"),
        ("{baseline: box}\ncompletion: openai", "name the `model`"),
        ("{baseline: box}\ncompletion: {promt: a}", "Did you mean 'prompt'"),
    ],
)
def test_mistakes_in_the_study_are_named(tmp_path, entry, told):
    file = tmp_path / "study.yaml"
    file.write_text(f"domains: {{d: {{format: bop, root: .}}}}\ngenerators:\n  g: {entry}\n")
    with pytest.raises(InputError) as caught:
        load_study(file)
    assert told in str(caught.value)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "needs"),
    [
        ({"service": "tripo"}, Needs(mem_mb=1000, minutes=5, batch=8)),
        ({"service": "command", "command": ["x", "{manifest}"]}, Needs(16000, 120)),
        (
            {"service": "command", "command": ["x", "{manifest}"], "gpu": True},
            Needs(16000, 120, gpu=True),
        ),
    ],
)
def test_a_service_declares_what_its_job_needs(keys, needs):
    assert Generator(**keys).needs == needs


def test_a_missing_extra_is_one_line_with_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tencentcloud.ai3d", None)
    cloud = Generator(service="hunyuan_cloud")
    with pytest.raises(InputError, match=r'pip install "\.\[hunyuan-cloud\]"'):
        _ = Line("generators.cloud", cloud.request, cloud.access, []).client
