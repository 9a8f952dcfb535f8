"""The workflow is run in this process; tests/sensitivity has the flag with the real one."""

import pytest
from click.testing import CliRunner
from support.tiny_study import TinyStudy, block, run_in_process, write_asset

from objecttwin.cli import main
from objecttwin.workflow import launching


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """`lazy` has one exact asset of two, and `unseen` none that any view shows."""
    study = TinyStudy(tmp_path_factory.mktemp("mark"), scenes=("a",))
    write_asset(study.folder / "lazy/crate_1.glb", block((0.7, 0.4, 0.3), (0, 0, 0)))
    (study.folder / "unseen").mkdir()
    (study.folder / "unseen/crate_1.glb").write_bytes(b"broken")
    study.content["generators"] |= {"flat": {"baseline": "extrusion"}} | {
        name: {"assets": f"{name}/{{instance}}.glb"} for name in ("lazy", "unseen")
    }
    study.run()
    return study


@pytest.fixture
def run(study, monkeypatch):
    def launch(study_file, layout, job, store, flags, rebuy):
        if "-n" in flags:
            return []
        run_in_process(study_file, layout.root, job.step, *job.ids)
        return [job]

    def run(limit, *flags):
        arguments = [study.file, "--results", study.results, "--fail-above", limit, *flags]
        result = CliRunner().invoke(main, ["run", *map(str, arguments)], catch_exceptions=False)
        return result.exit_code, result.output.partition("--fail-above")[2]

    monkeypatch.setattr(launching, "launch", launch)
    return run


def gap(study, generator):
    where = {"endpoint": "anchor", "measure": "mask_iou", "population": "conditional"}
    return study.table("gaps", generator=generator, **where)[0]["gap"]


def test_the_mark_itself_passes_and_anything_above_it_fails(study, run):
    assert run(gap(study, "made"), "--cell", "room/made")[0] == 0
    code, text = run(gap(study, "made") - 1e-6, "--cell", "room/made")
    assert code == 3 and "MaskIoU gap at anchor" in text and "room/made: conditional" in text


def test_skipping_and_nulls_fail_but_a_baseline_does_not(study, run):
    limit = gap(study, "made") + 0.001
    assert gap(study, "lazy") < limit < min(gap(study, "flat"), 0.45)
    code, text = run(limit)
    assert code == 3 and "FAILED in 2 of 3" in text and "flat" not in text
    assert "room/lazy: complete 0.5" in text and "room/unseen: no conditional gap" in text


def test_a_test_that_tests_nothing_does_not_pass(run):
    assert run(0.9, "--cell", "room/made", "-n")[0] == 3
    assert run(0.9, "--cell", "room/flat")[0] == 2
    assert [run(limit)[0] for limit in ("nan", "35", "-0.1")] == [2, 2, 2]
