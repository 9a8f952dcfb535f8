# Account and partition come from the environment: see docs/cluster.md.
__use_yte__: true
__definitions__:
  - import subprocess

executor: slurm
jobs: 100               # Slurm jobs queued or running at a time
retries: 2              # each doubles the memory and the time
latency-wait: 60        # seconds for a network file system to show a job's files

# The most that one Slurm job holds: batches of up to eight scenes (32 on a GPU), and cells.
group-components: {scenes: 1, generated: 1, gpu: 2, statistics: 16}
# Within it, four jobs run side by side, or one on its GPU.
resources: {at_once: 4, gpu: 1}
set-resource-scopes: [at_once=local, gpu=local]

# With --wrap, a second shell would expand a `$` in a path.
slurm-pass-command-as-script: true
slurm-init-seconds-before-status-checks: 10
# Without an accounting database sacct fails, and the plugin would wait on it for ever.
slurm-status-command: ?"squeue" if subprocess.getstatusoutput("sacct -nX -S now")[0] else "sacct"
