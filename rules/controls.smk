# scores at the anchors -> scores at each control's pose
# A rule for each control, so that each has its own resources.

from objecttwin.controls.table import CONTROLS

CONTROL_RULES = [f"control_{control}" for control in CONTROLS]
fetching = wiring.jobs("fetch_weights", "weights/{control}")


rule fetch_weights:
    """Downloads the model of a control, a measure or clicks, on the host that has a network."""
    output:
        listing=layout.listing("fetched/{control}"),
    log:
        fetching.log,
    params:
        batch=fetching.pattern,
    resources:
        **fetching.resources,
    conda:
        fetching.environment
    localrule: True
    shell:
        wiring.command()


for control in CONTROLS:
    batch = f"{control}/{{domain}}/{{scenes}}/{{generator}}"
    placing = wiring.jobs(f"control_{control}", f"control/{batch}")

    rule:
        """Poses each asset again, and measures it there. The rows are in the jobs' records."""
        name: f"control_{control}"
        input:
            scored=placing.after("score_scene"),
            start=placing.after(*CONTROL_RULES),
            weights=placing.after("fetch_weights"),
            room=placing.after("find_room"),
        output:
            listing=layout.listing(f"placed/{batch}"),
        log:
            placing.log,
        params:
            batch=placing.pattern,
        threads: placing.threads
        resources:
            **placing.resources,
        group:
            placing.group
        conda:
            placing.environment
        shell:
            wiring.command()
