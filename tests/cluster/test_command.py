"""Snakemake's flags and targets, as a user types them. Earlier work is done in this process."""

import os
import re
import signal
import subprocess
import sys

import pytest
from support.commands import COMMAND, objecttwin
from support.tiny_study import TinyStudy, file_bytes

from objecttwin.base.packaged import WORKFLOW_ROOT

pytestmark = pytest.mark.usefixtures("recalling")


def snakemake(*arguments, python=sys.executable):
    command = [python, "-m", "snakemake", *arguments]
    return subprocess.run(command, cwd=WORKFLOW_ROOT, capture_output=True, text=True, timeout=300)


def on(study):
    return "--configfile", study.file, "--directory", study.folder


@pytest.fixture
def finished(tmp_path):
    study = TinyStudy(tmp_path, scenes=["a"])
    study.run("report")
    return study


def test_lint_passes(tmp_path):
    run = snakemake("--lint", "--directory", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_catalogs_entry_point_prints_a_finished_studys_verdict(finished):
    run = snakemake("--snakefile", "workflow/Snakefile", *on(finished))
    assert "Nothing to be done" in run.stderr
    assert "Traceback" not in run.stderr
    assert "made scores best" in run.stdout


def test_bare_snakemake_tells_bad_input_without_a_traceback(tmp_path):
    (study := tmp_path / "study.yaml").write_text("domians: {}")
    run = snakemake("--configfile", study, "--directory", tmp_path)
    assert run.returncode == 1
    assert "Did you mean 'domains'?" in run.stderr
    assert "Traceback" not in run.stderr


def test_a_cells_file_runs_that_cell_alone_whatever_its_name(odd):
    odd.run("cell", *odd.cell)
    folder = odd.results.joinpath("cells", *odd.cell)
    before = file_bytes(folder)
    (folder / "gaps.parquet").unlink()
    odd.content["generators"]["other"] = {"baseline": "box"}
    odd.save()
    run = snakemake((folder / "gaps.parquet").relative_to(odd.folder), *on(odd), python=odd.python)
    assert "on 2 objects in 1 scene" in " ".join(run.stdout.split()), run.stderr
    assert file_bytes(folder) == before
    assert not list(odd.results.rglob("other*"))
    assert not (odd.results / "tables").exists()


def test_a_graph_is_not_followed_by_the_gap_table(finished):
    run = objecttwin("run", finished.file, "--dag", cwd=finished.folder)
    assert run.stdout.startswith("digraph")
    assert run.stdout.rstrip().endswith("}")


def test_a_mistyped_flag_is_told_in_one_line(tiny):
    run = objecttwin("run", tiny.file, "--forcall", cwd=tiny.folder)
    assert run.returncode == 1
    assert "--forcall" in run.stderr
    assert len(run.stderr.splitlines()) == 1


def test_ctrl_c_waits_for_snakemake_and_says_what_is_kept(tiny):
    with subprocess.Popen(
        [*COMMAND, "run", tiny.file, "-c1"],
        cwd=tiny.folder,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert any(re.match("Running jobs: [1-9]", line) for line in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130
    assert rest.endswith("Finished work is kept; run again to go on.\n")
    assert "Traceback" not in rest
    assert not (tiny.results / "summary.json").exists()


def test_forcing_one_control_leaves_the_others_and_an_edited_table_starts_nothing(tmp_path):
    study = TinyStudy(tmp_path, scenes=["a"])
    study.content |= {"controls": ["hybrid", "one_view_fit"], "report": {"pictures": 0}}
    study.run("report")
    forced = objecttwin("run", study.file, "--forcerun", "control_hybrid", cwd=tmp_path)
    assert forced.returncode == 0, forced.stderr
    assert (study.results / "logs/control/hybrid").is_dir()
    assert not (study.results / "logs/control/one_view_fit").exists()
    for name in ("cells/room/made/gaps.parquet", "tables/gaps.parquet"):
        (study.results / name).write_bytes(b"edited")
    assert "Nothing to be done" in objecttwin("run", study.file, "-n", cwd=tmp_path).stdout
