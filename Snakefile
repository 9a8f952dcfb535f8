# `snakemake` runs the demo, and `snakemake --configfile STUDY` runs a study.
from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


rule all:
    input:
        wiring.all_tables,
    default_target: True


include: "rules/freeze.smk"
include: "rules/generate.smk"
include: "rules/score.smk"
include: "rules/controls.smk"
include: "rules/statistics.smk"
include: "rules/sensitivity.smk"
include: "rules/report.smk"
include: "rules/scene_bench.smk"
