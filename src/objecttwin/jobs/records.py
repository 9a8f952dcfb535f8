"""Provenance records: sealed against damage, and chained to the records before them.

Beside what its step adds, every record has the same keys, which `objecttwin audit` walks:

    job, task   its name, and what its plan told it
    after       each job that it came after, with that record's `identity`
    sources     the files that it read from outside the chain: name to path, offset, size, sha256
    published   the files that it wrote: path from the results folder to SHA-256
    entries     the store entries that it used, by part: step, key, settings, inputs, outputs
    identity    a digest of those four, the same whenever and wherever the job does the same work
    code, run   the code and libraries; the time, host, results folder and store
    seal        the SHA-256 of the rest of the file
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from objecttwin.base.digests import json_digest
from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json, replacing

PROVENANCE_VERSION = 1


def source(path: Path, sha256: str | None) -> dict[str, Any]:
    """Describes a whole file for `sources`. None is the digest of a file that is absent."""
    return {"path": str(path.absolute()), "offset": 0, "size": None, "sha256": sha256}


def identity_of(record: Mapping[str, Any]) -> str:
    return json_digest(
        {
            "job": record["job"],
            "after": record["after"],
            "sources": {name: one["sha256"] for name, one in record["sources"].items()},
            "published": record["published"],
            # Not the key, which holds the code: new code that gives the same files outdates none.
            "entries": {
                part: [entry["settings"], entry["inputs"], entry["outputs"]]
                for part, entry in record["entries"].items()
            },
        }
    )


def _opening(rest: bytes) -> bytes:
    return b'{"seal": "%s", ' % hashlib.sha256(rest).hexdigest().encode()


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    # The seal covers bytes, since two spellings of a number can parse alike.
    content = {"format_version": PROVENANCE_VERSION, **record}
    rest = json.dumps(content, sort_keys=True, allow_nan=False)[1:].encode() + b"\n"
    with replacing(path) as temporary:
        temporary.write_bytes(_opening(rest) + rest)


def is_sealed(data: bytes) -> bool:
    return data.startswith(_opening(data[len(_opening(b"")) :]))


def record_files(folder: Path) -> list[Path]:
    """Lists the records below a folder, without the `._` files that macOS leaves on copies."""
    return sorted(path for path in folder.rglob("*.json") if not path.name.startswith("._"))


def read_record(path: Path) -> dict[str, Any]:
    if path.is_file() and not is_sealed(path.read_bytes()):
        raise InputError(f"{path.resolve()} has been altered. Delete it, and run again.")
    return read_json(path, PROVENANCE_VERSION)
