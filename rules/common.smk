# Every rule runs one job of objecttwin.steps, to the plan that objecttwin.plan wrote for it.
import shlex
import sys

from objecttwin.workflow.wiring import Wiring

wiring = Wiring(workflow)
layout = wiring.layout

STEP = (
    f"{shlex.quote(sys.executable)} -m objecttwin.steps {shlex.quote(str(layout.root))}"
    " {params.job:q} {params.token} {threads} > {log:q} 2>&1"
)


wildcard_constraints:
    domain="[^/]+",
    scene="[^/]+",
    generator="[^/]+",


onstart:
    wiring.on_start()


onsuccess:
    wiring.on_success()


onerror:
    wiring.on_error()
