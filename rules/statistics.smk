job_rule(
    "aggregate_cell",
    "cell/{domain}/{generator}",
    Needs(mem_mb=600, mem_mb_per_job=0.15, minutes=10, group="statistics"),
)

job_rule(
    "aggregate_study",
    "tables",
    Needs(mem_mb=600, mem_mb_per_job=0.15, minutes=10, group="statistics"),
)
