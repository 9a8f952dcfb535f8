"""Where things are in a results folder."""

from dataclasses import dataclass
from pathlib import Path

from objecttwin.base.names import file_name, wildcard
from objecttwin.formats.tables.names import (
    BENCH_TABLES,
    CELL_TABLES,
    FROZEN_TABLES,
    SENSITIVITY_TABLES,
    STUDY_TABLES,
    files_of,
)

SUMMARY_FILE = "summary.json"
# The job that calls web services. It has no record: those after it record what they were given.
ORDER = "order"
# The scene benchmark's last job.
BENCH, BENCH_SUMMARY_FILE = "bench_summary", "results_summary.json"


def job_name(step: str, *ids: str) -> str:
    """Such as `score/DOMAIN/SCENE/GENERATOR`. A cell keeps its plain names, like its folder."""
    return "/".join([step, *(ids if step == "cell" else map(wildcard, ids))])


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def tables(self) -> Path:
        return self.root / "tables"

    @property
    def summary(self) -> Path:
        return self.root / SUMMARY_FILE

    @property
    def report(self) -> Path:
        return self.root / "report"

    @property
    def report_page(self) -> Path:
        return self.report / "index.html"

    def paper_files(self) -> list[Path]:
        """The report's PDF figures, and its LaTeX and Markdown tables."""
        return [*self.report.glob("figures/*.pdf"), *self.report.glob("tables/*")]

    @property
    def sensitivity(self) -> Path:
        return self.root / "sensitivity"

    @property
    def twins(self) -> Path:
        return self.root / "twin"

    @property
    def inputs(self) -> Path:
        return self.root / "inputs"

    @property
    def check(self) -> Path:
        return self.root / "check"

    @property
    def cells(self) -> Path:
        return self.root / "cells"

    @property
    def store(self) -> Path:
        """Unless another is named."""
        return self.root / "store"

    @property
    def outdated(self) -> Path:
        """Tables of an earlier state of the study, until the new ones are complete."""
        return self.root / "outdated"

    @property
    def work(self) -> Path:
        return self.root / "work"

    def frozen(self, domain: str, scene: str) -> Path:
        return self.root / "frozen" / domain / file_name(scene)

    def crops(self, domain: str, scene: str) -> Path:
        return self.inputs / domain / file_name(scene)

    def completed(self, domain: str, scene: str) -> Path:
        return self.root / "completed" / domain / file_name(scene)

    def generated(self, domain: str, scene: str, generator: str) -> Path:
        return self.root / "assets" / domain / generator / file_name(scene)

    def contact_sheet(self, domain: str, scene: str) -> Path:
        return self.inputs / domain / f"contact_sheet_{file_name(scene)}.jpg"

    def overlay(self, domain: str, scene: str) -> Path:
        return self.check / domain / f"{file_name(scene)}.png"

    def exported_scan(self, domain: str, scene: str) -> Path:
        return self.root / "scans" / domain / f"{file_name(scene)}.glb"

    def cell(self, domain: str, generator: str) -> Path:
        return self.cells / domain / generator

    @property
    def bench_samples(self) -> Path:
        return self.root / "samples"

    def bench_sample(self, model: str, sample: str) -> Path:
        return self.bench_samples / file_name(model) / file_name(sample)

    def plan(self, job: str) -> Path:
        return self.work / "plan" / f"{job}.json"

    def receipt(self, job: str) -> Path:
        """Exists once the job has carried out its plan."""
        return self.work / "done" / f"{job}.json"

    @property
    def failures(self) -> Path:
        return self.work / "failed"

    def failure(self, job: str) -> Path:
        return self.failures / f"{job}.txt"

    @property
    def records(self) -> Path:
        return self.root / "provenance"

    def provenance(self, job: str) -> Path:
        return self.records / f"{job}.json"

    def log(self, job: str) -> Path:
        return self.root / "logs" / f"{job}.log"

    def tables_of(self, job: str) -> list[Path]:
        """The tables, summary or page that a job writes, if any."""
        step, *ids = job.split("/")
        if step == "cell":
            return [self.cell(*ids) / name for name in (*files_of(CELL_TABLES), SUMMARY_FILE)]
        if step == BENCH:
            names = (*files_of(BENCH_TABLES), BENCH_SUMMARY_FILE)
            return [*(self.root / name for name in names), self.report_page]
        if step == "report":
            return [self.report_page]
        if step == "sensitivity":
            return [self.sensitivity / name for name in files_of(SENSITIVITY_TABLES)]
        if step == "tables":
            return [*(self.tables / name for name in files_of(STUDY_TABLES)), self.summary]
        return [self.tables / name for name in files_of(FROZEN_TABLES) if step == "inventory"]

    def targets(self, job: str) -> list[str]:
        """A job's outputs, as Snakemake knows them."""
        return [str(path) for path in (self.receipt(job), *self.tables_of(job))]
