# The one job that uses the network. Its standard output tells the user what it will spend.
job_rule(
    "order_from_services",
    "order",
    Needs(mem_mb=2000, minutes=1440, on_submit_host=True, tells_user=True),
)


# Ungrouped: a group with jobs on both sides of `order` would wait for itself.
def program_or_copying():
    program = Needs(mem_mb=16000, minutes=120)
    return Needs(
        mem_mb=1000,
        minutes=5,
        gpu_if=lambda task: task.get("gpu", False),
        instead=lambda task: program if "command" in task["request"] else None,
    )


job_rule("complete_scene", "complete/{domain}/{scene}", program_or_copying())

job_rule("generate_scene", "generate/{domain}/{scene}/{generator}", program_or_copying())
