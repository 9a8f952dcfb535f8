# The jobs of `objecttwin scene-bench`. Each of the first two takes a batch of samples.
job_rule("bench_geometry", "bench_geometry/{batch}", Needs(mem_mb=2000, minutes=30))

job_rule(
    "bench_images",
    "bench_images/{batch}",
    Needs(mem_mb=4000, minutes=120, environment="controls", gpu_if=lambda task: bool(task["gpus"])),
)

job_rule("bench_summary", "bench_summary", Needs(mem_mb=1000, minutes=10))
