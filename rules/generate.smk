# crops -> completed images -> assets, for the generators that are a service or a program
# None of these rules has a group: one with jobs on both sides of the order would wait for itself.

ordering = wiring.jobs("order_from_services", "order")
completing = wiring.jobs("complete_scene", "complete/{domain}/{scenes}")
generating = wiring.jobs("generate_scene", "generate/{domain}/{scenes}/{generator}")


rule order_from_services:
    """Makes every request to a web service, into the store's ledger, and says what it spends."""
    input:
        crops=ordering.after("freeze_scene", "complete_scene"),
    output:
        listing=layout.listing("ordered"),
    log:
        ordering.log,
    params:
        batch=ordering.pattern,
    resources:
        **ordering.resources,
    conda:
        ordering.environment
    localrule: True
    shell:
        wiring.command("2> {log:q}")


rule complete_scene:
    """Fills in the crops' hidden parts, in completed/."""
    input:
        crops=completing.after("freeze_scene"),
        bought=completing.after("order_from_services"),
    output:
        listing=layout.listing("completed/{domain}/{scenes}"),
    log:
        completing.log,
    params:
        batch=completing.pattern,
    resources:
        **completing.resources,
    conda:
        completing.environment
    shell:
        wiring.command()


rule generate_scene:
    """Lays out a generator's meshes in assets/, from the ledger or by running its program."""
    input:
        crops=generating.after("freeze_scene", "complete_scene"),
        bought=generating.after("order_from_services"),
    output:
        listing=layout.listing("generated/{domain}/{scenes}/{generator}"),
    log:
        generating.log,
    params:
        batch=generating.pattern,
    resources:
        **generating.resources,
    conda:
        generating.environment
    shell:
        wiring.command()
