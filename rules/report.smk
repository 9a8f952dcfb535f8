job_rule(
    "draw_pictures",
    "pictures",
    Needs(mem_mb=1500, mem_mb_per_job=0.5, minutes=15, group="statistics"),
)

# A folder, since which figures there are depends on the tables.
figures = report(
    directory(str(layout.report / "figures")),
    patterns=["{figure}.pdf"],
    caption="../workflow/report/figures.rst",
    category="Figures",
    labels={"figure": "{figure}"},
)

job_rule(
    "write_report",
    "report",
    Needs(mem_mb=800, mem_mb_per_job=0.5, minutes=10, group="statistics"),
    figures,
)
