"""Whole runs on a real Slurm. They mostly wait, so one test makes all of them at once."""

import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.commands import COMMAND
from support.slurm import running_slurm
from support.tiny_study import TinyStudy, file_bytes

from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.formats.layout import Layout

QUICK = "--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"


def test_studies_run_on_slurm(tiny, odd, tmp_path):
    with running_slurm() as slurm, ThreadPoolExecutor(5) as pool:
        runs = [
            pool.submit(literal_command_in_a_checkout, slurm, tiny, tmp_path / "checkout"),
            pool.submit(odd_names_on_two_threads, slurm, odd),
            pool.submit(failing_gpu_job, slurm, tmp_path / "gpu"),
            pool.submit(killed_job_from_inside_a_job, slurm, tmp_path / "killed"),
            pool.submit(bad_input_with_memory_in_the_profile, slurm, tmp_path / "bad"),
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
    del study.content["scoring"]
    study.save()
    for folder in ("rules", "profiles"):
        shutil.copytree(WORKFLOW_ROOT / folder, checkout / folder)
    for file in ("Snakefile", "slurm"):
        shutil.copy(WORKFLOW_ROOT / file, checkout, follow_symlinks=False)
    snakemake = Path(sys.executable).with_name("snakemake")
    run = submit(slurm, snakemake, "--profile", "slurm", "--configfile", study.file, cwd=checkout)
    assert run.returncode == 0, run.stderr
    assert "on 4 objects in 2 scenes" in run.stdout
    assert_tables_as_local(study, checkout / "results")
    scenes, statistics = slurm.jobs_in(checkout)
    for job in (scenes, statistics):
        assert (job["JobState"], job["Partition"]) == ("COMPLETED", "main")
        assert "TresPerJob" not in job
        assert job["Account"] == "(null)"  # this user has none


def odd_names_on_two_threads(slurm, study):
    results = study.folder.parent / "results"
    command = study.python, "-m", "objecttwin", "run", study.file, "--profile", "slurm"
    flags = *QUICK, "--retries", "0", "--cores", "2", "--set-threads", "score_scene=2"
    run = submit(slurm, *command, *flags, cwd=results.parent, SBATCH_ACCOUNT="lab")
    assert run.returncode == 0, run.stderr
    assert "on 2 objects in 1 scene" in " ".join(run.stdout.split())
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
    command += "--cores", "8"  # or the submit host's own would limit a job's threads
    places = {"SBATCH_PARTITION": "other", "OBJECTTWIN_GPU_PARTITION": "gpus"}
    search_path = os.pathsep.join(filter(None, [str(broken), os.environ.get("PYTHONPATH")]))
    run = submit(slurm, *command, cwd=folder, PYTHONPATH=search_path, **places)
    assert run.returncode == 1
    assert run.stderr.count("The renderer nvdiffrast cannot run") == 1
    for generator in ("made", "scan"):  # the second ran, though the first had failed
        assert Layout(study.results).failure(f"score/room/a/{generator}").exists()
    assert "Traceback" not in run.stderr
    first, retry = slurm.jobs_in(study.results)
    for job in (first, retry):
        assert (job["Partition"], job["TresPerJob"]) == ("gpus", "gres:gpu:1")
        assert job["NumCPUs"] == "4"
    megabytes = [int(job["MinMemoryNode"].removesuffix("M")) for job in (first, retry)]
    assert megabytes[1] == 2 * megabytes[0]


def killed_job_from_inside_a_job(slurm, folder):
    study = TinyStudy(folder, scenes=["a"])
    shutil.copy(study.asset("a", "chair_1"), folder / "one.glb")
    # The first time, it kills the job's process as the kernel does for memory.
    script = '[ -e killed ] || { touch killed; kill -9 $PPID; exit; }; cp one.glb "$1"'
    command = ["sh", "-c", script, "{image}", "{output}"]
    study.content["generators"]["made"] = {"service": "command", "command": command}
    study.run("inventory")
    inner = [
        *COMMAND,
        "run",
        study.save(),
        "--profile",
        "slurm",
        *QUICK,
        "--until",
        "generate_scene",
    ]
    outer = "sbatch", "--wait", "--mem-per-cpu=900", "--output=outer.log"
    run = submit(slurm, *outer, "--wrap", shlex.join(map(str, inner)), cwd=folder)
    assert run.returncode == 0, (folder / "outer.log").read_text()
    assert (study.results / "assets/room/made/a/chair_1.glb").is_file()
    first, retry = (job for job in slurm.jobs_in(study.results) if job["MinMemoryNode"] != "1200M")
    assert (first["JobState"], first["MinMemoryNode"]) == ("FAILED", "16000M")
    assert (retry["JobState"], retry["MinMemoryNode"]) == ("COMPLETED", "32000M")
    assert (first["TimeLimit"], retry["TimeLimit"]) == ("02:00:00", "04:00:00")


def bad_input_with_memory_in_the_profile(slurm, folder):
    study = TinyStudy(folder, scenes=["a"])
    (folder / "captures/a/depth/3.png").write_bytes(b"truncated")
    profile = shutil.copytree(WORKFLOW_ROOT / "profiles/slurm", folder / "mine")
    with (profile / "profile.yaml").open("a") as file:
        file.write("default-resources: {mem_mb_per_cpu: 300, mem: 400MB}\n")
    command = *COMMAND, "freeze", study.file, "--profile", profile, *QUICK
    run = submit(slurm, *command, cwd=folder, SBATCH_MEM_PER_CPU="200")
    assert run.returncode == 1
    assert "freeze room/a: " in run.stderr and "3.png" in run.stderr, run.stderr
    (only,) = slurm.jobs_in(study.results)
    assert only["MinMemoryNode"] == "2000M"
