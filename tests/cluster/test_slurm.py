"""Whole runs on a real Slurm. They mostly wait, so one test makes all three at once."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.commands import COMMAND
from support.slurm import running_slurm
from support.tiny_study import TinyStudy, file_bytes

from objecttwin.base.packaged import WORKFLOW_ROOT

QUICK = "--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"


def test_studies_run_on_slurm(tiny, odd, tmp_path):
    with running_slurm() as slurm, ThreadPoolExecutor() as pool:
        runs = [
            pool.submit(literal_command_in_a_checkout, slurm, tiny, tmp_path / "checkout"),
            pool.submit(odd_names_on_two_threads, slurm, odd),
            pool.submit(failing_gpu_job, slurm, tmp_path / "gpu"),
        ]
        for run in runs:
            run.result()


def submit(slurm, *command, cwd, **variables):
    # An empty configuration folder, in case the user has a profile named slurm.
    environment = slurm.environment | {"XDG_CONFIG_HOME": str(cwd / "none")} | variables
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=280
    )


def assert_tables_as_local(study, results):
    study.run()
    local = file_bytes(study.results / "tables")
    assert "gaps.parquet" in local
    assert file_bytes(results / "tables") == local


def literal_command_in_a_checkout(slurm, study, checkout):
    for folder in ("rules", "profiles"):
        shutil.copytree(WORKFLOW_ROOT / folder, checkout / folder)
    for file in ("Snakefile", "slurm"):
        shutil.copy(WORKFLOW_ROOT / file, checkout, follow_symlinks=False)
    snakemake = Path(sys.executable).with_name("snakemake")
    run = submit(slurm, snakemake, "--profile", "slurm", "--configfile", study.file, cwd=checkout)
    assert run.returncode == 0, run.stderr
    assert "room/made: 4/4 visible" in run.stdout
    assert_tables_as_local(study, checkout / "results")
    scenes, statistics = slurm.jobs_in(checkout)
    for job in (scenes, statistics):
        assert (job["JobState"], job["Partition"]) == ("COMPLETED", "main")
        assert "TresPerJob" not in job


def odd_names_on_two_threads(slurm, study):
    results = study.folder.parent / "results"
    command = study.python, "-m", "objecttwin", "run", study.file, "--profile", "slurm"
    flags = *QUICK, "--retries", "0", "--cores", "2", "--set-threads", "score_scene=2"
    run = submit(slurm, *command, *flags, cwd=results.parent, SBATCH_ACCOUNT="lab")
    assert run.returncode == 0, run.stderr
    assert f"{'/'.join(study.cell)}: 2/2 visible" in run.stdout
    assert "threads: 2" in (results / "logs" / "snakemake.log").read_text()
    assert_tables_as_local(study, results)
    assert [job["Account"] for job in slurm.jobs_in(results)] == ["lab", "lab"]


def failing_gpu_job(slurm, folder):
    study = TinyStudy(folder, scenes=["a"])
    study.run("inventory")
    study.content["renderer"] = "nvdiffrast"
    # An install that passes the submit host's check, and is broken on the node.
    broken = folder / "broken_install"
    for name in ("torch", "nvdiffrast"):
        (record := broken / f"{name}-9.0.0.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 9.0.0\n")
    (broken / "torch.py").write_text("raise ImportError('no driver')")
    command = *COMMAND, "run", study.save(), "--profile", "slurm", "--retries", "1", *QUICK
    places = {"SBATCH_PARTITION": "other", "OBJECTTWIN_GPU_PARTITION": "gpus"}
    search_path = os.pathsep.join(filter(None, [str(broken), os.environ.get("PYTHONPATH")]))
    run = submit(slurm, *command, cwd=folder, PYTHONPATH=search_path, **places)
    assert run.returncode == 1
    for generator in ("made", "scan"):  # the second ran, though the first had failed
        assert f"score room/a/{generator}: The renderer nvdiffrast cannot run" in run.stderr
    assert "Traceback" not in run.stderr
    first, retry = slurm.jobs_in(study.results)
    for job in (first, retry):
        assert (job["Partition"], job["TresPerJob"]) == ("gpus", "gres:gpu:1")
    megabytes = [int(job["MinMemoryNode"].removesuffix("M")) for job in (first, retry)]
    assert megabytes[1] == 2 * megabytes[0]
