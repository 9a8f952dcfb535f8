"""Whatever goes wrong, an input is paid for once, and only the generator's failures are counted."""

import re
import shutil
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from support import task_server
from support.loopback_server import MESH, Answer, after_working
from support.task_server import KEY, error, success
from support.tiny_study import run_in_process

from objecttwin.base.errors import InputError
from objecttwin.cli import main
from objecttwin.generators import buying, web

BOTH = ["visible", "visible"]


def paid(study, *arguments):
    return CliRunner().invoke(main, ["paid", "--results", str(study.results), *arguments])


def stops(study, match, **options):
    with pytest.raises(InputError, match=match) as caught:
        study.run(**options)
    assert not (study.results / "tables" / "instances.parquet").exists()
    return str(caught.value)


def test_passing_faults_are_waited_out(study, tasks, monkeypatch):
    waits = []
    monkeypatch.setattr(buying.Buyer, "_sleep", lambda _, seconds: waits.append(seconds))
    study.use("made", "tripo", tasks)
    tasks.inject("upload", Answer(503, b"<html>"), None)
    tasks.inject("create", error(429, 1007, Retry_After="17"), *[error(200, 2000)] * 10)
    tasks.inject("poll", Answer(502), error(200, 1000), success(status="unknown"), None)
    tasks.inject(
        "download",
        Answer(403, b"expired"),
        Answer(200, MESH, sent_bytes=100),
        Answer(200, MESH[:-4]),
        Answer(200, b"<html>Please sign in</html>"),
    )
    study.run()
    assert study.statuses("made") == BOTH
    assert [*tasks.charged.values()] == [1, 1]
    assert 17 in waits
    assert [file.read_bytes() for file in study.results.glob("assets/room/made/a/*")] == [MESH] * 2
    assert not any("Authorization" in one.headers for one in tasks.requests["download"])


@pytest.mark.parametrize(
    "answer",
    [Answer(500), error(200, 1000), None, Answer(200, b"{}")],
    ids=["5xx", "error in 200", "no answer", "no id"],
)
def test_an_unknown_outcome_is_repeated_only_with_consent(study, tasks, answer):
    study.use("made", "tripo", tasks)
    tasks.inject("create", after_working(answer))
    for kinds in ((), ("changed", "failed")):
        stops(study, "chair_1(?s:.*)outcome is unknown.*--rebuy unknown", rebuy=kinds)
    assert [*tasks.charged.values()] == [1]
    study.run(rebuy=["unknown"])
    assert [*tasks.charged.values()] == [2, 1]
    assert study.statuses("made") == BOTH


def test_consent_is_used_once(study, tasks):
    study.use("made", "tripo", tasks)
    tasks.inject("create", *[after_working(None)] * 2)
    stops(study, "unknown")
    stops(study, "unknown", rebuy=["unknown"])
    with pytest.raises(InputError, match="unknown"):  # as Snakemake retries a job
        run_in_process(study.file, study.results)
    stops(study, "unknown")
    assert tasks.charged.total() == 2


def test_a_task_found_in_the_console_is_adopted(study, tasks):
    study.use("made", "tripo", tasks)
    tasks.inject("create", after_working(None))
    key = re.search(r"KEY (\w{12})", stops(study, "unknown"))[1]
    assert re.search(rf"{key} +unknown +room/a/chair_1", paid(study).output)
    assert paid(study, "zz", "--task", "task-0").exit_code == 1
    assert paid(study, key, "--task", "task-0").exit_code == 0
    study.run()
    assert (study.statuses("made"), [*tasks.charged.values()]) == (BOTH, [1, 1])


def test_a_task_that_never_ends_is_resumed_or_given_up(study, tasks):
    study.use("made", "tripo", tasks, time_limit_s=0.02, concurrency=2)
    tasks.polls_needed = 10**9
    stops(study, "still running(?s:.*)run again")
    stops(study, "still running")
    tasks.polls_left["task-0"] = 0
    tasks.polls_needed = 0
    study.content["generators"]["made"]["concurrency"] = 1
    key = re.search(r"KEY (\w{12})", stops(study, "task task-1"))[1]
    assert paid(study, key, "--give-up").exit_code == 0
    study.run()
    assert study.statuses("made") == ["missing", "visible"]
    assert [*tasks.charged.values()] == [1, 1]


