"""A process that loads the libraries and kernels once, and forks each job of a local run.

Loading them takes longer than a small job's work. A job still has a process of its own, with the
folder, environment and output of the command that Snakemake started, and ends if that is killed.
"""

import atexit
import faulthandler
import gc
import json
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from objecttwin.jobs.code import code_of
from objecttwin.steps.fork_client import ADDRESS_VARIABLE, KERNEL_STEPS, STARTED
from objecttwin.steps.running import run_job, tune_process

_PACKAGE = Path(__file__).resolve().parents[1]
# No library here may start a thread, as pyarrow does: a fork would not have it.
_PRELOADED = (
    "PIL.Image",
    "objecttwin.assets.baselines",
    "objecttwin.meshes.gltf.scene",
    "objecttwin.protocol.reading",
    "objecttwin.protocol.writing",
    "objecttwin.steps.freeze",
    "objecttwin.steps.score",
)
# After Ctrl-C, which reaches a job and its command together, the job has this long to tidy up.
_GRACE_S = 2


def start() -> None:
    """For the jobs that this process starts from now on. They queue until the server is ready."""
    address = Path(tempfile.mkdtemp(prefix="objecttwin-")) / "jobs"  # only this user may enter
    atexit.register(shutil.rmtree, address.parent, ignore_errors=True)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(str(address))
        except OSError:  # too long a path, or a file system without sockets
            return
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), str(os.getpid())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # if it fails, each job runs alone and tells why
            pass_fds=[listener.fileno()],
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
    atexit.register(server.wait)
    atexit.register(server.terminate)
    os.environ[ADDRESS_VARIABLE] = str(address)


class InstalledCode:
    """A job imports the rest of its modules itself, and stores its results under the server's
    digest of them. So the server is of use only until a source file or a library changes.
    """

    def __init__(self) -> None:
        # Installing a library changes the folder that holds it.
        self._paths = [*_PACKAGE.rglob("*.py"), *map(Path, sys.path)]
        self._at_first = self._changed_ns()

    def is_unchanged(self) -> bool:
        return self._changed_ns() == self._at_first

    def _changed_ns(self) -> dict[Path, int]:
        found = {}
        for path in self._paths:
            with suppress(OSError):
                found[path] = path.stat().st_ctime_ns
        return found


def _preload() -> None:
    for step in KERNEL_STEPS:
        code_of(f"objecttwin.steps.{step}")
    for module in _PRELOADED:
        import_module(module)
    import numpy as np

    from objecttwin.assets.debris import find_debris
    from objecttwin.geometry.mesh import Mesh
    from objecttwin.protocol.shape import describe

    # These load their kernels when first called.
    triangle = Mesh(np.eye(3), np.array([[0, 1, 2]]))
    describe(triangle)
    find_debris(triangle, np.eye(3)[2])
    gc.freeze()


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    max_children = sys.maxsize  # Snakemake sets the limit

    def __init__(self, code: InstalledCode, listener: int, parent: int) -> None:
        super().__init__("", _Job, bind_and_activate=False)
        self.socket.close()
        self.socket, self._parent = socket.socket(fileno=listener), parent
        self._code = code

    def verify_request(self, *_: object) -> bool:
        """A job that is refused runs alone."""
        return self._code.is_unchanged()

    def service_actions(self) -> None:
        super().service_actions()
        if os.getppid() != self._parent:  # the run was killed
            shutil.rmtree(Path(self.socket.getsockname()).parent, ignore_errors=True)
            sys.exit()


class _Job(socketserver.StreamRequestHandler):
    """In the forked process."""

    server: _Server

    def handle(self) -> None:
        self.server.socket.close()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        _, outputs, _, _ = socket.recv_fds(self.request, 1, 2)
        arguments, folder, environment = json.loads(self.rfile.readline())
        for theirs, ours in zip(outputs, (sys.stdout, sys.stderr), strict=True):
            os.dup2(theirs, ours.fileno())
            os.close(theirs)
        faulthandler.enable()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir = None
        self.request.sendall(STARTED)
        threading.Thread(target=self._end_with_client, daemon=True).start()
        status = run_job(*arguments)
        sys.stdout.flush()
        sys.stderr.flush()
        self.request.sendall(bytes([status]))

    def _end_with_client(self) -> None:
        try:
            self.request.recv(1)
        finally:
            time.sleep(_GRACE_S)
            os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    # It outlives a closed terminal just long enough to find the run gone, and remove its folder.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    tune_process()
    installed = InstalledCode()
    _preload()
    # Leaving the block waits for the jobs, so that their time is counted as the run's.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with _Server(installed, *map(int, sys.argv[1:])) as server:
        server.serve_forever()
