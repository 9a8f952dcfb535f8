"""Where things are in a results folder."""

from pathlib import Path

from objecttwin.base.names import file_name
from objecttwin.formats.job_names import JobName
from objecttwin.formats.tables.names import (
    BENCH_TABLES,
    CELL_TABLES,
    FROZEN_TABLES,
    SENSITIVITY_TABLES,
    STUDY_TABLES,
    files_of,
)

SUMMARY_FILE = "summary.json"
TWIN_MANIFEST, TWIN_VERSION = "twin.json", 1
BENCH_SUMMARY_FILE = "results_summary.json"


def files_in(folder: Path, tables: tuple[str, ...]) -> list[Path]:
    return [folder / name for name in files_of(tables)]


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.tables = root / "tables"
        self.summary = root / SUMMARY_FILE
        self.cells = root / "cells"
        self.sensitivity = root / "sensitivity"
        self.report = root / "report"
        self.report_page = self.report / "index.html"
        self.inputs = root / "inputs"
        self.check = root / "check"
        self.twins = root / "twin"
        self.bench_samples = root / "samples"
        self.records = root / "provenance"
        self.journals = self.records / "unfinished"
        self.store = root / "store"  # unless another is named
        self.outdated = root / "outdated"  # earlier tables, until the new ones are complete
        self.kept = self.outdated / "kept"  # what was edited or paid for; never deleted
        self.work = root / "work"
        self.failures = self.work / "failed"

    def paper_files(self) -> list[Path]:
        """Lists the report's PDF figures, and its LaTeX and Markdown tables."""
        return [*self.report.glob("figures/*.pdf"), *self.report.glob("tables/*")]

    def frozen(self, domain: str, scene: str) -> Path:
        return self.root / "frozen" / domain / file_name(scene)

    def room(self, domain: str, scene: str) -> Path:
        return self.root / "rooms" / domain / file_name(scene)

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

    def match_overlay(self, domain: str, scene: str, generator: str) -> Path:
        return self.check / domain / generator / f"{file_name(scene)}.png"

    def exported_scan(self, domain: str, scene: str) -> Path:
        return self.root / "scans" / domain / f"{file_name(scene)}.glb"

    def cell(self, domain: str, generator: str) -> Path:
        return self.cells / domain / generator

    def bench_sample(self, model: str, sample: str) -> Path:
        return self.bench_samples / file_name(model) / file_name(sample)

    def plan(self, batch: str) -> Path:
        return self.work / "plan" / f"{batch}.json"

    def listing(self, name: str) -> str:
        """Names the file in which a batch lists its records: its output, for Snakemake."""
        return str(self.work / f"{name}.txt")

    def receipt(self, job: str) -> Path:
        """Exists once the job has carried out its plan."""
        return self.work / "done" / f"{job}.json"

    def failure(self, job: str) -> Path:
        return self.failures / f"{job}.txt"

    def refusal(self, job: str) -> Path:
        """Names the mark of a job that failed on bad input, which no retry would mend."""
        return self.failures / f"{job}.refused"

    def provenance(self, job: str) -> Path:
        return self.records / f"{job}.json"

    def log(self, batch: str) -> Path:
        return self.root / "logs" / f"{batch}.log"

    def tables_of(self, job: JobName) -> list[Path]:
        """Lists the tables, summary or page that a job writes, if any."""
        match job.step:
            case "cell":
                folder = self.cell(*job.ids)
                return [*files_in(folder, CELL_TABLES), folder / SUMMARY_FILE]
            case "inventory":
                return files_in(self.tables, FROZEN_TABLES)
            case "tables":
                return [*files_in(self.tables, STUDY_TABLES), self.summary]
            case "sensitivity":
                return files_in(self.sensitivity, SENSITIVITY_TABLES)
            case "report":
                return [self.report_page]
            case "bench_summary":
                summary = self.root / BENCH_SUMMARY_FILE
                return [*files_in(self.root, BENCH_TABLES), summary, self.report_page]
        return []
