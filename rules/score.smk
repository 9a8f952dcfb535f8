# The scan is scored as one more generator, named `scan`.
SCORE = "score/{domain}/{scene}/{generator}"


rule score_scene:
    input:
        wiring.inputs(SCORE),
    output:
        layout.targets(SCORE),
    log:
        wiring.log(SCORE),
    params:
        job=SCORE,
        token=wiring.token(SCORE),
    shell:
        STEP