@pytest.mark.parametrize(
    ("stage", "fault", "told"),
    [
        ("download", Answer(200, b"<html>"), "not a whole GLB"),
        ("download", Answer(403), "HTTP 403"),
        ("poll", Answer(503), "HTTP 503"),
        ("poll", success(status="cancelled"), "cancelled"),
        ("poll", success(status="failed", error_code=2018), "service itself failed.*2018"),
        ("create", error(403, 2010, "no credit"), "no credit"),
        ("create", error(429, 1007, Retry_After="86400"), "1007"),
        ("upload", Answer(500), "HTTP 500"),
    ],
)
def test_a_lasting_fault_stops_the_job_and_loses_nothing(study, tasks, stage, fault, told):
    study.use("made", "tripo", tasks)
    tasks.inject(stage, *[fault] * 50)
    stops(study, told)
    tasks.recover()
    study.run()
    assert (study.statuses("made"), [*tasks.charged.values()]) == (BOTH, [1, 1])


def test_consent_does_not_replace_a_task_that_has_finished_meanwhile(study, tasks):
    study.use("made", "tripo", tasks)
    tasks.inject("poll", success(status="expired"))
    stops(study, "expired")
    tasks.polls_left["task-0"] = 0
    study.run(rebuy=["unknown"])
    assert [*tasks.charged.values()] == [1, 1]


@pytest.mark.parametrize(
    ("stage", "fault", "note"),
    [
        ("create", error(400, 2008, "not allowed"), "tripo: code 2008: not allowed"),
        ("poll", success(status="failed", error_code=2008), "tripo: task failed 2008"),
        ("poll", success(status="banned"), "tripo: task banned"),
    ],
)
def test_a_refusal_or_failure_is_missing_with_its_reason(study, tasks, stage, fault, note):
    study.use("made", "tripo", tasks)
    tasks.inject(stage, fault)
    study.run()
    row = study.anchored("made")["chair_1"]
    assert (row["status"], row["note"], row["mask_iou"]) == ("missing", note, 0)
    assert "a/chair_1: no mesh was made" in (study.results / "summary.json").read_text()
    shutil.rmtree(study.results / "work")
    study.run()
    assert len(tasks.requests["create"]) == 2
    study.run(rebuy=["failed"])
    assert (study.statuses("made"), len(tasks.requests["create"])) == (BOTH, 3)


def test_a_bad_key_stops_the_job_and_is_not_shown(study, tasks, monkeypatch):
    study.use("made", "tripo", tasks)
    for key, told in (("tsk_wrong-key", r"cannot accept Bearer \[key\]"), ("tsk_a\nb", "holds")):
        monkeypatch.setenv("TRIPO_API_KEY", key)
        assert "tsk_" not in stops(study, told)
    monkeypatch.delenv("TRIPO_API_KEY")
    stops(study, "TRIPO_API_KEY is not set")
    monkeypatch.setenv("TRIPO_API_KEY", f"{KEY}\n")
    study.run()
    assert study.statuses("made") == BOTH


def test_a_server_that_is_down_leaves_nothing_open(study, tasks, edits):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        study.use("made", "tripo", tasks)
        study.complete_with(SimpleNamespace(url=f"http://127.0.0.1:{unheard.getsockname()[1]}"))
        stops(study, "cannot connect")
    study.complete_with(edits)
    study.run()
    assert study.statuses("made") == BOTH


def test_a_download_is_bounded(study, tasks, monkeypatch):
    study.use("made", "tripo", tasks)
    monkeypatch.setattr(web, "MAX_DOWNLOAD_BYTES", len(MESH) - 1)
    stops(study, "the answer is over")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_never_accepted(study, tmp_path):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with task_server.TaskServer(tls) as server:
        study.use("made", "tripo", server)
        stops(study, "CERTIFICATE_VERIFY_FAILED")
    assert not server.requests
