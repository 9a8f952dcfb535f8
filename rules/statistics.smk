# scores -> each cell's tables -> the study's tables

cells = wiring.jobs("aggregate_cell", "cell/{domain}/{generator}")
gathering = wiring.jobs("aggregate_study", "tables")


rule aggregate_cell:
    """Computes one domain and generator's gaps and intervals."""
    input:
        scored=cells.after("match_scene", "score_scene"),
        placed=cells.after(*CONTROL_RULES),
        contacts=cells.after("measure_contacts"),
    output:
        listing=layout.listing("tabled/{domain}/{generator}"),
        tables=files_in(layout.cell("{domain}", "{generator}"), CELL_TABLES),
        summary=layout.cell("{domain}", "{generator}") / SUMMARY_FILE,
    log:
        cells.log,
    params:
        batch=cells.pattern,
    resources:
        **cells.resources,
    group:
        cells.group
    conda:
        cells.environment
    shell:
        wiring.command()


rule aggregate_study:
    """Joins the cells' tables, and compares the generators."""
    input:
        inventory=gathering.after("list_inventory"),
        cells=gathering.after("aggregate_cell"),
    output:
        listing=layout.listing("joined"),
        tables=files_in(layout.tables, STUDY_TABLES),
        summary=layout.summary,
    log:
        gathering.log,
    params:
        batch=gathering.pattern,
    resources:
        **gathering.resources,
    group:
        gathering.group
    conda:
        gathering.environment
    shell:
        wiring.command()
