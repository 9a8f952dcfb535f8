# frozen scenes + assets -> scores at the anchors
# The scan is scored as one more generator, named `scan`.

scoring = wiring.jobs("score_scene", "score/{domain}/{scenes}/{generator}")


rule score_scene:
    """Places, renders and measures each asset. The rows are in the jobs' records."""
    input:
        frozen=scoring.after("freeze_scene"),
        assets=scoring.users_files,
        generated=scoring.after("generate_scene"),
        weights=scoring.after("fetch_weights"),
    output:
        listing=layout.listing("scored/{domain}/{scenes}/{generator}"),
    log:
        scoring.log,
    params:
        batch=scoring.pattern,
    resources:
        **scoring.resources,
    group:
        scoring.group
    conda:
        scoring.environment
    shell:
        wiring.command()
