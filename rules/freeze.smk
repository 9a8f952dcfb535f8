FREEZE = "freeze/{domain}/{scene}"


rule freeze:
    input:
        layout.targets("inventory"),


rule freeze_scene:
    input:
        wiring.inputs(FREEZE),
    output:
        layout.targets(FREEZE),
    log:
        wiring.log(FREEZE),
    params:
        job=FREEZE,
        token=wiring.token(FREEZE),
    shell:
        STEP


rule list_inventory:
    input:
        wiring.inputs("inventory"),
    output:
        layout.targets("inventory"),
    log:
        wiring.log("inventory"),
    params:
        job="inventory",
        token=wiring.token("inventory"),
    shell:
        STEP
