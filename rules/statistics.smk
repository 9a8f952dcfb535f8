CELL = "cell/{domain}/{generator}"


rule aggregate_cell:
    input:
        wiring.inputs(CELL),
    output:
        layout.targets(CELL),
    log:
        wiring.log(CELL),
    params:
        job=CELL,
        token=wiring.token(CELL),
    shell:
        STEP


rule aggregate_study:
    input:
        wiring.inputs("tables"),
    output:
        layout.targets("tables"),
    log:
        wiring.log("tables"),
    params:
        job="tables",
        token=wiring.token("tables"),
    shell:
        STEP
