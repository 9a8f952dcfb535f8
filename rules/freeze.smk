# capture -> frozen scenes, crops and the inventory

freezing = wiring.jobs("freeze_scene", "freeze/{domain}/{scenes}")
listing = wiring.jobs("list_inventory", "inventory")


rule freeze:
    """The target of `objecttwin freeze`."""
    input:
        files_in(layout.tables, FROZEN_TABLES),


rule freeze_scene:
    """Fixes each instance's views, support and anchor in frozen/, and its crop in inputs/."""
    input:
        capture=freezing.users_files,
        weights=freezing.after("fetch_weights"),
    output:
        listing=layout.listing("frozen/{domain}/{scenes}"),
    log:
        freezing.log,
    params:
        batch=freezing.pattern,
    resources:
        **freezing.resources,
    group:
        freezing.group
    conda:
        freezing.environment
    shell:
        wiring.command()


rule list_inventory:
    """Lists what was frozen, and writes the crops' manifest and sheets in inputs/."""
    input:
        frozen=listing.after("freeze_scene"),
    output:
        listing=layout.listing("listed"),
        tables=files_in(layout.tables, FROZEN_TABLES),
    log:
        listing.log,
    params:
        batch=listing.pattern,
    resources:
        **listing.resources,
    group:
        listing.group
    conda:
        listing.environment
    shell:
        wiring.command()
