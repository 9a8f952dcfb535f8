"""The chain is checked from the records alone, whatever steps wrote them."""

from support.auditing import Audit, flipped

from objecttwin.base.digests import file_digest
from objecttwin.formats.job_names import JobName
from objecttwin.formats.layout import Layout
from objecttwin.jobs import job as job_module
from objecttwin.jobs.job import Job
from objecttwin.jobs.plans import Plan
from objecttwin.jobs.records import source


def test_steps_that_the_audit_has_never_heard_of(tmp_path, monkeypatch):
    monkeypatch.setattr(job_module, "step_code", lambda *_: {"sha256": "0", "libraries": {}})
    layout, stream = Layout(tmp_path / "results"), tmp_path / "stream.bin"
    layout.root.mkdir()
    stream.write_bytes(bytes(range(30)))

    def run(name, task, after, sources, output):
        plan = Plan(JobName(name), task | {"store": None}, {one.name: one.digest for one in after})
        job = Job(layout, plan)
        job.cached({}, {}, lambda folder: (folder / output).write_text(name)).publish(layout.root)
        job.record({"sources": sources}, [layout.root / output])
        return plan

    part = source(stream, file_digest(stream, 10, 5)) | {"offset": 10, "size": 5}
    late = tmp_path / "late.png"
    sources = {"part": part, "late": source(late, None)}
    weighed = run("weigh/x", {"scene": "x"}, [], sources, "x.txt")
    run("total", {}, [weighed], {}, "total.txt")

    with flipped(stream, 15):  # not a byte that was read
        assert "no record names a study" in Audit(layout.root).passes().section("Not checked")
    for path, position in ((stream, 14), (layout.root / "x.txt", 0)):
        with flipped(path, position):
            Audit(layout.root).names("altered", path)
    late.write_bytes(b"")
    assert "total.txt" in Audit(layout.root).names("stale", late).section("Out of date")
