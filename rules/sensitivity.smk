# frozen scenes + assets -> scores under other settings -> whether the findings hold

rescoring = wiring.jobs("rescore_scene", "rescore/{domain}/{scenes}")
comparing = wiring.jobs("compare_variants", "sensitivity")


rule sensitivity:
    """The target of `--sensitivity`. Nothing else in this file runs unless it is named."""
    input:
        rules.all.input,
        files_in(layout.sensitivity, SENSITIVITY_TABLES),


rule rescore_scene:
    """Freezes and scores a scene under each variant. The rows are in the job's record."""
    input:
        frozen=rescoring.after("freeze_scene"),
        scored=rescoring.after("score_scene"),
    output:
        listing=layout.listing("rescored/{domain}/{scenes}"),
    log:
        rescoring.log,
    params:
        batch=rescoring.pattern,
    threads: rescoring.threads
    resources:
        **rescoring.resources,
    conda:
        rescoring.environment
    shell:
        wiring.command()


rule compare_variants:
    """Sets each variant's gaps and rankings beside the study's."""
    input:
        tables=comparing.after("aggregate_study"),
        rescored=comparing.after("rescore_scene"),
    output:
        listing=layout.listing("compared"),
        tables=files_in(layout.sensitivity, SENSITIVITY_TABLES),
    log:
        comparing.log,
    params:
        batch=comparing.pattern,
    resources:
        **comparing.resources,
    group:
        comparing.group
    conda:
        comparing.environment
    shell:
        wiring.command()
