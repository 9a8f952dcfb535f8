# tables -> pictures -> the page and the figures

drawing = wiring.jobs("draw_pictures", "pictures")
reporting = wiring.jobs("write_report", "report")


rule draw_pictures:
    """Draws each cell's worst instances, in report/pictures/."""
    input:
        tables=drawing.after("aggregate_study"),
    output:
        listing=layout.listing("drawn"),
    log:
        drawing.log,
    params:
        batch=drawing.pattern,
    resources:
        **drawing.resources,
    group:
        drawing.group
    conda:
        drawing.environment
    shell:
        wiring.command()


rule write_report:
    """Writes the page, and the figures and tables for a paper."""
    input:
        pictures=reporting.after("draw_pictures"),
        variants=reporting.after("compare_variants"),
    output:
        listing=layout.listing("reported"),
        page=layout.report_page,
        # A folder, since which figures there are depends on the tables.
        figures=report(
            directory(layout.report / "figures"),
            patterns=["{figure}.pdf"],
            caption="../workflow/report/figures.rst",
            category="Figures",
            labels={"figure": "{figure}"},
        ),
    log:
        reporting.log,
    params:
        batch=reporting.pattern,
    resources:
        **reporting.resources,
    group:
        reporting.group
    conda:
        reporting.environment
    shell:
        wiring.command()
