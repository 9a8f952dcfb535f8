# A rule for each control, so that only those that need a GPU ask for one.
from objecttwin.controls.table import CONTROLS

job_rule(
    "fetch_weights",
    "weights/{control}",
    Needs(mem_mb=1000, minutes=30, environment="controls", on_submit_host=True),
)

for control, needs in CONTROLS.items():
    job_rule(
        f"control_{control}",
        f"control/{control}/{{domain}}/{{scene}}/{{generator}}",
        needs,
    )
