"""`python -m objecttwin.steps RESULTS BATCH THREADS [LISTING]`: what every rule runs."""

import gc
import sys

from objecttwin.steps.running import run_batch, tune_process

if __name__ == "__main__":
    tune_process()
    status = run_batch(*sys.argv[1:])
    gc.freeze()  # or exiting would search everything for garbage
    sys.exit(status)
