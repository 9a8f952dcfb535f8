"""`python -m objecttwin.steps RESULTS BATCH THREADS [LISTING]`: what every rule runs."""

import gc
import signal
import sys

from objecttwin.base import process
from objecttwin.base.errors import InputError, told
from objecttwin.formats.job_names import REPORT, TABLING_STEPS, JobName
from objecttwin.steps.running import run_batch, tune_process


class _NoPandas:
    """Hides pandas. Where it is installed, pyarrow takes 0.3 s to load it, to know its types."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("a job that works on tables does without pandas", name=name)


if __name__ == "__main__":
    process.is_job = True
    tune_process()
    if JobName(sys.argv[2]).step in (*TABLING_STEPS, REPORT):
        sys.meta_path.insert(0, _NoPandas())
    # So that a scheduler's signal, like Ctrl-C, ends the programs that a job has started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = run_batch(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("stopped by a signal")
    except (InputError, OSError) as error:
        sys.exit(f"error: {told(error)}")
    gc.freeze()  # or exiting would search everything for garbage
    sys.exit(status)
