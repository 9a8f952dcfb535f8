# Each job is one call of objecttwin.steps, to the plan that objecttwin.plan wrote for it.
from objecttwin.jobs.needs import Needs
from objecttwin.workflow.wiring import JobRule, Wiring

wiring = Wiring(workflow)
layout = wiring.layout


def job_rule(name, job, needs, *more_outputs):
    """The job STEP/{id}/... is planned by Planner.STEP(id, ...) and done by steps/STEP.py."""
    wired = JobRule(wiring, job, needs)

    rule:
        name: name
        input:
            wired.inputs,
        output:
            wired.outputs,
            *more_outputs,
        log:
            wired.log,
        params:
            job=job,
            token=wired.token,
        threads: needs.threads
        resources:
            **wired.resources,
        group:
            wired.group
        conda:
            wired.environment
        localrule: needs.on_submit_host
        shell:
            wired.command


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
