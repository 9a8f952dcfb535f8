# `snakemake` runs the demo, and `snakemake --configfile STUDY` runs a study.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


rule all:
    input:
        layout.report_page,
    default_target: True


# One track at a time, since each has a rule that writes report/index.html.
if config.get("bench"):

    include: "rules/scene_bench.smk"

else:

    include: "rules/freeze.smk"
    include: "rules/generate.smk"
    include: "rules/score.smk"
    include: "rules/controls.smk"
    include: "rules/contacts.smk"
    include: "rules/statistics.smk"
    include: "rules/sensitivity.smk"
    include: "rules/report.smk"
