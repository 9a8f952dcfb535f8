"""Whole studies on `cuda`: the CPU's results and store, its jobs, and its faults."""

import gc
import shutil
from contextlib import nullcontext

import pytest
from support.auditing import Audit
from support.checking import check
from support.host_device import on_host
from support.rendering import rectangle
from support.tiny_study import TinyStudy, file_bytes, run_in_process

from objecttwin import InputError, open_frozen
from objecttwin.formats.job_names import TABLES, job_name
from objecttwin.formats.layout import Layout
from objecttwin.jobs.records import read_record
from objecttwin.render import open_renderer
from objecttwin.render.backends import cuda as backend
from objecttwin.render.backends.faults import out_of_memory
from objecttwin.render.cuda.renderer import CudaRenderer
from objecttwin.steps.planner import Planner
from objecttwin.steps.running import run_batch
from objecttwin.workflow.batching import Batcher
from objecttwin.workflow.outcome import failures

SCORE, HYBRID = "score/room/a/made", "control/hybrid/room/a/made"


@pytest.fixture
def study(tmp_path):
    study = TinyStudy(tmp_path, ["a"])
    study.results.mkdir()
    study.content |= {"renderer": "cuda", "scoring": {"surface": False}, "controls": ["hybrid"]}
    return study


@pytest.fixture(params=["host", "gpu"])
def gpu(request):
    """Gives a context manager, inside which `cuda` runs."""
    if request.param == "host":
        return on_host
    try:
        open_renderer(rectangle(9, 9, 2), "cuda")
    except InputError as error:
        pytest.skip(str(error))
    return nullcontext


def record(results, job):
    return read_record(Layout(results).provenance(job))


def computed_by(results, job):
    return {*record(results, job)["rendering"]["computed_by"].values()}


def test_cuda_on_threads_gives_the_cpus_bytes_and_shares_its_store(gpu, study, monkeypatch):
    with gpu() as device:
        study.run(threads=2)
    if device:  # the fit's first round is one call: up to ten poses in each view
        assert max(device.batches) > 8
    assert computed_by(study.results, SCORE) == computed_by(study.results, HYBRID) == {"cuda"}
    assert computed_by(study.results, "score/room/a/scan") == {"cpu"}

    monkeypatch.setattr(backend, "is_installed", lambda: False)
    assert "No value differs at all" in Audit(study.results, "--recompute", 1).passes().text

    study.content["renderer"] = "cpu"
    Audit(study.results, "--study", study.save()).passes()
    run_in_process(study.file, alone := study.folder / "alone")
    assert file_bytes(alone / "tables") == file_bytes(study.results / "tables")
    for job in (SCORE, HYBRID):
        on_cpu, on_gpu = record(alone, job), record(study.results, job)
        assert (on_cpu["entries"], on_cpu["rows"]) == (on_gpu["entries"], on_gpu["rows"])

    again = study.run()
    assert SCORE in again.started and not again.computed | again.tested
    assert record(study.results, SCORE)["task"]["renderer"] == "cpu"
    assert computed_by(study.results, SCORE) == {"cuda"}


def test_only_jobs_that_gain_ask_for_the_gpu_and_they_take_many_scenes(study, monkeypatch):
    monkeypatch.setattr(backend, "is_installed", lambda: True)
    for number in range(39):
        (study.folder / "captures" / f"s{number:02}").symlink_to("a")
    study.content["generators"]["box"] = {"baseline": "box"}
    study.content["controls"] += ["grounded"]
    planner = Planner(study.save(), Layout(study.results))
    planner.plan(TABLES)
    batches = {one.name: one for one in map(Batcher(planner).named, planner.plans)}
    on_gpu = {name: one for name, one in batches.items() if one.needs.gpu}
    assert on_gpu.keys() == {
        f"{step}/room/{scenes}/{generator}"
        for step, generator in (
            ("score", "made"),
            ("control/hybrid", "made"),
            ("control/hybrid", "box"),
        )
        for scenes in ("a+and_31_more", "s31+and_7_more")
    }
    asked = {(name.step, one.needs.threads, one.group) for name, one in on_gpu.items()}
    assert asked == {("score", 4, "gpu"), ("control", 2, "gpu")}
    assert {one.needs.threads for one in batches.values() if not one.needs.gpu} == {1}
    # In one Slurm job with the freezing, it would wait for a GPU's job that waits for it.
    assert batches["control/grounded/room/a+and_3_more/made"].group is None


def out_of_memory_in(monkeypatch, method):
    def fail(*_):
        raise out_of_memory("cuda")

    monkeypatch.setattr(CudaRenderer, method, fail)


@pytest.mark.parametrize(
    ("job", "method"),
    [
        (SCORE, "__init__"),
        (SCORE, "windows"),
        (HYBRID, "count"),
        ("rescore/room/a", "count"),
    ],
)
def test_a_gpus_fault_is_one_line_and_nothing_is_stored(study, monkeypatch, job, method):
    shutil.copytree(study.folder / "assets/a", study.folder / "assets/b")
    (study.folder / "captures/b").symlink_to("a")
    study.content["scoring"]["fitted"] = method == "windows"
    layout, name = Layout(study.results), job_name(*job.split("/"))
    with on_host():
        for earlier in Planner(study.save(), layout).plan(name).after:
            study.run(*earlier.replace("/a", "/b").split("/"))
            study.run(*earlier.split("/"))
        batch = Batcher(Planner(study.file, layout)).named(name)
        batch.write(layout)
        stored = {*layout.store.glob("[sc]*/*/*/files/*")}
        out_of_memory_in(monkeypatch, method)
        assert run_batch(str(study.results), batch.name, "2") == 1
        gc.unfreeze()  # a batch freezes between its scenes
    assert failures(layout) == [str(out_of_memory("cuda"))]
    assert not any(layout.provenance(one.name).exists() for one in batch.plans)
    assert not layout.refusal(name).exists(), "a cluster is to try it again"
    added = {*layout.store.glob("[sc]*/*/*/files/*")} - stored
    assert all(b'"scan"' in file.read_bytes() for file in added)  # a variant's, from the CPU


@pytest.mark.parametrize(
    ("endpoint", "method"), [("anchor", "count"), ("fitted", "windows"), ("hybrid", "count")]
)
def test_python_raises_a_gpus_fault(study, monkeypatch, endpoint, method):
    study.run("freeze", "room", "a")
    chair = open_frozen(study.results, "room", "a")["chair_1"]
    out_of_memory_in(monkeypatch, method)
    with on_host(), pytest.raises(InputError, match="the GPU is out of memory"):
        chair.score(study.asset("a", "chair_1"), endpoint=endpoint, backend="cuda")


def test_check_tells_of_an_absent_renderer_and_blames_no_asset(study, monkeypatch):
    monkeypatch.setattr(backend, "is_installed", lambda: False)
    result = check(study.save())
    (line,) = (one for one in result.output.splitlines() if "cannot run" in one)
    assert line.startswith("WARNING  renderer: The renderer cuda cannot run: CuPy is not installed")
    assert result.exit_code == 0
