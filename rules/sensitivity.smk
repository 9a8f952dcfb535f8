# Optional: nothing here runs unless this target is named.
rule sensitivity:
    input:
        wiring.all_tables,
        layout.targets("sensitivity"),


job_rule(
    "rescore_scene",
    "rescore/{domain}/{scene}",
    Needs(mem_mb=2000, minutes=60, gpu_if=lambda task: task["renderer"] == "nvdiffrast"),
)

job_rule(
    "compare_variants",
    "sensitivity",
    Needs(mem_mb=800, mem_mb_per_job=0.5, minutes=20, group="statistics"),
)
