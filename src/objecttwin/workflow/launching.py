"""Running the packaged workflow from any folder."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from objecttwin.errors import InputError
from objecttwin.files import read_json_or_none
from objecttwin.layout import Layout
from objecttwin.plan.jobs import FORMAT_VERSION
from objecttwin.progress import progress_bar
from objecttwin.workflow.lock import hold_lock
from objecttwin.workflow.outcome import failures
from objecttwin.workflow.packaged import WORKFLOW_ROOT

_STEPS_DONE = re.compile(r"(\d+) of (\d+) steps \(")
_TOTAL = re.compile(r"total\s+(\d+)\s*$")


def launch(study: Path, layout: Layout, job: str, store: Path | None, flags: Sequence[str]) -> None:
    """Returns when Snakemake has ended well. `job` is `tables`, `inventory` or a cell's."""
    rule = {"tables": "all", "inventory": "freeze"}.get(job)
    targets = [rule] if rule else Layout(Path()).targets(job)
    # JSON is YAML, which is how Snakemake reads a value.
    config = {"study": str(study.absolute()), "results": ".", "launched": True}
    config |= {"store": str(store.absolute())} if store else {}
    command = [
        *(sys.executable, "-m", "snakemake", *flags),
        *("--snakefile", str(WORKFLOW_ROOT / "Snakefile")),
        *("--directory", str(layout.root.absolute())),
        *(
            "--config",
            *(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in config.items()),
        ),
        *("--", *targets),
    ]
    # Taken and given back, so that a refused run leaves the running one's log alone.
    hold_lock(layout.work.resolve()).close()
    hold_lock.cache_clear()
    shutil.rmtree(layout.failures, ignore_errors=True)
    log = layout.log("snakemake")
    log.parent.mkdir(exist_ok=True)
    if _follow(command, log):
        raise InputError(_explain(layout, log))


def is_finished(layout: Layout, job: str) -> bool:
    """False after a dry run, say, that left work to do."""
    plan, receipt = (
        read_json_or_none(path, FORMAT_VERSION) or {}
        for path in (layout.plan(job), layout.receipt(job))
    )
    return "token" in plan and plan["token"] == receipt.get("token")


def _follow(command: list[str], log: Path) -> int:
    """Snakemake's account goes to the log, and its progress to the terminal."""
    with (
        log.open("w", encoding="utf-8", buffering=1) as file,
        progress_bar("Running jobs") as show,
        subprocess.Popen(
            command, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        ) as process,
    ):
        assert process.stderr
        for line in process.stderr:
            file.write(line)
            if total := _TOTAL.match(line):
                show(0, int(total[1]))
            elif done := _STEPS_DONE.match(line):
                show(int(done[1]), int(done[2]))
    return process.returncode


def _explain(layout: Layout, log: Path) -> str:
    if messages := failures(layout):
        advice = "Finished work is kept, and no final table was written. Fix this and run again"
        if any(message.startswith("freeze") for message in messages):
            advice += ", or leave a scene out with the domain's `exclude: {SCENE: reason}`"
        return "\n".join([*messages, f"{advice}."])
    text = log.read_text(encoding="utf-8")
    if ours := re.search(r"^Error: (.*)", text, re.MULTILINE | re.DOTALL):
        return ours[1].strip()
    return "\n".join(["Snakemake stopped:", *text.splitlines()[-15:], f"Its whole log is {log}."])
