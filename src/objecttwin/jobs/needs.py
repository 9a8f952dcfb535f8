"""What a rule's jobs ask of a machine."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from objecttwin.base.packaged import WORKFLOW_ROOT
from objecttwin.jobs.plans import PlannedJob

JobOf = Callable[[Any], PlannedJob]  # from a job's wildcards
CountOf = Callable[[Any], int]
# A job that gathers more is not small. In a group, Snakemake would also go through all of its
# inputs each time that one of them is finished.
_FEW_JOBS = 200


@dataclass(frozen=True)
class Needs:
    """Memory and minutes are for the first attempt. Each retry doubles both."""

    mem_mb: int
    minutes: int
    mem_mb_per_job: float = 0  # more, for each job whose rows this one gathers
    threads: int = 1
    group: str | None = None  # on a cluster, these jobs are submitted several at a time
    gpu_if: Callable[[Mapping[str, Any]], bool] | None = None  # is given the job's task
    environment: str = "base"  # a file in envs/
    on_submit_host: bool = False  # for a job that uses the network
    tells_user: bool = False  # its standard output goes to the terminal
    # From the job's task, other memory and minutes.
    instead: Callable[[Mapping[str, Any]], "Needs | None"] | None = None

    def resources(self, job_of: JobOf, n_gathered: CountOf) -> dict[str, Any]:
        def own(wildcards: Any) -> Needs:
            return (self.instead and self.instead(job_of(wildcards).task)) or self

        def mem_mb(wildcards: Any, attempt: int) -> int:
            gathered = self.mem_mb_per_job and self.mem_mb_per_job * n_gathered(wildcards)
            return math.ceil(own(wildcards).mem_mb + gathered) * 2 ** (attempt - 1)

        partition = os.environ.get("SBATCH_PARTITION")
        resources = {
            "mem_mb": mem_mb,
            "runtime": lambda wildcards, attempt: own(wildcards).minutes * 2 ** (attempt - 1),
            "at_once": 1,  # the profile limits how many of a group's jobs run side by side
            # The Slurm plugin would override sbatch's own variables with its guesses.
            "slurm_account": os.environ.get("SBATCH_ACCOUNT"),
            "slurm_partition": partition,
            "gpu": self._by_gpu(job_of, 1, None),
        }
        if gpu_partition := os.environ.get("OBJECTTWIN_GPU_PARTITION"):
            resources["slurm_partition"] = self._by_gpu(job_of, gpu_partition, partition)
        return {name: value for name, value in resources.items() if value}

    def group_of(self, job_of: JobOf, n_gathered: CountOf) -> Any:
        if self.mem_mb_per_job:
            return lambda wildcards: self.group if n_gathered(wildcards) <= _FEW_JOBS else None
        # GPU jobs keep to themselves, so that no GPU waits for work on the CPU.
        return self._by_gpu(job_of, self.group and "gpu", self.group)

    def environment_of(self, job_of: JobOf) -> Any:
        with_gpu = "cuda" if self.environment == "base" else self.environment
        return self._by_gpu(job_of, _environment(with_gpu), _environment(self.environment))

    def _by_gpu(self, job_of: JobOf, with_gpu: Any, without: Any) -> Any:
        """A value for a directive, or the function of the wildcards that gives it."""
        if not (gpu_if := self.gpu_if):
            return without
        return lambda wildcards: with_gpu if gpu_if(job_of(wildcards).task) else without


def literal(text: str) -> str:
    """For a string in which Snakemake fills in braces."""
    return text.replace("{", "{{").replace("}", "}}")


def _environment(name: str) -> str:
    return literal(str(WORKFLOW_ROOT / "envs" / f"{name}.yaml"))
