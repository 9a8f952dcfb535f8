# frozen scenes + assets -> scores at the anchors
# The scan is scored as one more generator, named `scan`.

matching = wiring.jobs("match_scene", "match/{domain}/{scenes}/{generator}")
scoring = wiring.jobs("score_scene", "score/{domain}/{scenes}/{generator}")


rule match_scene:
    """Splits and aligns a generator's whole `scene`, and lays out its parts in assets/."""
    input:
        frozen=matching.after("freeze_scene"),
        scenes=matching.users_files,
    output:
        listing=layout.listing("matched/{domain}/{scenes}/{generator}"),
    log:
        matching.log,
    params:
        batch=matching.pattern,
    resources:
        **matching.resources,
    group:
        matching.group
    conda:
        matching.environment
    shell:
        wiring.command()


rule score_scene:
    """Places, renders and measures each asset. The rows are in the jobs' records."""
    input:
        frozen=scoring.after("freeze_scene"),
        assets=scoring.users_files,
        generated=scoring.after("generate_scene", "match_scene"),
        weights=scoring.after("fetch_weights"),
    output:
        listing=layout.listing("scored/{domain}/{scenes}/{generator}"),
    log:
        scoring.log,
    params:
        batch=scoring.pattern,
    threads: scoring.threads
    resources:
        **scoring.resources,
    group:
        scoring.group
    conda:
        scoring.environment
    shell:
        wiring.command()
