"""What web services were asked for, and what they gave: `STORE/paid/v1/SERVICE/KEY/`.

A key is a digest of the image's pixels and the request's settings, and of nothing else. Every
change reaches the disk before the next request is sent, so a run may be killed at any moment.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from objecttwin.base.digests import digest_if_readable, json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none, replacing
from objecttwin.generators.services import SERVICES, makers_of

FORMAT_VERSION = 1
PAID = "paid"
# new: nothing is owed. unknown: a request may have been charged. running: there is a task to
# follow. stalled: following it came to nothing. received: here, but not yet entered as done.
# misjudged: stored as failed by an earlier release, for a reason that is the service's own.
State = Literal["new", "unknown", "running", "stalled", "received", "done", "failed", "misjudged"]
GIVEN_UP = "given up by the user"
_PUBLIC = ("request", "pixels_sha256", "base_url", "task_id", "asked_at", "result_sha256", "reason")


def _write_durably(path: Path, data: bytes) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    for folder in path.parents[:2]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class Purchase:
    folder: Path

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def service(self) -> str:
        return self.folder.parent.name

    @property
    def is_image(self) -> bool:
        return self.service in makers_of("images")

    @property
    def record_file(self) -> Path:
        return self.folder / "record.json"

    @property
    def result(self) -> Path:
        return self.folder / ("result.png" if self.is_image else "result.glb")

    @property
    def received(self) -> Path:
        """As the service gave it: for an image, before matting."""
        return self.folder / "received" if self.is_image else self.result

    @property
    def unread(self) -> list[Path]:
        """What came in another format, and is kept for the user to convert."""
        return sorted(self.folder.glob("unread.*"))

    @property
    def record(self) -> dict[str, Any]:
        if not self.record_file.exists():
            return {"state": "new"}
        record = read_json_or_none(self.record_file, FORMAT_VERSION)
        if record is None or "state" not in record:  # never mistaken for a request not yet made
            return {"state": "unknown", "reason": f"{self.record_file} is damaged"}
        return record

    @property
    def state(self) -> State:
        record = self.record
        if record["state"] == "done" and digest_if_readable(self.result) != record["result_sha256"]:
            if self.is_image and self.received.exists():
                return "received"
            return "running" if record.get("task_id") else "unknown"
        if record["state"] == "failed" and (reason := str(record.get("reason"))) != GIVEN_UP:
            client = SERVICES[self.service].client if self.service in SERVICES else None
            return "misjudged" if client and not client.blames_model(reason) else "failed"
        is_open = record["state"] not in ("done", "failed")
        return "received" if is_open and self.received.exists() else record["state"]

    def provenance(self) -> dict[str, Any]:
        record = self.record
        return {"key": self.key} | {name: record.get(name) for name in _PUBLIC}

    def update(self, **changes: Any) -> None:
        record = self.record | changes | {"format_version": FORMAT_VERSION}
        _write_durably(self.record_file, json.dumps(record, indent=1, sort_keys=True).encode())

    def intend(self, image: bytes, details: Mapping[str, Any]) -> dict[str, Any]:
        """Records a create request before it is sent. Gives what to put back if it is refused."""
        before = self.record
        earlier = before.get("earlier", []) + [self.provenance()] * (before["state"] != "new")
        for file in {self.received, self.result, *self.unread}:
            if file.exists():
                file.replace(file.with_name(f"earlier{len(earlier)}-{file.name}"))
        _write_durably(self.folder / "input.png", image)
        blank = {"task_id": None, "result_sha256": None, "reason": None, "run": None}
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self.update(**{**blank, **details}, state="unknown", asked_at=now, earlier=earlier)
        return blank | {"earlier": []} | before

    def receive(self, data: bytes) -> None:
        _write_durably(self.received, data)

    def keep_unread(self, data: bytes, suffix: str) -> None:
        _write_durably(self.folder / f"unread{suffix}", data)

    def set_aside_received(self) -> None:
        """Renames a file that seems damaged. It may be the only copy, and readable later."""
        with suppress(FileNotFoundError):
            self.received.replace(self.folder / f"damaged-{self.received.name}")

    def finish(self, result: bytes) -> None:
        if digest_if_readable(self.result) != (digest := hashlib.sha256(result).hexdigest()):
            _write_durably(self.result, result)
        self.update(state="done", result_sha256=digest, reason=None)


@dataclass(frozen=True)
class Ledger:
    store: Path

    @property
    def root(self) -> Path:
        return self.store / PAID / f"v{FORMAT_VERSION}"

    def purchase(self, request: Mapping[str, Any], pixels_sha256: str) -> Purchase:
        key = json_digest({"pixels_sha256": pixels_sha256, "request": request})
        return Purchase(self.root / request["service"] / key)

    def purchases(self, service: str = "*") -> list[Purchase]:
        return [
            Purchase(path.parent) for path in sorted(self.root.glob(f"{service}/*/record.json"))
        ]

    def restore(self, provenance: Mapping[str, Any], instance: str, copy: Path | None) -> None:
        """Restores a purchase from a results folder, to a deleted, damaged or other store."""
        purchase = self.purchase(provenance["request"], provenance["pixels_sha256"])
        record, digest = purchase.record, provenance["result_sha256"]
        is_absent = not purchase.record_file.exists()
        is_damaged = digest and record.get("result_sha256") == digest and purchase.state != "done"
        if not (is_absent or is_damaged):
            return
        # Without a sound copy it is entered all the same, so that it is not bought unasked.
        purchase.update(
            **{name: provenance[name] for name in _PUBLIC},
            instances=record.get("instances", [instance]),
            state="done" if digest else "failed",
        )
        if digest and copy and digest_if_readable(copy) == digest:
            purchase.finish(copy.read_bytes())

    @contextmanager
    def locked(self, tell: Callable[[str], None]) -> Iterator[None]:
        """Lets one process at a time ask for anything. The lock ends with the process."""
        self.root.mkdir(parents=True, exist_ok=True)
        with (self.root / "lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                tell(f"Waiting for another run's requests, in {self.root}.")
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError as error:
                raise InputError(
                    f"{self.root} cannot be locked ({error.strerror}), so two runs could pay "
                    "twice. Name a store on another file system with --store."
                ) from error
            yield
