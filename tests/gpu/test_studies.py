"""Whole studies on nvdiffrast, what their cache keys hold, and where they are refused."""

import json
import sys
from importlib import import_module, metadata
from unittest.mock import Mock

import numpy as np
import pytest
import yaml
from support.rendering import centred_camera, rectangle
from support.tiny_study import read_rows, run_in_process

from objecttwin import render_depth
from objecttwin.base.errors import InputError
from objecttwin.formats.job_names import job_name
from objecttwin.formats.layout import Layout
from objecttwin.geometry.transforms import affine
from objecttwin.jobs import code
from objecttwin.render import open_renderer
from objecttwin.render.backends import nvdiffrast as backend
from objecttwin.render.interface import Target
from objecttwin.steps.planner import Planner

TRIANGLE = np.eye(3), [[0, 1, 2]], np.eye(3), np.eye(4), (8, 8)


@pytest.fixture
def pretend_installed(monkeypatch):
    """Sets the versions that package metadata reports. None is a package that is absent."""
    versions = {}

    def version(name):
        if name not in versions:
            return metadata.version(name)
        if versions[name] is None:
            raise metadata.PackageNotFoundError(name)
        return versions[name]

    def update(**new):
        versions.update(new)
        code.code_of.cache_clear()
        code._version.cache_clear()

    for module in (code, backend):
        monkeypatch.setattr(module, "version", version)
    yield update
    update()


def largest_gap_difference(first, second):
    first, second = (read_rows(one / "tables" / "gaps.parquet") for one in (first, second))
    assert any(row["gap"] and row["gap"] > 0.05 for row in first)
    assert [row["n_instances"] for row in first] == [row["n_instances"] for row in second]
    pairs = zip(first, second, strict=True)
    return max(abs(a["gap"] - b["gap"]) for a, b in pairs if a["gap"] or b["gap"])


def test_a_tiny_study_has_the_same_gaps(rasterizer, tiny, tmp_path):
    run_in_process(tiny.file, tmp_path / "cpu", store=tmp_path / "store")
    tiny.content["renderer"] = "nvdiffrast"
    run = tiny.run(store=tmp_path / "store", threads=2)
    assert {what.split()[0] for what in run.computed} & {"freeze", "score"} == {"score"}
    assert rasterizer is None or len(rasterizer.calls) == 8  # an instance and a generator each
    assert rasterizer is None or rasterizer.contexts == 1
    assert largest_gap_difference(tmp_path / "cpu", tiny.results) <= 0.002


def test_only_a_window_is_passed_over_and_targets_are_uploaded_once(double):
    camera, wall_m = centred_camera(200, 300, 100.0), np.full((200, 300), 2, np.float32)
    targets = [Target(camera, wall_m, wall_m > 0)]
    placements = np.array([affine(translation=(x_m, 0, 0)) for x_m in (0, -1, 3, 9)])
    renderers = [open_renderer(rectangle(0.2, 0.1, 2), "nvdiffrast") for _ in range(2)]
    for renderer in renderers:
        counts = renderer.count(targets, placements, 0.05, 0.05)
        # 20 x 10 pixels: whole, half out of the image, and wholly out.
        assert counts.overlap_px.ravel().tolist() == [200, 200, 100, 0]
        wall_m[:] = 0  # which the GPU's copy does not see
    assert double.interpolated_px <= 2 * 4 * 25 * 15


def test_a_context_that_ran_out_of_memory_is_not_used_again(double, monkeypatch):
    renderer = open_renderer(rectangle(9, 9, 2), "nvdiffrast")
    with monkeypatch.context() as patch:
        patch.setattr(double, "rasterize", Mock(side_effect=RuntimeError("CUDA out of memory.")))
        with pytest.raises(InputError, match="the GPU is out of memory"):
            renderer.depth([centred_camera()])
    np.testing.assert_allclose(renderer.depth([centred_camera()]), 2, rtol=1e-6)
    assert double.contexts == 2


