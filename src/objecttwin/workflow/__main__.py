"""`python -m objecttwin.workflow`: Snakemake's own command, a second quicker to start and end."""

import atexit
import gc
import os

if __name__ == "__main__":
    # What is imported lives to the end: do not search it for garbage, now or on exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Or numpy starts a thread that spins on each core. Snakemake sets this anew for each job.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from objecttwin.workflow.repairs import defer_efficiency_report

    defer_efficiency_report()

    from snakemake.cli import main

    main()
