"""What an audit found, and how it is told."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from objecttwin.base.names import counted, some_of

Kind = Literal["altered", "missing", "stale", "differs", "untrue"]
_REASONS_SHOWN = 6


def section(title: str, lines: Iterable[str]) -> list[str]:
    """Indents lines under a title, or gives nothing if there are none."""
    indented = [f"  {line}" for line in dict.fromkeys(lines)]
    return [title, *indented] if indented else []


@dataclass
class Findings:
    # Each fault's reasons, and the jobs that each reason concerns.
    faults: dict[tuple[Kind, Path], dict[str, list[str]]] = field(default_factory=dict)
    passed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Jobs whose inputs or settings are no longer what they were given.
    stale_jobs: set[str] = field(default_factory=set)
    outdated: list[str] = field(default_factory=list)

    def fault(self, kind: Kind, path: Path, why: str, job: str = "") -> None:
        jobs = self.faults.setdefault((kind, path), defaultdict(list))[why]
        if job and job not in jobs[-1:]:
            jobs.append(job)

    def stale(self, path: Path, why: str, job: str) -> None:
        self.fault("stale", path, why, job)
        self.stale_jobs.add(job)

    def is_sound(self, path: Path) -> bool:
        return not any((kind, path) in self.faults for kind in ("altered", "missing", "stale"))

    def text(self) -> str:
        verdict = f"FAILED: {counted(len(self.faults), 'fault')}." if self.faults else "No fault."
        return "\n".join(
            [
                *section("Checked:", self.passed),
                *section("Not checked:", self.unchecked),
                *section("Notes:", self.notes),
                *section("Faults:", self._fault_lines()),
                *section("Out of date as a result, until the study is run again:", self.outdated),
                verdict,
            ]
        )

    def _fault_lines(self) -> Iterator[str]:
        for (kind, path), reasons in self.faults.items():
            told = [
                f"{why} [{some_of(jobs, 2)}]" if jobs else why
                for why, jobs in list(reasons.items())[:_REASONS_SHOWN]
            ]
            if len(reasons) > len(told):
                told.append(f"and {len(reasons) - len(told):,} more")
            yield f"{kind:8}{path}: " + "\n            ".join(told)