def test_the_real_study_has_the_same_gaps(rasterizer, real_data, tmp_path):
    content = yaml.safe_load((real_data / "study.yaml").read_text())
    content["scoring"] = {"fitted": False, "surface": False}  # which no renderer changes
    for section, key in (("domains", "root"), ("generators", "assets")):
        for entry in content[section].values():
            entry[key] = str(real_data / entry[key])
    for renderer in ("cpu", "nvdiffrast"):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(content | {"renderer": renderer}))
        run_in_process(tmp_path / "study.yaml", tmp_path / renderer, store=tmp_path / "store")
    difference = largest_gap_difference(tmp_path / "cpu", tmp_path / "nvdiffrast")
    print(f"The real study's gaps differ by at most {difference:.6f}")
    assert difference <= 0.002


def test_optional_libraries_outdate_nothing_that_ran_without_them(tiny, pretend_installed):
    pretend_installed(torch=None, nvdiffrast=None, open3d=None, transformers=None)
    tiny.run()
    pretend_installed(torch="9.0", nvdiffrast="9.0", open3d="9.0", transformers="9.0")
    assert not tiny.run().started
    pretend_installed(numpy="99.0")
    assert "score room/a/made chair_1" in tiny.run().computed


def test_open3d_restarts_the_freezing_of_a_scene_that_it_may_have_fused(tiny, pretend_installed):
    def digest():
        return (
            Planner(tiny.save(), Layout(tiny.results)).plan(job_name("freeze", "room", "a")).digest
        )

    tiny.results.mkdir()
    (tiny.folder / "boxes").mkdir()
    tiny.content["domains"]["room"] |= {"boxes": "boxes", "objects": None}
    before = digest()
    assert digest() == before
    pretend_installed(open3d="9.0")
    assert digest() != before


@pytest.mark.parametrize("library", ["torch", "nvdiffrast"])
def test_its_libraries_are_in_its_keys_and_provenance(double, tiny, pretend_installed, library):
    tiny.content["renderer"] = "nvdiffrast"
    job = "score", "room", "a", "made"
    tiny.run(*job)
    pretend_installed(**{library: "9.0"})
    assert tiny.run(*job).computed == {f"score room/a/made {one}_1" for one in ("chair", "crate")}
    record = json.loads(Layout(tiny.results).provenance("/".join(job)).read_text())
    assert record["code"]["libraries"][library] == "9.0"
    assert record["entries"]["chair_1"]["settings"]["renderer"] == "nvdiffrast"


@pytest.mark.parametrize(
    ("torch", "nvdiffrast", "cause"),
    [
        (None, "0.4.0", "torch is not installed"),
        ("2.9.0+cpu", "0.4.0", "without CUDA"),
        ("2.9.0+cu128", None, "nvdiffrast is not installed"),
        ("2.9.0", "0.3.3.1", r"0\.3\.3\.1 has faults that 0\.3\.5 mends"),
    ],
)
def test_an_unfit_installation_is_told_before_freezing(
    tiny, pretend_installed, torch, nvdiffrast, cause
):
    pretend_installed(torch=torch, nvdiffrast=nvdiffrast)
    with pytest.raises(InputError, match=cause):
        render_depth(*TRIANGLE, backend="nvdiffrast")
    tiny.content["renderer"] = "nvdiffrast"
    with pytest.raises(InputError, match=cause):
        tiny.run()
    assert not (tiny.results / "frozen").exists()
    assert tiny.run("inventory").computed, "freezing alone needs no GPU"


@pytest.mark.parametrize(("has_gpu", "cause"), [(False, "no CUDA GPU"), (True, "failed to start")])
def test_a_job_that_cannot_render_fails_and_blames_no_asset(
    tiny, pretend_installed, monkeypatch, has_gpu, cause
):
    torch = pytest.importorskip("torch", exc_type=ImportError)
    pretend_installed(torch="2.9.0", nvdiffrast="0.10.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setitem(sys.modules, "nvdiffrast.torch", None)  # so that importing it fails
    import_module("objecttwin.render.nvdiffrast_contexts")._kept.cache_clear()  # a real GPU's
    tiny.content["renderer"] = "nvdiffrast"
    with pytest.raises(InputError, match=cause):
        tiny.run("score", "room", "a", "made")
    assert not list(tiny.results.rglob("scores.json"))
