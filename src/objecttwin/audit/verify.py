"""The checks that every audit makes, in order."""

from collections import defaultdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from rich.console import Console
from rich.progress import track

from objecttwin.audit.chain import Chain
from objecttwin.audit.claims import check_claims
from objecttwin.audit.present import Present
from objecttwin.audit.rehash import Rehash
from objecttwin.audit.staleness import check_study
from objecttwin.audit.values import changed_code
from objecttwin.base.names import some_of
from objecttwin.jobs.plans import Task, step_code, step_module


def verify(chain: Chain, present: Present, store: Path | None, skip_inputs: bool) -> None:
    """Makes the checks, and adds to the chain's findings."""
    findings, console = chain.findings, Console(stderr=True)
    files = Rehash(chain, present, store, skip_inputs)
    for link in track(
        chain.links.values(),
        "Hashing",
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ):
        files.check(link)
    files.conclude()
    chain.check_links()
    check_study(chain, present, files, skip_inputs)
    check_claims(chain)
    _note_new_code(chain)
    stale = chain.with_later(findings.stale_jobs)
    findings.outdated += [
        str(path)
        for job, link in chain.links.items()
        if job in stale and not link.is_of_one_scene
        for path in chain.outputs(job)
    ]


def _note_new_code(chain: Chain) -> None:
    steps: dict[str, dict[str, None]] = defaultdict(dict)
    release = {"objecttwin": version("objecttwin")}
    for link in chain.links.values():
        is_known = find_spec(step_module(link.job))
        code = step_code(link.job, cast(Task, link.task)) if is_known else link.code
        for change in changed_code(link.code, {**code, **release}):
            is_ours = change.keys == ("code",)
            steps["the code has changed since the run" if is_ours else change.told()][link.step] = (
                None
            )
    chain.findings.notes += [
        f"No fault, but {change} [{some_of(found)}]." for change, found in steps.items()
    ]
