"""Running the packaged workflow from any folder."""

import errno
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from objecttwin.base.errors import NO_ROOM, InputError
from objecttwin.base.folder_lock import hold_lock
from objecttwin.base.names import wildcard
from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.base.progress import progress_bar
from objecttwin.formats.job_names import BENCH, INVENTORY, SENSITIVITY, TABLES, JobName
from objecttwin.formats.layout import Layout
from objecttwin.workflow.flags import asks_for_log, snakemake_flags
from objecttwin.workflow.outcome import FINISHED, STARTED, failures

_STEPS_DONE = re.compile(r"(\d+) of (\d+) steps \(")
_TOTAL = re.compile(r"total\s+(\d+)\s*$")
_STOPPING = "Terminating processes on user request"
_SLURM_FAULT = re.compile(
    r"(?:SLURM sbatch|Job submission) failed.*|SLURM-job .* failed, SLURM status is: \S+"
)


def launch(
    study: Path,
    layout: Layout,
    job: JobName,
    store: Path | None,
    flags: Sequence[str],
    rebuy: Sequence[str] = (),
) -> list[str]:
    """Runs Snakemake up to `job`, and gives the jobs whose tables are current when it ends well.

    There are none after a dry run or `--dag`. With the job `BENCH`, `study` is the scene
    benchmark's request.
    """
    rule = {TABLES: "all", INVENTORY: "freeze", SENSITIVITY: "sensitivity"}.get(job)
    targets = [rule] if rule else map(str, Layout(Path()).tables_of(job))
    # Escaped, since Snakemake strips quotes from a value and then reads it as YAML.
    paths = {"bench" if job == BENCH else "study": study, "store": store}
    config = [f"{key}={wildcard(str(path.absolute()))}" for key, path in paths.items() if path]
    config += [f"rebuy={','.join(rebuy)}"] if rebuy else []
    command = [
        *(sys.executable, "-m", "objecttwin.workflow", *snakemake_flags(flags)),
        *("--snakefile", str(WORKFLOW_ROOT / "Snakefile")),
        *("--directory", str(layout.root.absolute())),
        *("--config", "results=.", "launched=True", *config),
        *("--", *targets),
    ]
    # Taken and given back, so that a folder in use or not to be written is told at once.
    hold_lock(layout.work.resolve()).close()
    hold_lock.cache_clear()
    is_shown = asks_for_log(flags)
    status, lines = _follow(command, layout.log("snakemake"), is_shown)
    if status:
        raise InputError(_explain(layout, "".join(lines)))
    if ending := next((line for line in lines if line.startswith(FINISHED)), None):
        return json.loads(ending.removeprefix(FINISHED))
    if not is_shown:  # a question, such as --unlock
        sys.stderr.writelines(lines)
    return []


def _follow(command: list[str], log: Path, is_shown: bool) -> tuple[int, list[str]]:
    """Runs Snakemake, shows its account or its progress, and gives its status and its account.

    That replaces the log only once jobs start, so a dry run leaves the last run's.
    """
    is_stopping, lines = threading.Event(), []
    with (
        ExitStack() as stack,
        subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            # A script's background job ignores SIGINT, and then we could not stop Snakemake.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        _stopping_in_order(process, is_stopping),
    ):
        assert process.stderr
        show, file = None, None
        for line in process.stderr:
            lines.append(line)
            with suppress(OSError):  # a full disk is told at the end
                if file:
                    file.write(line.encode())
                elif line.startswith(STARTED):
                    log.parent.mkdir(exist_ok=True)
                    file = stack.enter_context(log.open("wb", buffering=0))
                    file.write("".join(lines).encode())
            if line.startswith(_STOPPING):
                is_stopping.set()
            if is_shown:
                sys.stderr.write(line)
            elif total := _TOTAL.match(line):
                # Not before, or the bar would be drawn over what a dry run prints.
                show = show or stack.enter_context(progress_bar("Running jobs"))
                show(0, int(total[1]))
            elif show and (done := _STEPS_DONE.match(line)):
                show(int(done[1]), int(done[2]))
    return process.returncode, lines


@contextmanager
def _stopping_in_order(
    process: "subprocess.Popen[str]", is_stopping: threading.Event
) -> Iterator[None]:
    """Outlives Ctrl-C, so that Snakemake has time to cancel its jobs on the cluster."""
    received = []

    def pass_on(number: int) -> None:
        # A terminal signals Snakemake too, and a second signal would cut its cleaning short.
        if not is_stopping.wait(timeout=3 if number == signal.SIGINT else 0):
            process.send_signal(signal.SIGINT)
            is_stopping.wait(timeout=3)
            _end_jobs(process.pid)

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        threading.Thread(target=pass_on, args=[number], daemon=True).start()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        print("Interrupted. Finished work is kept; run again to go on.", file=sys.stderr)
        raise SystemExit(128 + received[0])


def _end_jobs(snakemake: int) -> None:
    """Ends the jobs that run on this machine, for which Snakemake would wait."""
    with suppress(psutil.Error):
        for child in psutil.Process(snakemake).children(recursive=True):
            with suppress(psutil.Error):
                if child.cmdline()[1:2] == ["-P"]:  # as `Wiring.command` starts them
                    child.terminate()


def _explain(layout: Layout, text: str) -> str:
    """Says why Snakemake stopped, from the jobs' messages or else from its account."""
    if STARTED in text and (messages := failures(layout)):
        advice = "Finished work is kept, and no final table was written. Fix this and run again"
        if all(message.startswith(("pictures:", "report:")) for message in messages):
            advice = "The tables are complete, but there is no report. Fix this and run again"
        if all(message.startswith(("rescore ", "sensitivity:")) for message in messages):
            advice = "The sensitivity target did not finish. Fix this and run again"
        if any(layout.failures.glob("freeze/*/*.refused")):
            advice += ", or leave a scene out with the domain's `exclude: {SCENE: reason}`"
        return "\n".join([*messages, f"{advice}."])
    if ours := re.search(r"^Error: (.*)", text, re.MULTILINE | re.DOTALL):
        return ours[1].strip()
    for cause in map(os.strerror, (*NO_ROOM, errno.EACCES, errno.EROFS)):
        # Snakemake's own files, or a job's log. A full disk names no file.
        if met := re.search(rf"{cause}(?:: '(.*)')?", text):
            return f"{(layout.root / (met[1] or '')).absolute()}: cannot be written ({cause})."
    if flag := re.search(r"^usage: .*?^[^\n]*?: error: ([^\n]*)", text, re.MULTILINE | re.DOTALL):
        return f"{flag[1]}. See `objecttwin run --help` and `snakemake --help`."
    lines = list(dict.fromkeys(_SLURM_FAULT.findall(text)))[-5:] or text.splitlines()[-15:]
    log = f"Its whole log is {layout.log('snakemake')}." if STARTED in text else "-p shows it all."
    return "\n".join(["Snakemake stopped:", *lines, log])
