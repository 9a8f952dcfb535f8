usage:
  mandatory-flags:
    desc: Name your study file. Without one, the demo runs. ObjectTwin must be installed beside Snakemake.
    flags: --configfile study.yaml
  software-stack-deployment:
    conda: true
  report: false
