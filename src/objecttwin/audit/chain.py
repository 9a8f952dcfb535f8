"""A results folder's records, and the links between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from objecttwin.audit.findings import Findings
from objecttwin.base.errors import InputError
from objecttwin.base.names import counted, some_of
from objecttwin.formats.frozen.files import SCENE_FILE, STUDY_FILE
from objecttwin.formats.frozen.index import SceneIndex
from objecttwin.formats.job_names import INVENTORY, SENSITIVITY, TABLES, JobName, job_name
from objecttwin.formats.layout import SUMMARY_FILE, Layout
from objecttwin.jobs.records import is_sealed, read_record, record_files


@dataclass(frozen=True)
class Link:
    """The small part of a record. The rest is read again when needed, to keep memory low."""

    job: JobName
    task: dict[str, Any]  # as the release that ran the job typed it
    after: dict[JobName, str]
    identity: str
    code: dict[str, Any]
    run: dict[str, str]

    @property
    def step(self) -> str:
        return self.job.step

    @property
    def place(self) -> tuple[str, str]:
        return self.task["domain"], self.task["scene"]

    @property
    def is_of_one_scene(self) -> bool:
        """Whether the job counts only as long as some table rests on it."""
        return "scene" in self.task or "batch" in self.task or self.step == "weights"


class Chain:
    """`links` are the jobs behind the folder's tables, each after those that it came after."""

    def __init__(self, results: Path, findings: Findings) -> None:
        self.layout = Layout(results.resolve())
        self.findings = findings
        if not self.layout.records.is_dir():
            raise InputError(
                f"{results}: not a results folder, since it has no provenance/. "
                "Name the folder that `objecttwin run` wrote."
            )
        found = {link.job: link for link in self._read_links()}
        reached = self._reach(found)
        order = TopologicalSorter({job: found[job].after for job in sorted(reached)}).static_order()
        self.links = {job: found[job] for job in order if job in reached}
        self._check_tables_have_records()
        if left := sorted(found.keys() - reached):
            findings.unchecked.append(
                f"{counted(len(left), 'record')} on which no recorded table rests, and the files "
                f"that they list: {some_of(left, 3)}"
            )
        if not self.links and not findings.faults:
            findings.fault("missing", self.layout.tables, "no run has finished here")

    def record(self, job: str) -> dict[str, Any]:
        return read_record(self.layout.provenance(job))

    def of_step(self, step: str) -> list[Link]:
        return [link for link in self.links.values() if link.step == step]

    def scene_index(self, link: Link) -> SceneIndex | None:
        """Opens the frozen scene of a job, unless it is at fault."""
        folder = self.layout.frozen(*link.place)
        files = folder / SCENE_FILE, folder / STUDY_FILE
        is_sound = all(file.is_file() and self.findings.is_sound(file) for file in files)
        freezing = job_name("freeze", *link.place)
        return SceneIndex(folder) if is_sound and freezing in self.links else None

    def check_links(self) -> None:
        for link in self.links.values():
            for earlier, identity in link.after.items():
                if earlier in self.links and self.links[earlier].identity != identity:
                    for path in self.outputs(link.job):
                        self.findings.stale(path, f"{earlier} has run again since", link.job)

    def with_later(self, jobs: Iterable[str]) -> set[str]:
        """Lists these jobs, and all that came after any of them."""
        marked = set(jobs)
        for link in self.links.values():
            if not marked.isdisjoint(link.after):
                marked.add(link.job)
        return marked

    def outputs(self, job: JobName) -> list[Path]:
        """Lists what a job published, by folder where that is much. Failing that, its record."""
        by_folder = defaultdict(list)
        for name in () if self.links[job].is_of_one_scene else self.record(job)["published"]:
            by_folder[(self.layout.root / name).parent].append(self.layout.root / name)
        return [
            path
            for folder, files in by_folder.items()
            for path in (files if len(files) < 5 else [folder])
        ] or [self.layout.provenance(job)]

    def _read_links(self) -> Iterator[Link]:
        for path in record_files(self.layout.records):
            if not is_sealed(path.read_bytes()):
                self.findings.fault("altered", path, "this record does not match its seal")
                continue
            record = read_record(path)
            if path != self.layout.provenance(record["job"]):
                self.findings.fault("altered", path, f"this is the record of {record['job']}")
                continue
            after = {JobName(job): identity for job, identity in record["after"].items()}
            rest = (record[key] for key in ("identity", "code", "run"))
            yield Link(JobName(record["job"]), record["task"], after, *rest)

    def _reach(self, found: dict[JobName, Link]) -> set[JobName]:
        waiting = [job for job, link in found.items() if not link.is_of_one_scene]
        reached = set(waiting)
        while waiting:
            job = waiting.pop()
            for earlier in found[job].after.keys() - reached:
                if earlier in found:
                    reached.add(earlier)
                    waiting.append(earlier)
                else:
                    self._lack(earlier, f"{job} came after it")
        return reached

    def _check_tables_have_records(self) -> None:
        """Finds lost records by their tables, since nothing comes after the last ones."""
        summaries = self.layout.cells.glob(f"*/*/{SUMMARY_FILE}")
        cells = (job_name("cell", *summary.parts[-3:-1]) for summary in summaries)
        recorded = {
            self.layout.root / name
            for job, link in self.links.items()
            if not link.is_of_one_scene
            for name in self.record(job)["published"]
        }
        for job in (INVENTORY, TABLES, SENSITIVITY, *cells):
            files = (file for file in self.layout.tables_of(job) if file not in recorded)
            if job not in self.links and (file := next(filter(Path.exists, files), None)):
                self._lack(job, f"nothing else accounts for {file}")

    def _lack(self, job: str, why: str) -> None:
        if self.findings.is_sound(path := self.layout.provenance(job)):
            self.findings.fault("missing", path, why)
