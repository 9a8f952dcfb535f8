"""The store's size, and removing the entries that no kept result uses."""

import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.files import read_json_or_none
from objecttwin.formats.layout import Layout
from objecttwin.jobs.records import read_record, record_files
from objecttwin.jobs.store import FORMAT_VERSION, SCRATCH, USERS

# A job on another machine may still be writing younger scratch.
_ABANDONED_AFTER_S = 2 * 24 * 3600


@dataclass(frozen=True)
class Item:
    step: str
    folder: Path
    size_bytes: int
    is_used: bool


def size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def users_of(store: Path) -> list[Path]:
    """Lists the results folders that have run with this store, where they were then."""
    records = (read_json_or_none(path, FORMAT_VERSION) for path in (store / USERS).glob("*.json"))
    return sorted(Path(record["results"]) for record in records if record)


def keys_in_use(results: Iterable[Path]) -> set[str]:
    return {key for folder in results for key in _keys_of(folder)}


def _keys_of(results: Path) -> Iterator[str]:
    """Yields every record's keys, but for scenes and generators that the last run did without."""
    keys, after, finished_at, waiting = {}, {}, {}, []
    for record in map(read_record, record_files(Layout(results).records)):
        job = record["job"]
        keys[job] = [entry["key"] for entry in record["entries"].values()]
        after[job], finished_at[job] = [*record["after"]], record["run"]["finished_at"]
        waiting += [] if "scene" in record["task"] else [job]
    # What is newer than the tables belongs to a run that has yet to finish.
    waiting += [job for job, at in finished_at.items() if at > finished_at.get("tables", "")]
    while waiting:
        job = waiting.pop()
        yield from keys.pop(job, ())
        waiting += after.pop(job, ())


def survey(store: Path, used: set[str]) -> Iterator[Item]:
    """Lists computed entries and abandoned scratch, and nothing else in the store."""
    if not (store / USERS).is_dir():
        raise InputError(f"{store}: not an ObjectTwin store. Name one with --store.")
    hexadecimal = "[0-9a-f]"
    for folder in sorted(store.glob(f"*/{hexadecimal * 2}/{hexadecimal * 64}")):
        yield Item(folder.parts[-3], folder, size_bytes(folder), folder.name in used)
    for folder in sorted((store / SCRATCH).glob(hexadecimal * 32)):
        is_young = time.time() - folder.stat().st_mtime < _ABANDONED_AFTER_S
        yield Item("unfinished", folder, size_bytes(folder), is_young)


def remove(store: Path, item: Item) -> None:
    """Deletes an item, by a rename first, so that no job finds half an entry."""
    doomed = store / SCRATCH / uuid.uuid4().hex
    doomed.parent.mkdir(exist_ok=True)
    item.folder.rename(doomed)
    shutil.rmtree(doomed)
