# true and predicted scenes -> alignment and box metrics -> image metrics -> tables and page
# The jobs of `objecttwin scene-bench`. Each of the first two takes a share of the samples.

aligning = wiring.jobs("bench_geometry", "bench_geometry/{share}")
rendering = wiring.jobs("bench_images", "bench_images/{share}")
summing = wiring.jobs("bench_summary", "bench_summary")


rule bench_geometry:
    """Aligns each prediction, and measures its boxes. The results are in the job's record."""
    output:
        listing=layout.listing("aligned/{share}"),
    log:
        aligning.log,
    params:
        batch=aligning.pattern,
    resources:
        **aligning.resources,
    conda:
        aligning.environment
    shell:
        wiring.command()


rule bench_images:
    """Renders both scenes into samples/, and compares the pictures."""
    input:
        aligned=rendering.after("bench_geometry"),
    output:
        listing=layout.listing("rendered/{share}"),
    log:
        rendering.log,
    params:
        batch=rendering.pattern,
    resources:
        **rendering.resources,
    conda:
        rendering.environment
    shell:
        wiring.command()


rule bench_summary:
    """Writes each sample's files, then the tables, the summary and the page."""
    input:
        aligned=summing.after("bench_geometry"),
        rendered=summing.after("bench_images"),
    output:
        listing=layout.listing("summed"),
        tables=files_in(layout.root, BENCH_TABLES),
        summary=layout.root / BENCH_SUMMARY_FILE,
        page=layout.report_page,
    log:
        summing.log,
    params:
        batch=summing.pattern,
    resources:
        **summing.resources,
    conda:
        summing.environment
    shell:
        wiring.command()
