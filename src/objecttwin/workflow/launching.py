"""Running the packaged workflow from any folder."""

import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from objecttwin.base.errors import InputError
from objecttwin.base.folder_lock import hold_lock
from objecttwin.base.names import wildcard
from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.base.progress import progress_bar
from objecttwin.formats.layout import BENCH, Layout
from objecttwin.workflow.flags import asks_for_log, snakemake_flags
from objecttwin.workflow.outcome import ended_well, failures, is_done

_STEPS_DONE = re.compile(r"(\d+) of (\d+) steps \(")
_TOTAL = re.compile(r"total\s+(\d+)\s*$")
_STOPPING = "Terminating processes on user request"
_SLURM_FAULT = re.compile(
    r"(?:SLURM sbatch|Job submission) failed.*|SLURM-job .* failed, SLURM status is: \S+"
)


def launch(
    study: Path,
    layout: Layout,
    job: str,
    store: Path | None,
    flags: Sequence[str],
    rebuy: Sequence[str] = (),
) -> None:
    """Returns when Snakemake has ended well. `job` is `tables`, `inventory` or a cell's.

    With the job `BENCH`, `study` is the scene benchmark's request.
    """
    rule = {"tables": "all", "inventory": "freeze", "sensitivity": "sensitivity"}.get(job)
    targets = [rule] if rule else Layout(Path()).targets(job)
    # Escaped, since Snakemake strips quotes from a value and then reads it as YAML.
    paths = {"bench" if job == BENCH else "study": study, "store": store}
    config = [f"{key}={wildcard(str(path.absolute()))}" for key, path in paths.items() if path]
    config += [f"rebuy={','.join(rebuy)}"] if rebuy else []
    command = [
        *(sys.executable, "-m", "snakemake", *snakemake_flags(flags)),
        *("--snakefile", str(WORKFLOW_ROOT / "Snakefile")),
        *("--directory", str(layout.root.absolute())),
        *("--config", "results=.", "launched=True", *config),
        *("--", *targets),
    ]
    # Taken and given back, so that a refused run leaves the running one's log alone.
    hold_lock(layout.work.resolve()).close()
    hold_lock.cache_clear()
    shutil.rmtree(layout.failures, ignore_errors=True)
    ended_well(layout).unlink(missing_ok=True)
    log = layout.log("snakemake")
    log.parent.mkdir(exist_ok=True)
    is_shown = asks_for_log(flags)
    if _follow(command, log, is_shown):
        raise InputError(_explain(layout, log))
    if not is_shown and not ended_well(layout).exists():  # a question, such as --unlock
        sys.stderr.write(log.read_text(encoding="utf-8"))


def is_finished(layout: Layout, job: str) -> bool:
    """False after a dry run or `--dag`, whose output a gap table would spoil."""
    return ended_well(layout).exists() and is_done(layout, job)


def _follow(command: list[str], log: Path, is_shown: bool) -> int:
    """Snakemake's account goes to the log, and either it or its progress to the terminal."""
    is_stopping = threading.Event()
    with (
        log.open("w", encoding="utf-8", buffering=1) as file,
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
        show = None
        for line in process.stderr:
            file.write(line)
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
    return process.returncode


@contextmanager
def _stopping_in_order(
    process: "subprocess.Popen[str]", is_stopping: threading.Event
) -> Iterator[None]:
    """Outlives Ctrl-C, so that Snakemake has time to cancel its jobs on the cluster."""
    received = []

    def pass_on() -> None:
        # A terminal signals Snakemake too, and a second signal would cut its cleaning short.
        if not is_stopping.wait(timeout=3):
            process.send_signal(signal.SIGINT)

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        threading.Thread(target=pass_on, daemon=True).start()

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        print("Interrupted. Finished work is kept; run again to go on.", file=sys.stderr)
        raise SystemExit(128 + received[0])


def _explain(layout: Layout, log: Path) -> str:
    if messages := failures(layout):
        advice = "Finished work is kept, and no final table was written. Fix this and run again"
        if all(message.startswith(("pictures:", "report:")) for message in messages):
            advice = "The tables are complete, but there is no report. Fix this and run again"
        if all(message.startswith(("rescore ", "sensitivity:")) for message in messages):
            advice = "The sensitivity target did not finish. Fix this and run again"
        if any(message.startswith("freeze") for message in messages):
            advice += ", or leave a scene out with the domain's `exclude: {SCENE: reason}`"
        return "\n".join([*messages, f"{advice}."])
    text = log.read_text(encoding="utf-8")
    if ours := re.search(r"^Error: (.*)", text, re.MULTILINE | re.DOTALL):
        return ours[1].strip()
    if flag := re.search(r"^usage: .*?^[^\n]*?: error: ([^\n]*)", text, re.MULTILINE | re.DOTALL):
        return f"{flag[1]}. See `objecttwin run --help` and `snakemake --help`."
    lines = list(dict.fromkeys(_SLURM_FAULT.findall(text)))[-5:] or text.splitlines()[-15:]
    return "\n".join(["Snakemake stopped:", *lines, f"Its whole log is {log}."])
