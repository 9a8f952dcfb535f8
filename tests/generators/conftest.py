import io
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support import edit_server, loopback_only, signed_server, task_server
from support.blocking_server import BlockingServer
from support.tiny_study import TinyStudy

from objecttwin.generators import consent
from objecttwin.generators.buying import Buyer
from objecttwin.generators.inputs import Want
from objecttwin.generators.keys import Completion, Generator
from objecttwin.generators.ledger import Ledger
from objecttwin.generators.order import Line


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Neither this process nor any that it starts can reach another machine, or a real key."""
    loopback_only.install(monkeypatch.setattr)
    (site := tmp_path / "site").mkdir()
    shutil.copy(loopback_only.__file__, site)
    (site / "sitecustomize.py").write_text("import loopback_only\nloopback_only.install()\n")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    for name, value in {
        "TRIPO_API_KEY": task_server.KEY,
        "OPENAI_API_KEY": edit_server.KEY,
        "TENCENTCLOUD_SECRET_ID": signed_server.SECRET_ID,
        "TENCENTCLOUD_SECRET_KEY": signed_server.SECRET_KEY,
        "OBJECTTWIN_REBUY": "",
    }.items():
        monkeypatch.setenv(name, value)


class ServiceStudy(TinyStudy):
    """One scene to begin with, whose two crops pass the filter, and no generator."""

    recalls = True

    def __init__(self, folder):
        super().__init__(folder, scenes=("a",))
        self.content |= {"generators": {}, "protocol": {"crop_min_px": 8}, "max_requests": 20}
        self.content["statistics"]["replicates"] = 100

    def use(self, name, service, server, **more):
        settings = {"service": service, "base_url": server.url, "poll_s": 0.001, "concurrency": 1}
        self.content["generators"][name] = settings | more
        return self.content["generators"][name]

    def complete_with(self, server, **more):
        settings = {"service": "openai", "model": "painter-1", "base_url": f"{server.url}/v1"}
        self.content["completion"] = settings | {"poll_s": 0.001, "concurrency": 1} | more

    def run(self, *target, rebuy=(), **options):
        consent.grant(rebuy)
        return super().run(*target, **options)

    def anchored(self, generator):
        rows = self.table("instances", generator=generator, endpoint="anchor")
        return {row["instance"]: row for row in rows if row["scene"] == "a"}

    def statuses(self, generator):
        return sorted(row["status"] for row in self.anchored(generator).values())

    def files_holding(self, text):
        files = filter(Path.is_file, self.folder.rglob("*"))
        return [file for file in files if text.encode() in file.read_bytes()]


@pytest.fixture
def study(tmp_path):
    return ServiceStudy(tmp_path / "my study")


def _serving(kind):
    @pytest.fixture
    def fixture():
        with kind() as server:
            yield server

    return fixture


tasks = _serving(task_server.TaskServer)
blocking = _serving(BlockingServer)
signed = _serving(signed_server.SignedServer)
edits = _serving(edit_server.EditServer)
SERVERS = {"tripo": "tasks", "hunyuan_cloud": "signed", "openai": "edits", "hunyuan": "blocking"}


@pytest.fixture
def buy(request, tmp_path):
    """Buys one result, with faults injected. Gives the purchase, what was told, and the server."""

    def buy(service, stage="create", *faults):
        if service == "hunyuan_cloud":
            pytest.importorskip("tencentcloud.ai3d", exc_type=ImportError)
        server = request.getfixturevalue(SERVERS[service])
        server.inject(stage, *faults)
        kind, path = (Completion, "/v1") if service == "openai" else (Generator, "")
        keys = kind(service=service, base_url=server.url + path, poll_s=0.001, model="m")
        line = Line("made", keys.request, keys.access, [])
        Image.new("RGBA", (128, 128)).save(image := io.BytesIO(), "PNG")
        want = Want(Ledger(tmp_path), "room/a/chair", keys.request, image.getvalue())
        (buyer := Buyer(line.client, line.is_paid, "run")).buy([want], [want])
        return want.purchase, " ".join(told for _, told in buyer.faults), server

    return buy
