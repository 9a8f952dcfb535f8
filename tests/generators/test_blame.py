"""Whose fault each answer of a service is, and what it leaves in the ledger."""

import errno
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from support import edit_server, signed_server, task_server
from support.loopback_server import MESH, Answer
from support.tiny_study import chair

from objecttwin.base.errors import InputError
from objecttwin.cli import main
from objecttwin.generators import hunyuan_cloud
from objecttwin.generators.ledger import Ledger
from objecttwin.generators.tripo import Tripo


def task(status="failed", **more):
    return "tripo", task_server.success(status=status, **more)


def job(code):
    return "hunyuan_cloud", signed_server.response(Status="FAIL", ErrorCode=code, ErrorMessage="no")


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        (task(error_code=2018, error_message="Task processing timeout"), "stalled"),
        (task(error_code=2018), "stalled"),
        (task(error_code=20081), "stalled"),
        (task(error_message="Timed out"), "stalled"),
        (task("expired"), "stalled"),
        (task(error_code=2008, error_message="refused by the server"), "failed"),
        (task("banned"), "failed"),
        (task(), "failed"),
        (task(error_msg="GPU out of memory"), "stalled"),
        (job("FailedOperation.DownloadError"), "stalled"),
        (job("FailedOperation"), "stalled"),
        (job(None), "stalled"),
        (job("OperationDenied.ImageIllegalDetected"), "failed"),
    ],
)
def test_only_a_listed_failure_is_the_models(buy, ending, state):
    purchase, told, _ = buy(ending[0], "poll", ending[1])
    assert (purchase.state, "the service itself failed" in told) == (state, state == "stalled")


@pytest.mark.parametrize(
    ("service", "answer", "said"),
    [
        ("tripo", task_server.error(403, 2010, "Broke.", "Top up"), "Broke. Top up (request r)"),
        ("tripo", task_server.error(400, 1004, "long " * 99), "(request r)"),
        ("tripo", Answer(400, b"no", (("X-Tripo-Trace-ID", "t-1"),)), "(request t-1)"),
        ("openai", edit_server.error(429, None, kind="insufficient_quota"), "(request req_1)"),
        *(
            ("openai", edit_server.error(429, code), code)
            for code in (
                "credit_balance_exhausted",
                "project_spend_limit_exceeded",
                "organization_usage_limit_exceeded",
            )
        ),
        *(
            ("hunyuan_cloud", signed_server.error(code), f"{code}: no (request r)")
            for code in (
                "FailedOperation.ResourcePackExhausted",
                "FailedOperation.ServiceNotActivated",
                "FailedOperation.ServiceStopArrears",
                "OperationDenied",
            )
        ),
    ],
)
def test_a_refusal_is_told_at_once_and_leaves_nothing_open(buy, service, answer, said):
    purchase, told, server = buy(service, "create", answer)
    assert (purchase.state, len(server.requests["create"])) == ("new", 1)
    assert said in told


@pytest.mark.parametrize("service", ["tripo", "hunyuan", "hunyuan_cloud", "openai"])
@pytest.mark.parametrize(("times", "state"), [(2, "done"), (6, "new")])
def test_a_service_that_is_down_is_asked_again_briefly(buy, service, times, state):
    down = signed_server.error("ServiceUnavailable") if service == "hunyuan_cloud" else Answer(503)
    purchase, _, server = buy(service, "create", *[down] * times)
    assert (purchase.state, server.charged.total()) == (state, state == "done")


@pytest.mark.parametrize(
    ("is_international", "expected"),
    [
        (False, ("ai3d", "2025-05-13", "ap-guangzhou")),
        (True, ("hunyuan", "2023-09-01", "ap-singapore")),
    ],
)
def test_each_of_tencents_sites_gets_its_signature(buy, monkeypatch, is_international, expected):
    if is_international:
        monkeypatch.setattr(hunyuan_cloud, "_INTERNATIONAL_HOST", "127.0.0.1")
    purchase, _, server = buy("hunyuan_cloud")
    sent = server.requests["create"][0].headers
    product = re.search(r"/(\w+)/tc3_request", sent["Authorization"])[1]
    assert (product, sent["X-TC-Version"], sent["X-TC-Region"]) == expected
    assert purchase.state == "done"


