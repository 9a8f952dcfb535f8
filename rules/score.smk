# The scan is scored as one more generator, named `scan`.
job_rule(
    "score_scene",
    "score/{domain}/{scene}/{generator}",
    Needs(
        mem_mb=1200,
        minutes=5,
        group="scenes",
        gpu_if=lambda task: task["renderer"] == "nvdiffrast",
    ),
)
