"""Handing a job to the run's fork server. Every job imports this, so it imports little."""

import json
import os
import socket
import sys

ADDRESS_VARIABLE = "OBJECTTWIN_FORK_SERVER"
# The steps that load compiled kernels.
KERNEL_STEPS = {"freeze", "score", "control", "rescore", "pictures"}
# Not those that spend money or start users' programs, which gain nothing.
_STEPS = KERNEL_STEPS | {"inventory", "cell", "tables", "sensitivity", "report"}
STARTED = b"+"


def run_forked(results: str, name: str, token: str, threads: str) -> int | None:
    """The job's exit status, or None if it has not been started and is the caller's to run."""
    address = os.environ.pop(ADDRESS_VARIABLE, None)
    # The server's libraries have settled on one thread.
    if not address or threads != "1" or name.partition("/")[0] not in _STEPS:
        return None
    request = [[results, name, token, threads], os.getcwd(), dict(os.environ)]  # noqa: PTH109
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(address)
            socket.send_fds(server, [b" "], [sys.stdout.fileno(), sys.stderr.fileno()])
            server.sendall(json.dumps(request).encode() + b"\n")
            if server.recv(1) != STARTED:
                return None
        except OSError:
            return None
        if status := server.recv(1):
            return status[0]
    _tell_death(results, name)
    return 1


def _tell_death(results: str, name: str) -> None:
    from pathlib import Path

    from objecttwin.formats.layout import Layout
    from objecttwin.steps.running import record_failure

    layout = Layout(Path(results))
    message = (
        f"{name}: its process was killed, or crashed. If memory ran out, use fewer --cores. "
        f"Its log is {layout.log(name).resolve()}."
    )
    record_failure(layout, name, message)
