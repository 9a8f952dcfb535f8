# `wiring.jobs(RULE, "STEP/...")` ties a rule to objecttwin/steps/STEP.py, which plans and does its
# jobs. A rule with the wildcard `scenes` does several scenes in one process. Which files it writes
# then goes by the scenes, so a rule's first output lists its records. See docs/architecture.md.

from objecttwin.formats.layout import BENCH_SUMMARY_FILE, SUMMARY_FILE, files_in
from objecttwin.formats.tables.names import (
    BENCH_TABLES,
    CELL_TABLES,
    FROZEN_TABLES,
    SENSITIVITY_TABLES,
    STUDY_TABLES,
)
from objecttwin.workflow.wiring import Wiring

wiring = Wiring(workflow)
layout = wiring.layout


wildcard_constraints:
    domain="[^/]+",
    scenes="[^/]+",
    generator="[^/]+",


onstart:
    wiring.on_start()


onsuccess:
    wiring.on_success()


onerror:
    wiring.on_error()
