"""These tests hold later code to the release, 5350289: see README.md here before changing one."""

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from release.kept import unpack


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """The folder as the release left it, to compare with. No command runs in it."""
    return unpack(tmp_path_factory.mktemp("stored"))


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """A copy to work in, as the current folder, with no key to any service."""
    monkeypatch.chdir(folder := unpack(tmp_path / "moved"))
    for name in [*os.environ]:
        if name.lower().endswith(("_proxy", "_api_key")):
            monkeypatch.delenv(name)
    return folder


@pytest.fixture
def requests(copy, monkeypatch):
    """Moves the study's services to a server that refuses every request, and lists them."""
    paths = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(401)

        def do_POST(self):
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        study, address = copy / "study.yaml", f"127.0.0.1:{server.server_port}"
        study.write_text(re.sub(r"127\.0\.0\.1:\d+", address, study.read_text()))
        for name in ("TRIPO_API_KEY", "OPENAI_API_KEY"):
            monkeypatch.setenv(name, "only-for-these-tests")
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        yield paths
        server.shutdown()
