"""`python -m objecttwin.steps RESULTS JOB TOKEN THREADS`: what every rule runs."""

import gc
import sys

from objecttwin.steps.fork_client import run_forked

if __name__ == "__main__":
    status = run_forked(*sys.argv[1:])
    if status is None:
        from objecttwin.steps.running import run_job, tune_process

        tune_process()
        status = run_job(*sys.argv[1:])
        gc.freeze()  # or exiting would search everything for garbage
    sys.exit(status)