def test_a_stored_failure_is_judged_anew_and_can_be_given_up(buy, tmp_path):
    purchase, *_ = buy("hunyuan_cloud", "poll", job("FailedOperation.DownloadError")[1])
    purchase.update(state="failed", reason="FailedOperation.DownloadError: no")
    paid = ["paid", "--store", str(tmp_path)]
    assert f"{purchase.key[:12]}  misjudged" in CliRunner().invoke(main, paid).output
    CliRunner().invoke(main, [*paid, purchase.key[:12], "--give-up"])
    assert purchase.state == "failed"


@pytest.mark.parametrize(("loses_store", "kind"), [(False, "failed"), (True, "unknown")])
def test_a_timeout_cached_as_the_models_is_told_and_bought_again_only_if_asked(
    study, tasks, monkeypatch, loses_store, kind
):
    study.use("made", "tripo", tasks)
    tasks.polls_needed = 0
    timeout = task(error_code=2018, error_message="Task processing timeout")[1]
    tasks.inject("poll", timeout, *[task("banned")[1]] * (kind == "unknown"))
    with monkeypatch.context() as as_the_release:
        as_the_release.setattr(Tripo, "blames_model", staticmethod(lambda _: True))
        study.run()
    stored = [one.record["reason"] for one in Ledger(study.results / "store").purchases()]
    assert "task failed 2018 Task processing timeout" in stored
    shutil.rmtree(study.results / "work")  # as new code does, this makes every job start
    if loses_store:
        shutil.rmtree(study.results / "store")
    with pytest.raises(InputError, match=r"chair_1: task failed 2018(?s:.*)earlier release.*rebuy"):
        study.run()
    assert tasks.charged.total() == 2
    study.run(rebuy=[kind])
    assert [*tasks.charged.values()] == [2, 1]
    assert study.anchored("made")["chair_1"]["status"] == "visible"


@pytest.mark.parametrize(
    ("service", "stage", "data", "suffix"),
    [
        ("tripo", "download", b"Kaydara FBX Binary  \0", ".fbx"),
        ("hunyuan_cloud", "download", b"PK\3\4 and more", ".zip"),
        ("hunyuan", "create", chair(0.3).export(file_type="stl"), ".stl"),
        ("hunyuan", "create", chair(0.3).export(file_type="obj").encode(), ".obj"),
    ],
    ids=["fbx", "zip", "stl", "obj"],
)
def test_another_format_is_named_and_kept(buy, service, stage, data, suffix):
    purchase, told, server = buy(service, stage, Answer(200, data))
    assert told == f"a {suffix} file came, and only a GLB file is taken"
    assert [file.read_bytes() for file in purchase.unread] == [data]
    assert len(server.requests[stage]) == 1


def test_a_result_that_the_user_converts_is_scored(study, tasks):
    study.use("made", "tripo", tasks)
    tasks.inject("download", Answer(200, b"PK\3\4"))
    with pytest.raises(InputError, match=r"save that beside it as `result\.glb`") as caught:
        study.run()
    Path(re.search(r"kept as (.*)unread\.zip", str(caught.value))[1], "result.glb").write_bytes(
        MESH
    )
    study.run()
    assert (study.statuses("made"), [*tasks.charged.values()]) == (["visible"] * 2, [1, 1])


def test_a_programs_fbx_is_no_failure_of_its_model(study):
    command = ["sh", "-c", 'touch "$1/mesh.fbx"', "{image}", "{output_dir}"]
    for more in ({}, {"output": "mesh.fbx"}):
        study.content["generators"]["made"] = {"service": "command", "command": command, **more}
        with pytest.raises(InputError, match=r"mesh\.fbx is of a format that is not read"):
            study.run()


def test_a_task_that_cannot_be_recorded_is_named(buy, monkeypatch):
    def full(path, _data):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    def fill_disk(work):
        monkeypatch.setattr("objecttwin.generators.ledger._write_durably", full)
        return work()

    purchase, told, _ = buy("tripo", "create", fill_disk)
    assert purchase.state == "unknown"
    assert re.search(r"task task-0 was created.*No space left", told)
