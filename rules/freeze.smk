rule freeze:
    input:
        layout.targets("inventory"),


job_rule(
    "freeze_scene",
    "freeze/{domain}/{scene}",
    Needs(mem_mb=2000, minutes=10, group="scenes"),
)

job_rule(
    "list_inventory",
    "inventory",
    Needs(mem_mb=600, mem_mb_per_job=0.25, minutes=10, group="statistics"),
)
