"""Hashing again every file that the records list. This knows no step."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from objecttwin.audit.chain import Chain, Link
from objecttwin.audit.present import Present
from objecttwin.base.digests import digest_if_readable
from objecttwin.base.names import counted, some_of
from objecttwin.formats.job_names import JobName


class Rehash:
    def __init__(self, chain: Chain, present: Present, store: Path | None, skip: bool) -> None:
        self._chain, self._present, self._store, self._skip = chain, present, store, skip
        self._findings, self._root = chain.findings, chain.layout.root
        self._digest = lru_cache(maxsize=4096)(digest_if_readable)  # scenes may share a mesh
        self._counts: Counter[str] = Counter()
        self._published: set[str] = set()
        self._absent: dict[Path, set[Path]] = defaultdict(set)  # by the highest absent folder
        self._absent_stores: Counter[Path] = Counter()
        self._copied: list[str] = []
        self.with_absent_inputs: set[JobName] = set()
        self.with_altered_inputs: set[JobName] = set()

    def check(self, link: Link) -> None:
        record, locate = self._chain.record(link.job), self._present.locator(link)
        for source in record["sources"].values():
            self._check_source(link.job, locate(source["path"]), source)
        for name, sha256 in record["published"].items():
            self._published.add(name)
            path = self._root / name
            if not path.exists() and (self._chain.layout.outdated / name).exists():
                self._findings.stale(path, "a later run moved it to outdated/", link.job)
            else:
                self._check_own(link.job, path, sha256, "results")
        was_inside = Path(link.run["store"]).is_relative_to(link.run["results"])
        store = self._store or (locate if was_inside else Path)(link.run["store"])
        for entry in record["entries"].values():
            self._check_entry(link.job, store, entry)
        if record.get("raw_checked") is False:
            self._copied.append("/".join(link.job.ids))

    def _check_source(self, job: JobName, path: Path, source: Mapping[str, Any]) -> None:
        found = self._digest(path, source["offset"], source["size"])
        if found == source["sha256"]:
            self._counts["inputs"] += found is not None
        elif found is None and not path.exists():
            highest = next(one for one in (path, *path.parents) if one.parent.exists())
            self._absent[highest].add(path)
            self.with_absent_inputs.add(job)
        else:
            self.with_altered_inputs.add(job)
            if source["sha256"] is None:
                self._findings.stale(path, "has appeared since the run", job)
            else:
                why = "is not what the run read" if found else "cannot be read"
                self._findings.fault("altered", path, why, job)
                self._findings.stale_jobs.add(job)

    def _check_own(self, job: str, path: Path, sha256: str, kind: str) -> None:
        if (found := digest_if_readable(path)) == sha256:
            self._counts[kind] += 1
        elif os.path.lexists(path):
            why = "is not what the run wrote" if found else "cannot be read"
            self._findings.fault("altered", path, why, job)
        else:
            self._findings.fault("missing", path, "the run wrote it", job)

    def _check_entry(self, job: str, store: Path, entry: Mapping[str, Any]) -> None:
        home = store / entry["folder"]
        if not home.exists():  # it is a cache: no result is worse for its loss
            self._absent_stores[store] += 1
            return
        self._check_own(job, home / "entry.json", entry["entry_sha256"], "store")
        for name, sha256 in entry["outputs"].items():
            self._check_own(job, home / "files" / name, sha256, "store")

    def conclude(self) -> None:
        findings, counts = self._findings, self._counts
        findings.passed.append(
            f"{counted(len(self._chain.links), 'record')}; unchanged are "
            f"{counted(counts['inputs'], 'input')}, {counted(counts['results'], 'result file')} "
            f"and {counted(counts['store'], 'file')} in the store"
        )
        absent = {
            (folder if len(files) > 1 else next(iter(files))): len(files)
            for folder, files in self._absent.items()
        }
        if self._skip and absent:
            findings.unchecked.append(
                f"inputs that are not on this machine, {sum(absent.values()):,} in all: "
                f"{some_of(map(str, absent), 3)}"
            )
        elif absent:
            for path, number in absent.items():
                what = "it" if number == 1 else f"{number:,} files in it"
                findings.fault("missing", path, f"the run read {what}")
            findings.notes.append(
                "If the inputs have moved, name their study with --study. "
                "If they are on another machine, add --skip-inputs."
            )
        for store, number in self._absent_stores.items():
            entries = counted(number, "store entry", "store entries")
            findings.unchecked.append(f"{entries} no longer in {store}")
        if self._copied:
            findings.unchecked.append(
                f"the raw captures behind {counted(len(self._copied), 'scene')} that came as "
                f"`format: frozen`: {some_of(self._copied, 3)}"
            )
        if others := self._unlisted():
            findings.unchecked.append(f"files that no record lists: {some_of(others, 3)}")

    def _unlisted(self) -> list[str]:
        """Lists unrecorded files where only jobs write. Users keep their own in inputs/."""
        folders = (
            "tables",
            "cells",
            "report",
            "sensitivity",
            "frozen",
            "rooms",
            "completed",
            "assets",
        )
        names = (
            path.relative_to(self._root).as_posix()
            for folder in folders
            for path in (self._root / folder).rglob("[!.]*")
            if not path.is_dir()
        )
        return sorted(name for name in names if name not in self._published)
