"""`python -m objecttwin.steps RESULTS BATCH THREADS [LISTING]`: what every rule runs."""

import gc
import signal
import sys

from objecttwin.base.errors import InputError, told
from objecttwin.steps.running import run_batch, tune_process

if __name__ == "__main__":
    tune_process()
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
