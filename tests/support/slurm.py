"""A real single-node Slurm on loopback: no systemd, cgroups or database."""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

LOOPBACK = "127.0.0.1"
PROGRAMS = ("mungekey", "munged", "slurmctld", "slurmd", "sbatch", "srun", "sinfo", "scontrol")
SEARCH_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


class Slurm:
    """Partitions `main` (the default), `other` and `gpus`, on a node whose one GPU is /dev/null."""

    def __init__(self, folder):
        self.folder = folder
        # Not the caller's own account, partition or cluster.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("SLURM", "SBATCH"))}
        self.environment = inherited | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": os.pathsep.join([str(folder / "bin"), SEARCH_PATH]),
        }

    def ask(self, *command):
        return subprocess.run(command, env=self.environment, capture_output=True, text=True).stdout

    def jobs_in(self, folder):
        """Slurm's own record of each job that ran in a folder, oldest first."""
        records = self.ask("scontrol", "show", "job").split("\n\n")
        return [
            dict(word.split("=", 1) for word in record.split() if "=" in word)
            for record in records
            if f"WorkDir={folder}\n" in record
        ]


@contextmanager
def running_slurm():
    """Skips the test where Slurm is absent or cannot start."""
    pytest.importorskip("snakemake_executor_plugin_slurm", exc_type=ImportError)
    if absent := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        pytest.skip(f"Slurm is not installed: there is no {absent[0]}")
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    host = socket.gethostname().partition(".")[0]
    if not _is_loopback(host):
        pytest.skip(f"Slurm listens at the address of {host}, which is not {LOOPBACK}")
    # Not under pytest's folder: a socket's path has to be short, and open to all.
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        slurm = Slurm(folder := Path(name))
        _configure(folder, host)
        subprocess.run(["mungekey", "-c", "-k", folder / "key"], env=slurm.environment, check=True)
        files = [f"--{file}-file={folder / file}" for file in ("key", "pid", "seed")]
        daemons = [
            stack.enter_context(_daemon(slurm, *command))
            for command in (
                ["munged", "--foreground", "--force", f"--socket={folder}/munge.sock", *files],
                ["slurmctld", "-D"],
                ["slurmd", "-D"],
            )
        ]
        _wait_until_idle(slurm, daemons)
        stack.callback(_cancel_jobs, slurm)
        listening = {
            connection.laddr.ip
            for daemon in daemons
            for connection in psutil.Process(daemon.pid).net_connections()
            if connection.status == psutil.CONN_LISTEN
        }
        assert listening == {LOOPBACK}
        yield slurm


def _is_loopback(host):
    try:
        return socket.gethostbyname(host) == LOOPBACK
    except OSError:
        return False


def _configure(folder, host):
    folder.chmod(0o755)
    for name in ("state", "spool", "bin"):
        (folder / name).mkdir()
    with socket.create_server((LOOPBACK, 0)) as one, socket.create_server((LOOPBACK, 0)) as other:
        ports = one.getsockname()[1], other.getsockname()[1]
    (folder / "slurm.conf").write_text(f"""
ClusterName=test
SlurmctldHost={host}({LOOPBACK})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr={LOOPBACK} CPUs=32 RealMemory=200000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
PartitionName=gpus Nodes=ALL State=UP
""")
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    # Inside a job, Snakemake's plugin drops SLURM_CONF before it calls srun.
    srun = [f"SLURM_CONF={folder}/slurm.conf", shutil.which("srun", path=SEARCH_PATH)]
    (folder / "bin" / "srun").write_text(f'#!/bin/sh\nexec env {shlex.join(srun)} "$@"\n')
    (folder / "bin" / "srun").chmod(0o755)


@contextmanager
def _daemon(slurm, *command):
    with (slurm.folder / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(command, env=slurm.environment, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def _wait_until_idle(slurm, daemons):
    deadline = time.monotonic() + 30
    while set(slurm.ask("sinfo", "--noheader", "--format=%t").split()) != {"idle"}:
        if time.monotonic() > deadline or any(daemon.poll() is not None for daemon in daemons):
            endings = [log.read_text()[-300:] for log in slurm.folder.glob("*.log")]
            pytest.skip(f"Slurm cannot start here: {endings}")
        time.sleep(0.2)


def _cancel_jobs(slurm):
    """Those that a failed test left on this cluster."""
    if jobs := slurm.ask("squeue", "--noheader", "--format=%i").split():
        slurm.ask("scancel", *jobs)
        time.sleep(2)
